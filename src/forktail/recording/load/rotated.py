"""What sets a chunk, or a run of chunks, apart from other recordings."""

from forktail.recording.load.cpu import CpuTime
from forktail.recording.load.tuples import NamedTuple


class Rotated(NamedTuple):
    chunks: list[str]
    """Their folders, oldest first."""
    continues: bool
    """The first of them is not the first of its run."""
    run_began: int
    past_images: set[int]
    """Those that are told of, but had ended before the first chunk."""
    cpu_before: list[CpuTime]
    """The running totals with which the first chunk began."""
    missing: int
    """How many chunks are not there, between two that are."""
    earlier_runs: list[list[str]]
    """The chunks in the same folder that were left out."""
