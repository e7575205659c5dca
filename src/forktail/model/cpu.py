"""Where CPU time went, and where threads waited."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from forktail.model.frames import Stack

Quality = Literal["complete", "inferred", "truncated"]
GilState = Literal["holds", "waits"]
RemainderKind = Literal["system", "lost", "unsampled", "agent"]


@dataclass(frozen=True, slots=True)
class Hotspot:
    """The samples of one stack in one thread."""

    process: str
    tid: int
    thread_name: str
    samples: int
    cpu_ns: int
    """In the off-CPU view, the time waited."""
    quality: Quality
    stack: Stack
    reason: str | None
    """Why a truncated stack is cut."""


@dataclass(frozen=True, slots=True)
class Remainder:
    """CPU time that the kernel accounted, and that is in no hotspot."""

    process: str | None
    kind: RemainderKind
    cpu_ns: int


@dataclass(frozen=True, slots=True)
class ThreadStack:
    """A thread at the moment of a snapshot."""

    process: str
    tid: int
    thread_name: str
    state: str
    syscall: str | None
    quality: Quality
    stack: Stack
    reason: str | None
    gil: GilState | None = None
    """What it has to do with a Python interpreter's global lock."""
