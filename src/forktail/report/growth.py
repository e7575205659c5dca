"""Growth, and the comparison of two moments, as text."""

from __future__ import annotations

from collections.abc import Sequence

from forktail.lines.charts import SERIES, chart, series
from forktail.lines.growth import add_rss_finding, owners, site_chart
from forktail.lines.page import Page
from forktail.lines.selection import add_edges, add_heap_heading
from forktail.lines.stacks import add_stack
from forktail.model.growth import RISING, Change, ProcessChange, ProcessGrowth, SharedGrowth, Trend
from forktail.model.usage import Period
from forktail.recording import Recording
from forktail.recording.heap.trend import LEAST_SECONDS
from forktail.wording.frames import one_line
from forktail.wording.growth import SHAPES, mark_of
from forktail.wording.holders import held_by
from forktail.wording.numbers import counted, duration, rate, signed, size
from forktail.wording.processes import command, commands
from forktail.wording.recordings import about, moment
from forktail.wording.selection import count_mark

OTHER_SITES = 5
_PROCESSES, _FRAMES = 3, 8
_SURE_SECONDS = 30

_DOUBTS = {
    "stepwise": "it rises seldom, as an array that doubles does, and the next rise is not overdue",
    "slowing": "it still rises, but ever more slowly, as a cache does that is filling",
    "paused": "it rose for as long as its process was busy; look again under load",
}


def _add_process(page: Page, recording: Recording, each: ProcessGrowth) -> None:
    span = f", {moment(recording, each.begin_ns)} to {moment(recording, each.end_ns)}"
    page.space()
    page.add((commands(recording, [each.process], page.width - len(span)), "bold"), span)
    (usage,) = recording.usage(each.process)
    timeline = [s for s in usage.timeline if each.begin_ns <= s.time_ns <= each.end_ns]
    trends: tuple[Trend | None, ...] = each.heap, each.mappings, each.rss
    for name, trend in zip(SERIES, trends, strict=True):
        if not trend or not timeline:
            continue
        mark, (words, style) = about(recording) * (name == "heap"), SHAPES[trend.shape]
        pace = f" {rate(trend.bytes_per_second, mark)}" if trend.shape in RISING else ""
        bars = chart(series(timeline, name), max(min(page.width - 56, 48), 8))
        page.add(f"  {name:<9}{bars} {mark + size(trend.end_bytes):>11}  ", (words + pace, style))
    add_rss_finding(page, recording, each)


def _add_rising(page: Page, recording: Recording, shared: SharedGrowth, until_ns: int) -> None:
    site, processes = shared
    mark, (words, style) = mark_of(recording, site), SHAPES[site.shape]
    what = "mappings" if site.mapping else "heap"
    page.space()
    page.add(
        (f"{rate(site.bytes_per_second, mark)} {words}", style),
        f" in the {what} of {owners(processes)}: ",
        f"{mark}{size(site.begin_bytes)} to {mark}{size(site.end_bytes)}  ",
        site_chart(site, until_ns, 16),
        cut=False,
    )
    if processes[1:]:
        each = rate(site.bytes_per_second / len(processes), mark)
        text = f"  {each} each on average, in "
        page.add((text + commands(recording, processes, page.width - len(text)), "dim"))
    if site.holder:
        page.add("  held by ", (held_by(site.holder), "bold"), (" (see forktail holders)", "dim"))
    if site.shape in _DOUBTS:
        page.add("  ", (_DOUBTS[site.shape], "dim"), cut=False)
    add_stack(page, recording, site.stack, site.complete, _FRAMES)


def _add_verdict(
    page: Page, recording: Recording, trends: Sequence[ProcessGrowth], has_rising: bool
) -> None:
    judged = [each for each in trends if each.judged]
    longest = max((each.end_ns - each.begin_ns for each in judged or trends), default=0)
    page.space()
    if not judged:
        needs = (
            f"it takes {LEAST_SECONDS:.0f} s and a dozen readings, and {_SURE_SECONDS} s is better"
        )
        page.add(("Too short to judge growth: ", "warning"), needs, cut=False)
        return
    if not has_rising:
        page.add(("No site keeps growing", "good"), f" over these {duration(longest)}")
    if longest < _SURE_SECONDS * 0.9e9:
        doubt = (
            "a cache that is filling looks like a leak" if has_rising else "a slow leak can hide"
        )
        page.add((f"In so short a time {doubt}; record for longer to be sure", "dim"), cut=False)
    elif has_rising and recording.attached:
        doubt = "After an attach, a site also rises until it has replaced all its older blocks"
        page.add((f"{doubt}; a longer recording tells that from a leak", "dim"), cut=False)
    if brief := len(trends) - len(judged):
        page.add((f"Not judged, as seen too briefly: {counted(brief, 'process')}", "dim"))


