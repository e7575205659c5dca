"""A process is one program image: a fork starts one, and an exec ends one and starts another."""

from __future__ import annotations

import os
import signal
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

HeapState = Literal["recorded", "skipped", "missing"]

CRASH_SIGNALS = frozenset(
    signal.Signals[f"SIG{name}"] for name in ("SEGV", "BUS", "ILL", "FPE", "ABRT", "TRAP", "SYS")
)

NOBODY = -1
"""In a column of processes, for a row that belongs to none."""


def process_index(id: str | None) -> int:
    """Its place in `Recording.tree()`, by which columns refer to it."""
    return int(id[1:]) - 1 if id else NOBODY


def process_id(index: int) -> str:
    return f"p{index + 1}"


def process_or_none(index: int) -> str | None:
    return None if index == NOBODY else process_id(index)


@dataclass(frozen=True, slots=True)
class End:
    """How a process ended. Exactly one field is set."""

    code: int | None = None
    signal: int | None = None
    exec: str | None = None

    @property
    def is_crash(self) -> bool:
        return self.signal in CRASH_SIGNALS


@dataclass(frozen=True, slots=True)
class Process:
    id: str
    parent: str | None
    pid: int
    ns_pid: int
    exe: str | None
    argv: tuple[str, ...]
    names: tuple[str, ...]
    end: End | None
    """None if it was still running, or if nobody who saw its status told us."""
    origin: Literal["fork", "exec"]
    start_ns: int
    """From the Unix epoch."""
    end_ns: int | None
    """None if it was still running."""
    heap: HeapState

    @property
    def name(self) -> str:
        return self.names[-1] if self.names else os.path.basename(self.exe or "?")


def selects(selector: str, id: str, pid: int, exe: str | None, names: Iterable[str]) -> bool:
    """Whether a pid, a process id, or a glob on the executable or a name picks this process."""
    if selector in (id, str(pid)):
        return True
    labels = [*names, exe, os.path.basename(exe)] if exe else names
    return any(fnmatchcase(label, selector) for label in labels)


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"
