"""How memory moves over time."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

from forktail.model.holders import Root
from forktail.model.usage import MemorySample, Site

Shape = Literal[
    "growing", "paused", "stepwise", "slowing", "levelled", "step", "fluctuating", "fell", "flat"
]
RISING: tuple[Shape, ...] = ("growing", "paused", "stepwise", "slowing")
"""The shapes that may be a leak, the likeliest first."""


@dataclass(frozen=True, slots=True)
class Trend:
    shape: Shape
    bytes_per_second: float
    """Its latest pace, or while paused its pace before; 0 unless the shape is one of RISING."""
    begin_bytes: int
    end_bytes: int


@dataclass(frozen=True, slots=True)
class Growth(Site):
    """A site, and the course of its live bytes."""

    mapping: bool
    shape: Shape
    bytes_per_second: float
    begin_bytes: int
    end_bytes: int
    timeline: tuple[tuple[int, int], ...]
    """Times from the Unix epoch, and the live bytes from then on."""
    holder: Root | None = None
    """What keeps most of its blocks alive, or most of its newer ones, if a scan has told."""


class SharedGrowth(NamedTuple):
    """One stack in all the processes in which it moves alike, as in a server's workers."""

    site: Growth
    """Their sum. Its process and shape are those of the one that is likeliest to be a leak."""
    processes: tuple[str, ...]


RssPart = Literal["private", "shared", "file"]


@dataclass(frozen=True, slots=True)
class ProcessGrowth:
    process: str
    begin_ns: int
    end_ns: int
    judged: bool
    """False if it was seen too briefly for its sites to be judged."""
    heap: Trend | None
    mappings: Trend | None
    rss: Trend | None
    """Each is None if it was read too few times."""
    rss_outgrows_heap: bool
    """RSS keeps rising, and the heap and the mappings account for little of that."""
    rss_rises_in: RssPart | None = None
    """If so, the part of it that rose most. None if its parts are not known."""


@dataclass(frozen=True, slots=True)
class Change(Site):
    """A site, and its live bytes at two moments."""

    mapping: bool
    begin_bytes: int
    end_bytes: int


@dataclass(frozen=True, slots=True)
class ProcessChange:
    """A process at the readings that are nearest to two moments."""

    process: str
    begin: MemorySample
    end: MemorySample
    slack_bytes: int
    """By how much a site's change may be off, since small moves are not all written at once."""
