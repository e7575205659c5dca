"""All that was allocated, freed or not. The total is that of `forktail heap`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from forktail import bulk
from forktail.analysis.views._definition import Choice, Definition
from forktail.analysis.views._rows import Weights, weighed
from forktail.analysis.views._sites import NOTHING_ALLOCATED, SITE_COUNTS, bears_on_sites

if TYPE_CHECKING:
    from forktail.recording import Recording


def _rows(recording: Recording, choice: Choice) -> Weights:
    sites = recording.site_rows(choice.process, begin_ns=choice.begin_ns, end_ns=choice.end_ns)
    sites = sites.where(bulk.nonzero(sites.allocated_bytes, sites.allocations))
    return weighed(sites, sites.allocated_bytes, sites.allocations)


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
    table=SITE_COUNTS,
    has_periods=True,
    has_own_panels=True,
)
