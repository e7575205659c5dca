"""What each process held at its own peak. The total is that of `forktail heap`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from forktail import bulk
from forktail.analysis.views._definition import Choice, Definition
from forktail.analysis.views._rows import Weights, weighed
from forktail.analysis.views._sites import NOTHING_ALLOCATED, SITES, bears_on_sites

if TYPE_CHECKING:
    from forktail.recording import Recording


def _rows(recording: Recording, choice: Choice) -> Weights:
    totals = recording.site_totals(choice.process, begin_ns=choice.begin_ns, end_ns=choice.end_ns)
    sites = totals.where(bulk.nonzero(totals.peak_bytes)).largest("peak_bytes", None)
    return weighed(sites, sites.peak_bytes)


VIEW = Definition(
    name="peak",
    title="Peak heap",
    order=40,
    unit="bytes",
    counts=None,
    needs="heap",
    pprof_types=(None, "peak_space"),
    bears_on=bears_on_sites,
    empty=NOTHING_ALLOCATED,
    rows=_rows,
    table=SITES,
    has_periods=True,
    is_summed_from_peaks=True,
    is_default=True,
    has_own_panels=True,
)
