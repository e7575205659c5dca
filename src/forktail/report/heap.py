"""Heap use as text."""

from __future__ import annotations

from forktail.lines.charts import SERIES, chart, series
from forktail.lines.growth import add_rss_finding
from forktail.lines.notes import add_notes
from forktail.lines.page import Page
from forktail.lines.stacks import add_stack
from forktail.model.usage import Site, Usage
from forktail.recording import Recording
from forktail.wording.numbers import counted, duration, share, size
from forktail.wording.processes import command
from forktail.wording.recordings import about

_PROCESSES = 10
_CHARTS = 3
_FRAMES = 6


def _add_processes(page: Page, recording: Recording, usage: list[Usage]) -> None:
    mark = about(recording)
    last = "NOW" if recording.in_progress else "AT END"
    columns = ("PEAK HEAP", last, "MAPPINGS", "PEAK RSS", "ALLOCATIONS")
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
        for name, value in SERIES.items():
            if highest := max(map(value, each.timeline)):
                bars = chart(series(each.timeline, name), min(page.width - 32, 64))
                page.add(f"  {name:<9}{bars}  up to {mark * (name == 'heap')}{size(highest)}")
        for trends in recording.trends(each.process):
            add_rss_finding(page, recording, trends)


def add_heap(
    page: Page, recording: Recording, usage: list[Usage], sites: list[Site], mappings: list[Site]
) -> None:
    mark, last = about(recording), "now" if recording.in_progress else "at the end"
    add_notes(page, recording)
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
            f"{mark}{size(site.live_bytes)} {last}",
            cut=False,
        )
        add_stack(page, recording, site.stack, site.complete, _FRAMES)
    for site in mappings:
        page.space()
        verb = "reserved" if site.allocator == "reserve" else "mapped"
        page.add(
            (f"{size(site.live_bytes)} {verb} by {site.process} {last}", "bold"),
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
        page.add("  build code that has no unwind tables with -funwind-tables")
