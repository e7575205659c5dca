"""The chunks that `forktail record --rotate` has made in a folder. Each is a recording."""

from __future__ import annotations

import os
import re
from pathlib import Path

_NAME = re.compile(r"chunk-(\d{8,})")
_FINISHED = "finished"


def finished_chunks(folder: Path) -> list[Path]:
    """Oldest first, and never one that is still being written. `--keep` may delete any of them at
    any moment."""
    names = sorted((int(it[1]), it[0]) for it in map(_NAME.fullmatch, os.listdir(folder)) if it)
    return [folder / name for _, name in names if os.path.exists(folder / name / _FINISHED)]
