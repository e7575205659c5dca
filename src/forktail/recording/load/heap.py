"""What the collector tells of one image's heap. Batches are columns, as they were written."""

from collections.abc import Sequence
from typing import NamedTuple


class StackBatch(NamedTuple):
    """A site's stack is `kept` frames of the one before it, then `fresh` more from `frames`."""

    allocator: Sequence[str]
    ending: Sequence[str]
    site: Sequence[int]
    kind: Sequence[int]
    """Indexes `allocator` and `ending`."""
    kept: Sequence[int]
    fresh: Sequence[int]
    frames: Sequence[int]
    """Locations, outermost first."""


class TotalsBatch(NamedTuple):
    """Running totals: the last word on a site stands."""

    at: int
    site: Sequence[int]
    allocations: Sequence[int]
    allocated_bytes: Sequence[int]
    temporary: Sequence[int]
    live_blocks: Sequence[int]
    live_bytes: Sequence[int]
    peak_bytes: Sequence[int]


class LargeMove(TotalsBatch):
    """Written out of turn, and only of the sites that moved."""

    __slots__ = ()


class Behind(NamedTuple):
    """From `at` until the next LargeMove, one is unwritten."""

    at: int


class Levels(NamedTuple):
    """A look at the live bytes of the sites that have moved."""

    at: int
    allocations: int
    """Of the whole image, until then."""
    slack: int
    """The largest move that was left out."""
    site: Sequence[int]
    live_bytes: Sequence[int]


class Memory(NamedTuple):
    at: int
    heap_bytes: int
    mapped_bytes: int
    rss_bytes: int
    """0 if it is not known."""


class VerdictBatch(NamedTuple):
    site: Sequence[int]
    kind: Sequence[int]
    bytes: Sequence[int]
    blocks: Sequence[int]
    held: Sequence[int]
    """With `holder`, it pairs indirect sites with the sites above them."""
    holder: Sequence[int]


class LiveScan(NamedTuple):
    """The end of a scan of a process that ran on."""

    at: int
    cause: str
    """Why it failed, if it did."""
    pause_ns: int
    scan_ns: int
    verdict_count: int


class ImageEnd(NamedTuple):
    at: int
    image: int
    running: bool
    """It is the recording that ended, and the process runs on."""
    scanned: bool
    heap_cause: str
    blind_cause: str
    scan_cause: str
    dropped: int
    verdict_count: int
    peak_rss: int = 0


class Unknown(NamedTuple):
    """Something that allocates or frees without being recorded."""

    kind: str
    name: str


class ProgramRules(NamedTuple):
    """Suppressions that the program has of its own."""

    source: str
    problem: str
    text: int
    """A key of `Contents.rule_texts`."""


Reading = Levels | TotalsBatch
"""The live bytes of some sites at one moment."""
HeapEvent = (
    StackBatch
    | Reading
    | Behind
    | Memory
    | VerdictBatch
    | LiveScan
    | ImageEnd
    | Unknown
    | ProgramRules
)
