"""What each process held at its own peak. The total is that of `forktail heap`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from forktail.analysis.views._definition import Choice, Definition
from forktail.analysis.views._rows import Row, Trimmer
from forktail.analysis.views._sites import NOTHING_ALLOCATED, SITES, bears_on_sites

if TYPE_CHECKING:
    from forktail.recording import Recording


def _rows(recording: Recording, choice: Choice) -> list[Row]:
    trim, sites = Trimmer(), recording.heap(choice.process)
    peaked = (site for site in sites if site.peak_bytes)
    return [Row(s.process, trim(s.stack, s.complete), s.peak_bytes, 0) for s in peaked]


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
    is_default=True,
    has_own_panels=True,
)
