"""What is asked of the resolver, and what it answers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from forktail.model.frames import Frame

Problem = Literal[
    "missing",
    "mismatch",
    "unreadable",
    "no-build-id",
    "no-kernel-names",
    "no-jit-names",
    "no-lines",
    "no-split-dwarf",
    "no-shared-dwarf",
]

Row = tuple[str | None, str | None, int | None, bool, str | None, bool]
"""A frame without its place in a process: function, file, line, inlined, symbol, keeps_blocks."""
Rows = dict[int, tuple[Row, ...]]


@dataclass(frozen=True)
class Binary:
    """An executable or library, as it was when a process mapped it."""

    path: str
    """As the program saw it."""
    build_id: str
    """Hexadecimal; empty if the binary has none."""
    size: int = 0
    mtime_ns: int = 0
    """With `size`, the identity of a binary that has no build id. Zero means unknown."""
    copy: str | None = None
    """A saved copy of a binary that was deleted or replaced during the run."""
    is_elsewhere: bool = False
    """It ran on another machine, so nothing but its build id can vouch for a file of this one."""
    growth: Sequence[tuple[int, int, int]] = ()
    """For generated code, how its map grew: see `jit_files.Growth`."""


@dataclass(frozen=True)
class Resolution:
    """The frames for some offsets in one binary."""

    frames: dict[int, tuple[Frame, ...]]
    """An entry for every offset asked: inlined frames, innermost first, then the real one."""
    problem: Problem | None = None
    """Why no usable file was found, or why part of its DWARF could not be read."""
    has_lines: bool = False
    """Whether any of the frames has a source line."""
    refusal: str = ""
    """What the debuginfod servers answered, if they were asked in vain."""
    changes: dict[int, list[tuple[int, str]]] = field(default_factory=dict)
    """For an address that a JIT has used again, each name with the time from which it holds."""
