"""Where CPU time went, and where threads waited."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from forktail.model.frames import Stack

Quality = Literal["complete", "inferred", "truncated"]
GilState = Literal["holds", "waits"]
RemainderKind = Literal["system", "lost", "unsampled", "agent"]
WaitKind = Literal[
    "mutex", "rwlock", "lock", "gil", "refused", "futex", "join",
    "child", "vfork", "file-lock", "pipe-read", "pipe-write",
]  # fmt: skip
OwnerState = Literal["ended", "at-fork", "ended-or-at-fork", "unseen"]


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
class Wait:
    """What a blocked thread waits for."""

    kind: WaitKind
    name: str
    owner: int | None
    """The one of `owners`, if there is exactly one."""
    owners: tuple[int, ...]
    """Who could end the wait: pids for a child, a pipe or a file lock, and otherwise a tid."""
    owner_state: OwnerState | None = None
    """Why a lock's owner cannot let go of it."""
    timed: bool = False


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
    waits_for: Wait | None = None
