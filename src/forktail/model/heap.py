"""What scans of a process's heap have found."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from forktail.model.frames import Stack

LeakKind = Literal["lost", "indirect", "possible", "reachable", "unfreed"]
LEAK_KINDS: tuple[LeakKind, ...] = ("lost", "indirect", "possible", "reachable", "unfreed")
GATE_KINDS: tuple[LeakKind, ...] = ("lost", "indirect")
"""What a leak gate fails on, unless told otherwise."""


@dataclass(frozen=True, slots=True)
class Leak:
    """The blocks of one site that one process still held at its end, with one verdict."""

    id: str
    process: str
    kind: LeakKind
    bytes: int
    blocks: int
    stack: Stack
    allocator: str = "malloc"
    """The linker's name of the function that the stack called: `calloc`, `_Znwm`, `mallocx`."""
    complete: bool = True
    """Whether the stack reaches its thread's root."""
    held_by: tuple[str, ...] = ()
    """For indirect blocks, the ids of the lost ones that they hang off; empty if not known."""


@dataclass(frozen=True, slots=True)
class Scan:
    """One search for leaks in a process that ran on."""

    process: str
    time_ns: int
    pause_ns: int
    """How long the process stood still."""
    scan_ns: int
    cause: str | None
    """The code of a gap, if it failed."""
    stands: bool = False
    """Whether the process's leaks are this scan's, and not a later one's or its exit's."""
