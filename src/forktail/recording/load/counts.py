"""Counts of what was recorded, and of what could not be."""

from typing import Literal

from forktail.recording.load.tuples import NamedTuple

TracepointKind = Literal["event", "span", "counter"]


class TracepointTotals(NamedTuple):
    """Of one tracepoint in one process, which `image` names, or else `pid` and `at`."""

    at: int
    image: int
    pid: int
    name: str
    recorded: int
    dropped: int
    cut: int


class Loss(NamedTuple):
    """Of samples, or of tracepoints' events."""

    at: int
    image: int
    pid: int
    cause: str
    """A gap's code."""
    amount: int


class Absence(NamedTuple):
    """One of LTTng-UST's events was wanted, but could not be recorded."""

    cause: str
    name: str
