"""The chunks that `forktail record --rotate` has made in a folder. Each is a recording."""

from __future__ import annotations

import os
from pathlib import Path

from forktail.capture.chunk_folders import FINISHED, chunk_name, chunk_numbers


def finished_chunks(folder: Path) -> list[Path]:
    """Oldest first, and never one that is still being written. `--keep` may delete any of them at
    any moment."""
    chunks = (folder / chunk_name(number) for number in chunk_numbers(folder))
    return [chunk for chunk in chunks if os.path.exists(chunk / FINISHED)]
