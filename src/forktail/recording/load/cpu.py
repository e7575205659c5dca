"""Samples, and what the kernel tells of threads and their time."""

from collections.abc import Sequence
from typing import NamedTuple


class SampleBatch(NamedTuple):
    """Three tables, as columns: of threads, of stacks, and of samples, which index the others."""

    pid: Sequence[int]
    tid: Sequence[int]
    seen: Sequence[int]
    """A moment at which `pid` was the process that is meant."""
    name: Sequence[str]

    base: Sequence[int]
    """A stack is `kept` frames of this earlier one, then `fresh` more from `frames`."""
    kept: Sequence[int]
    fresh: Sequence[int]
    frames: Sequence[int]
    """Locations, outermost first."""
    ending: Sequence[int]
    """Indexes `endings`."""
    endings: Sequence[str]

    at: Sequence[int]
    weight_ns: Sequence[int]
    thread: Sequence[int]
    stack: Sequence[int]


class CpuTime(NamedTuple):
    """A running total. Pid 0 is the whole tree."""

    at: int
    pid: int
    total_ns: int
    user_ns: int
    system_ns: int


class ThreadState(NamedTuple):
    at: int
    pid: int
    tid: int
    name: str
    state: str
    """The letter that /proc gives."""