def add_growth(
    page: Page,
    recording: Recording,
    trends: Sequence[ProcessGrowth],
    sites: Sequence[SharedGrowth],
    top: int,
) -> None:
    """`sites` has more than `top` if some are left out."""
    add_heap_heading(page, recording)
    ends = {each.process: each.end_ns for each in trends}
    rising = [each for each in sites if each.site.shape in RISING]
    ranks = {id: rank for rank, it in reversed(list(enumerate(rising))) for id in it.processes}

    def until(shared: SharedGrowth) -> int:
        return max(map(ends.__getitem__, shared.processes))

    def interest(each: ProcessGrowth) -> tuple[int, bool, int]:
        held = each.heap.end_bytes if each.heap else 0
        return ranks.get(each.process, len(rising)), not each.rss_outgrows_heap, -held

    judged = sorted((each for each in trends if each.judged), key=interest)
    for each in judged[:_PROCESSES]:
        _add_process(page, recording, each)
    for each in [each for each in judged[_PROCESSES:] if each.rss_outgrows_heap][:_PROCESSES]:
        add_rss_finding(page, recording, each)
    if rest := len(judged[_PROCESSES:]):
        page.add((f"and {counted(rest, 'other process')}: choose with --process", "dim"))

    for shared in rising[:top]:
        _add_rising(page, recording, shared, until(shared))
    if rising[top:]:
        page.space()
        page.add((f"More sites are rising: --top {max(2 * top, 10)}", "dim"))
    if others := sites[len(rising) :][: min(top, OTHER_SITES)]:
        page.space()
        page.add(("The largest that moved, but do not keep growing", "bold"))
    for shared in others:
        site, processes = shared
        held = mark_of(recording, site) + size(site.end_bytes)
        page.add(
            f"  {SHAPES[site.shape][0]:<13}{site_chart(site, until(shared), 12)}{held:>11}  ",
            f"{owners(processes)}  {one_line(site.stack)}",
        )
    _add_verdict(page, recording, trends, bool(rising))


def _add_comparison(page: Page, recording: Recording, each: ProcessChange, period: Period) -> None:
    page.space()
    page.add((f"{each.process}  {command(recording.process(each.process))}", "bold"))
    times = (moment(recording, sample.time_ns) for sample in (each.begin, each.end))
    page.add((f"  {'':<9}{''.join(f'{cell:>15}' for cell in (*times, 'change'))}", "dim"))
    for name, value in SERIES.items():
        mark, old, new = about(recording) * (name == "heap"), value(each.begin), value(each.end)
        cells = [mark + size(old), mark + size(new), signed(new - old, mark)]
        if name == "RSS" and not (old and new):
            cells = [size(old or None), size(new or None), "-"]
        page.add(f"  {name:<9}{''.join(f'{cell:>15}' for cell in cells)}")
    mark = count_mark(recording, [period])
    page.add(
        f"  Allocated in the period: {mark}{size(period.allocated_bytes)} ",
        f"in {mark}{counted(period.allocations, 'allocation')}",
        " through the focus" * (recording.focus is not None),
    )
    if each.begin.time_ns == each.end.time_ns:
        page.add(
            ("  One reading is the nearest to both moments; set them further apart", "warning")
        )
    elif each.slack_bytes:
        page.add((f"  A busy site's change may be off by {size(each.slack_bytes)}", "dim"))


def add_changes(
    page: Page,
    recording: Recording,
    comparisons: Sequence[ProcessChange],
    periods: Sequence[Period],
    sites: Sequence[Change],
) -> None:
    add_heap_heading(page, recording)
    by_process = {each.process: each for each in periods}
    ranked = sorted(comparisons, key=lambda c: -abs(c.end.heap_bytes - c.begin.heap_bytes))
    for each in ranked[:_PROCESSES]:
        _add_comparison(page, recording, each, by_process[each.process])
    if rest := len(ranked[_PROCESSES:]):
        page.add((f"and {counted(rest, 'other process')}: choose with --process", "dim"))
    if not ranked:
        page.add("No process whose heap is recorded was alive between these moments")
    else:
        page.space()
        add_edges(page, periods, with_levels=False)
        page.add(("With --sort allocated, the sites that allocated most in the period", "dim"))
    for site in sites:
        mark, what = mark_of(recording, site), "mappings" if site.mapping else "heap"
        page.space()
        page.add(
            (signed(site.end_bytes - site.begin_bytes, mark), "bold"),
            f" in the {what} of {site.process}: ",
            f"{mark}{size(site.begin_bytes)} to {mark}{size(site.end_bytes)}",
        )
        add_stack(page, recording, site.stack, site.complete, _FRAMES)
