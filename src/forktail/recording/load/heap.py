"""What the collector tells of one image's heap. Batches are columns, as they were written."""

from collections.abc import Sequence

from forktail.bulk import Column, column
from forktail.recording.load.tuples import NamedTuple


class StackBatch(NamedTuple):
    """A site's stack is `kept` frames of the one before it, then `fresh` more from `frames`."""

    allocator: Sequence[str]
    ending: Sequence[str]
    site: Column
    kind: Column
    """Indexes `allocator` and `ending`."""
    kept: Column
    fresh: Column
    frames: Column
    """Locations, outermost first."""


class TotalsBatch(NamedTuple):
    """Running totals: the last word on a site stands."""

    at: int
    site: Column
    allocations: Column
    allocated_bytes: Column
    temporary: Column
    live_blocks: Column
    live_bytes: Column
    peak_bytes: Column
    first: Column = column()
    last: Column = column()
    """As in `Counts`. Both are empty in a large move, and from earlier releases."""


class Counts(NamedTuple):
    """Running totals of the sites that allocated most, written just before a look's `Levels`."""

    at: int
    site: Column
    allocations: Column
    allocated_bytes: Column
    temporary: Column
    first: Column
    last: Column
    """The first and last interval between looks in which a site has allocated since its row before,
    counted back from the one that this event is in."""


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
    site: Column
    live_bytes: Column


class Memory(NamedTuple):
    at: int
    heap_bytes: int
    mapped_bytes: int
    rss_bytes: int
    """0 if it is not known."""
    shared_bytes: int = 0
    file_bytes: int = 0
    """Parts of the RSS. Both are 0 if they are not known."""
    peak_bytes: int = 0
    """Of the heap, until then."""


class SharedMemory(NamedTuple):
    """All that the image has mapped. An empty name is for what there was no room to list."""

    at: int
    bytes: Column
    name: Sequence[str]


class VerdictBatch(NamedTuple):
    site: Column
    kind: Column
    bytes: Column
    blocks: Column
    held: Column
    """With `holder`, it pairs indirect sites with the sites above them."""
    holder: Column


class HolderBatch(NamedTuple):
    """Some roots and some rows. Both are numbered through all the batches of a scan."""

    cause: str
    total: int
    """Of the scan's roots and rows."""
    kind: Sequence[str]
    tid: Column
    first: Column
    last: Column
    site: Column
    bytes: Column
    blocks: Column
    nearest: Column
    low: Column
    high: Column
    """These three are roots: the nearest, the first and the last that lead to the row's blocks."""
    via: Column
    """The row before it on the shortest chain, plus 1; or 0."""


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
    | Counts
    | Behind
    | Memory
    | SharedMemory
    | VerdictBatch
    | HolderBatch
    | LiveScan
    | ImageEnd
    | Unknown
    | ProgramRules
)
