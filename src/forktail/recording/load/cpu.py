"""Samples, and what the kernel tells of threads and their time."""

from collections.abc import Mapping, Sequence
from typing import Any

from forktail.bulk import Column
from forktail.recording.load.tuples import NamedTuple


class SampleBatch(NamedTuple):
    """Three tables, as columns: of threads, of stacks, and of samples, which index the others."""

    pid: Column
    tid: Column
    seen: Column
    """A moment at which `pid` was the process that is meant."""
    name: Sequence[str]

    base: Column
    """A stack is `kept` frames of this earlier one, then `fresh` more from `frames`."""
    kept: Column
    fresh: Column
    frames: Column
    """Locations, outermost first."""
    ending: Column
    """Indexes `endings`."""
    endings: Sequence[str]

    at: Column
    weight_ns: Column
    thread: Column
    stack: Column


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


class ThreadWait(NamedTuple):
    """What the collector found a blocked thread of a snapshot to be waiting for."""

    at: int
    tid: int
    kind: str
    is_timed: bool
    is_proven: bool
    """The thread slept through the whole snapshot, and nobody but its owners could wake it."""
    address: int
    variable: int
    file: str
    fate: str
    owners: tuple[int, ...]


def thread_wait(fields: Mapping[str, Any]) -> ThreadWait:
    return ThreadWait(
        **{
            name: fields[name]
            for name in ("at", "tid", "kind", "address", "variable", "file", "fate")
        },
        is_timed=bool(fields["timed"]),
        is_proven=bool(fields["proven"]),
        owners=tuple(fields["owner"]),
    )
