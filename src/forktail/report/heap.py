"""Heap use as text."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from forktail.model.heap import MemorySample, Site, Usage
from forktail.recording import Recording
from forktail.report.labels import add_stack, command
from forktail.report.notes import about, add_heap_notes
from forktail.report.page import Page, counted, duration, share, size

_BARS = " ▁▂▃▄▅▆▇█"
_PROCESSES = 10
_CHARTS = 3
_FRAMES = 6

_SERIES: dict[str, Callable[[MemorySample], int]] = {
    "heap": lambda sample: sample.heap_bytes,
    "mappings": lambda sample: sample.mapped_bytes,
    "RSS": lambda sample: sample.rss_bytes or 0,
}


def _chart(
    timeline: Sequence[MemorySample], value: Callable[[MemorySample], int], width: int
) -> str:
    """Each column is the highest sample in its span of time, or else the one before."""
    start, span = timeline[0].time_ns, max(timeline[-1].time_ns - timeline[0].time_ns, 1)
    columns: dict[int, list[int]] = {}
    for sample in timeline:
        columns.setdefault((sample.time_ns - start) * (width - 1) // span, []).append(value(sample))
    highest, bars, last = max(map(value, timeline)), "", 0
    for column in range(width):
        values = columns.get(column, [last])
        bars += _BARS[-(-max(values) * (len(_BARS) - 1) // highest)]
        last = values[-1]
    return bars


def _add_processes(page: Page, recording: Recording, usage: list[Usage]) -> None:
    mark = about(recording)
    columns = ("PEAK HEAP", "AT END", "MAPPINGS", "PEAK RSS", "ALLOCATIONS")
    page.add((f"{'ID':<6}{''.join(f'{name:>12}' for name in columns)}  COMMAND", "bold"))
    for each in usage[:_PROCESSES]:
        cells = [mark + size(each.peak_bytes), mark + size(each.live_bytes)]
        cells += [size(each.mapped_bytes), size(each.peak_rss_bytes), f"{mark}{each.allocations:,}"]
        page.add(
            f"{each.process:<6}{''.join(f'{cell:>12}' for cell in cells)}",
            f"  {command(recording.process(each.process))}",
        )
    if rest := len(usage[_PROCESSES:]):
        page.add((f"and {counted(rest, 'smaller process')}: choose with --process", "dim"))

    for each in [each for each in usage if len(each.timeline) > 4][:_CHARTS]:
        page.space()
        lasted = duration(each.timeline[-1].time_ns - each.timeline[0].time_ns)
        page.add((f"{each.process} over {lasted}", "bold"))
        for name, value in _SERIES.items():
            if highest := max(map(value, each.timeline)):
                chart = _chart(each.timeline, value, min(page.width - 32, 64))
                page.add(f"  {name:<9}{chart}  up to {mark * (name == 'heap')}{size(highest)}")


def add_heap(
    page: Page, recording: Recording, usage: list[Usage], sites: list[Site], mappings: list[Site]
) -> None:
    mark = about(recording)
    add_heap_notes(page, recording)
    page.space()
    _add_processes(page, recording, sorted(usage, key=lambda each: -each.peak_bytes))
    peaks = {each.process: each.peak_bytes for each in usage}
    for site in sites:
        page.space()
        part = share(site.peak_bytes, peaks[site.process])
        page.add(
            (f"{mark}{size(site.peak_bytes)} at the peak of {site.process} ({part})", "bold"),
            f": {mark}{counted(site.allocations, 'allocation')}, ",
            f"{mark}{size(site.allocated_bytes)} in all, {mark}{site.temporary:,} temporary, ",
            f"{mark}{size(site.live_bytes)} at the end",
            cut=False,
        )
        add_stack(page, recording, site.stack, site.complete, _FRAMES)
    for site in mappings:
        page.space()
        verb = "reserved" if site.allocator == "reserve" else "mapped"
        page.add(
            (f"{size(site.live_bytes)} {verb} at the end of {site.process}", "bold"),
            f", apart from the heap: {counted(site.allocations, 'call')}, ",
            f"{size(site.allocated_bytes)} in all",
            cut=False,
        )
        add_stack(page, recording, site.stack, site.complete, _FRAMES)
    if truncated := sum(each.truncated for each in usage):
        page.space()
        total = sum(each.allocations for each in usage)
        text = f"{mark}{truncated:,} of {mark}{total:,} allocations have a truncated stack"
        page.add((text, "warning"))
