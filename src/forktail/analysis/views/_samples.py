"""What the views of samples share."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from forktail import bulk
from forktail.analysis.views._definition import Choice
from forktail.analysis.views._rows import Weights, weighed
from forktail.analysis.views._table import Cells, Coded, StackIds, processes

if TYPE_CHECKING:
    from forktail.recording import Recording


def sampled_rows(recording: Recording, choice: Choice, *, off_cpu: bool) -> Weights:
    span = {"begin_ns": choice.begin_ns, "end_ns": choice.end_ns}
    it = recording.hotspot_rows(choice.process, thread=choice.thread, off_cpu=off_cpu, **span)
    rows = weighed(it, it.cpu_ns, it.samples)
    return replace(
        rows, thread=bulk.plus(it.thread, 1), threads=[None, *it.threads], times=it.times
    )


def sampled_cells(recording: Recording, *, off_cpu: bool) -> list[Cells]:
    """A row for each sample."""
    hotspots = recording.hotspot_rows(off_cpu=off_cpu)
    times, threads = hotspots.times(), hotspots.threads
    thread = bulk.take(hotspots.thread, times.row)
    return [
        processes(bulk.take(hotspots.process, times.row)),
        Coded(thread, lambda number: threads[number].tid),
        Coded(thread, lambda number: threads[number].name),
        times.time_ns,
        times.weight_ns,
        StackIds(bulk.take(hotspots.stack, times.row)),
    ]
