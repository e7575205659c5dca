"""Heap use as text."""

from __future__ import annotations

from forktail.lines.charts import SERIES, chart, series
from forktail.lines.growth import add_rss_finding
from forktail.lines.page import Page
from forktail.lines.selection import add_edges, add_heap_heading
from forktail.lines.stacks import add_stack
from forktail.model.usage import Period, Site, Usage
from forktail.recording import Recording
from forktail.wording.memory import rss_parts, shared_mappings
from forktail.wording.numbers import counted, duration, share, size
from forktail.wording.processes import command, commands
from forktail.wording.recordings import about, moment
from forktail.wording.selection import count_mark

_PROCESSES = 10
_CHARTS = 3
_FRAMES = 6
_SHARED = 3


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
        if parts := rss_parts(each):
            page.add(f"  RSS at its highest sample: {parts}", cut=False)
        for trends in recording.trends(each.process):
            add_rss_finding(page, recording, trends)


def _add_sites(
    page: Page,
    recording: Recording,
    sites: list[Site],
    peaks: dict[str, int],
    marks: tuple[str, str],
    last: str,
) -> None:
    """`marks` are for sizes and for counts."""
    mark, count = marks
    for site in sites:
        page.space()
        part = share(site.peak_bytes, peaks[site.process])
        page.add(
            (f"{mark}{size(site.peak_bytes)} at the peak of {site.process} ({part})", "bold"),
            f": {count}{counted(site.allocations, 'allocation')}, ",
            f"{count}{size(site.allocated_bytes)} in all, {count}{site.temporary:,} temporary, ",
            f"{mark}{size(site.live_bytes)} {last}",
            cut=False,
        )
        add_stack(page, recording, site.stack, site.complete, _FRAMES)


def _add_mappings(page: Page, recording: Recording, mappings: list[Site], last: str) -> None:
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


def _add_shared(page: Page, recording: Recording, usage: list[Usage]) -> None:
    found = shared_mappings(usage)
    for text, ids in found[:_SHARED]:
        page.space()
        page.add((text, "bold"), cut=False)
        page.add("    mapped by ", commands(recording, ids, page.width - 14))
    if rest := len(found[_SHARED:]):
        page.add((f"and {counted(rest, 'smaller shared mapping')} (--json has all)", "dim"))


def add_period(
    page: Page, recording: Recording, periods: list[Period], sites: list[Site], mappings: list[Site]
) -> None:
    add_heap_heading(page, recording, has_whole_processes=False)
    page.space()
    if not periods:
        page.add("No process whose heap is recorded was alive between these moments")
        return
    begin, end = min(it.begin_ns for it in periods), max(it.end_ns for it in periods)
    mark = about(recording) or "~" * any(
        it.read_ns != it.end_ns or not it.has_own_peak for it in periods
    )
    count, calls = count_mark(recording, periods), sum(it.allocations for it in periods)
    page.add(
        (f"From {moment(recording, begin)} to {moment(recording, end)}: ", "bold"),
        f"{count}{size(sum(it.allocated_bytes for it in periods))} allocated ",
        f"in {count}{counted(calls, 'allocation')}",
    )
    add_edges(page, periods, with_levels=True)
    page.space()
    if recording.filters and recording.filters.focus:
        page.add(("These count only the stacks through the focus", "dim"))
    columns = ("PEAK HEAP", "AT END", "ALLOCATED", "ALLOCATIONS")
    page.add((f"{'ID':<6}{''.join(f'{name:>12}' for name in columns)}  COMMAND", "bold"))
    for each in sorted(periods, key=lambda each: -each.allocated_bytes)[:_PROCESSES]:
        cells = [mark + size(each.peak_bytes), mark + size(each.live_bytes)]
        cells += [count + size(each.allocated_bytes), f"{count}{each.allocations:,}"]
        page.add(
            f"{each.process:<6}{''.join(f'{cell:>12}' for cell in cells)}",
            f"  {command(recording.process(each.process))}",
        )
    if rest := len(periods[_PROCESSES:]):
        page.add((f"and {counted(rest, 'other process')}: choose with --process", "dim"))
    peaks, last = {it.process: it.peak_bytes for it in periods}, "at the period's end"
    _add_sites(page, recording, sites, peaks, (mark, count), last)
    _add_mappings(page, recording, mappings, last)


def add_heap(
    page: Page, recording: Recording, usage: list[Usage], sites: list[Site], mappings: list[Site]
) -> None:
    mark, last = about(recording), "now" if recording.in_progress else "at the end"
    add_heap_heading(page, recording)
    page.space()
    _add_processes(page, recording, sorted(usage, key=lambda each: -each.peak_bytes))
    if recording.focus is not None and not sites and not mappings:
        page.space()
        page.add("No site of these processes has a stack through the focus")
    peaks = {each.process: each.peak_bytes for each in usage}
    _add_sites(page, recording, sites, peaks, (mark, mark), last)
    _add_mappings(page, recording, mappings, last)
    _add_shared(page, recording, usage)
    if truncated := sum(each.truncated for each in usage):
        page.space()
        total = sum(each.allocations for each in usage)
        text = f"{mark}{truncated:,} of {mark}{total:,} allocations have a truncated stack"
        page.add((text, "warning"))
        page.add("  build code that has no unwind tables with -funwind-tables")
