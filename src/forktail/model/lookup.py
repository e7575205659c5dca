"""Where to look for binaries and debug files, besides the usual places, and how to show frames."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypedDict


class Lookup(TypedDict):
    """These are keywords of `forktail.open`."""

    debug_dirs: Sequence[str]
    sysroot: str | None
    debuginfod: bool
    interpreter_frames: bool


USUAL_PLACES = Lookup(debug_dirs=(), sysroot=None, debuginfod=False, interpreter_frames=False)
