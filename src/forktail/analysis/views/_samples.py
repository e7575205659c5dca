"""What the views of samples share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from forktail.analysis.views._definition import Choice, StackId, TableRows
from forktail.analysis.views._rows import Row, Trimmer

if TYPE_CHECKING:
    from forktail.recording import Recording


def sampled_rows(recording: Recording, choice: Choice, *, off_cpu: bool) -> list[Row]:
    from forktail.recording.cpu.sample_times import sample_times

    span = {"begin_ns": choice.begin_ns, "end_ns": choice.end_ns}
    trim, hotspots = Trimmer(), recording.hotspots(choice.process, off_cpu=off_cpu, **span)
    rows = [
        Row(h.process, trim(h.stack, not h.reason), h.cpu_ns, h.samples, h.tid, h.thread_name)
        for h in hotspots
    ]
    if choice.timed:
        found = sample_times(recording, hotspots, off_cpu=off_cpu, **span)
        rows = [row._replace(times=times) for row, times in zip(rows, found, strict=True)]
    return rows


def sampled_table(recording: Recording, stack_id: StackId, *, off_cpu: bool) -> TableRows:
    from forktail.recording.cpu.sample_times import sample_times

    hotspots = recording.hotspots(off_cpu=off_cpu)
    found = sample_times(recording, hotspots, off_cpu=off_cpu)
    for h, times in zip(hotspots, found, strict=True):
        columns = [at for at, _ in times], [weight for _, weight in times]
        yield h.process, h.tid, h.thread_name, *columns, stack_id(h.stack, not h.reason)
