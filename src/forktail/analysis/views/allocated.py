"""All that was allocated, freed or not. The total is that of `forktail heap`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from forktail.analysis.views._definition import Choice, Definition
from forktail.analysis.views._rows import Row, Trimmer
from forktail.analysis.views._sites import NOTHING_ALLOCATED, SITES, bears_on_sites

if TYPE_CHECKING:
    from forktail.recording import Recording


def _rows(recording: Recording, choice: Choice) -> list[Row]:
    trim, sites = Trimmer(), recording.heap(choice.process)
    return [
        Row(s.process, trim(s.stack, s.complete), s.allocated_bytes, s.allocations) for s in sites
    ]


VIEW = Definition(
    name="allocated",
    title="Allocated",
    order=30,
    unit="bytes",
    counts="allocations",
    needs="heap",
    pprof_types=("alloc_objects", "alloc_space"),
    bears_on=bears_on_sites,
    empty=NOTHING_ALLOCATED,
    rows=_rows,
    table=SITES,
    has_own_panels=True,
)
