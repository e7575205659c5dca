"""What is known of a process's heap."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from forktail.model.frames import Stack

LeakKind = Literal["lost", "indirect", "possible", "reachable", "unfreed"]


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
