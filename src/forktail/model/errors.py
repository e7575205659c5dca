"""Crashes and heap errors."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

from forktail.model.frames import Stack

ErrorKind = Literal[
    "crash",
    "double-free",
    "invalid-free",
    "mismatched-free",
    "overflow",
    "underflow",
    "use-after-free",
]
BAD_FREES = frozenset({"double-free", "invalid-free", "mismatched-free"})


def assertion_in(message: str) -> str | None:
    """The condition that failed, without its place. The message's end may be cut or masked."""
    found = re.search(r"Assertion [`'](.*?)(' failed\.)?$", message.strip(), re.DOTALL)
    return found[1] if found else None


@dataclass(frozen=True, slots=True)
class ErrorThread:
    """Another thread, at the time of a crash."""

    tid: int
    name: str
    stack: Stack
    complete: bool


@dataclass(frozen=True, slots=True)
class ProgramError:
    """One mistake, however often and in however many processes it was made.

    The details are those of the first time that it ended a process, or else of the first time. What
    does not apply is None.
    """

    id: str
    process: str
    tid: int | None
    kind: ErrorKind
    count: int
    signal: int | None
    """The one that ended the process. A bad free has one if the allocator then crashed."""
    size: int | None
    offset: int | None
    """Of the address, from the start of the block."""
    stack: Stack
    """Where it happened, or else where it was `noticed`. Empty if none was recorded."""
    allocated_stack: Stack | None
    freed_stack: Stack | None
    processes: tuple[str, ...]
    time_ns: int
    thread: str | None
    address: int | None
    place: str | None
    """What the address is, such as "null", "stack-end" or "after-block"."""
    access: str | None
    """Of "read", "write" and "execute"."""
    noticed: str | None
    """Of "at-once", "at-free", "at-reuse" and "at-scan"."""
    function: str | None
    """The linker's name of the allocator's function that was given the address."""
    allocator: str | None
    """And of the one that made the block."""
    code: int | None
    """The signal's si_code."""
    sender: int | None
    message: str | None
    """What the C library printed before it aborted."""
    exception: str | None
    complete: bool
    """Whether `stack` reaches its thread's root."""
    threads: tuple[ErrorThread, ...]
    outermost_stack: Stack | None
    """The far end of a stack that overflowed, if it was too deep for `stack` to reach that."""

    @property
    def is_late(self) -> bool:
        """Whether `stack` is only where it was noticed."""
        return self.noticed not in (None, "at-once")


@dataclass(frozen=True, slots=True)
class Guarding:
    """How much of the heap --memcheck watched, summed over processes."""

    blocks: int
    zoned_blocks: int
    """Those that had red zones."""
    guarded_blocks: int
    """Those that had a guard page."""
    sites: int
    guarded_sites: int
    """Those with at least one guarded block."""
    watched_blocks: int
    """Those that had the CPU's watchpoints for a time."""
