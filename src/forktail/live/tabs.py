"""The live view's tables, as plain text and figures to sort by."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial

from forktail.analysis import views
from forktail.analysis.functions import by_function, flat
from forktail.analysis.hotspots import by_stack
from forktail.analysis.names import function_key, function_name
from forktail.analysis.selection import Selection
from forktail.analysis.tree_order import in_tree_order
from forktail.lines import cpu
from forktail.lines.growth import add_rss_finding, site_chart
from forktail.lines.page import Page, Piece
from forktail.lines.stacks import add_stack
from forktail.model.frames import Frame, Stack
from forktail.model.growth import RISING, Change, Growth
from forktail.model.processes import Process
from forktail.recording.cpu.samples import HotspotRows
from forktail.recording.heap.growth import ChangeOrder
from forktail.recording.watch import Watch
from forktail.wording.frames import one_line
from forktail.wording.growth import SHAPES, mark_of
from forktail.wording.numbers import amount, counted, duration, percent, rate, signed, size
from forktail.wording.processes import command, commands, ending
from forktail.wording.recordings import heap_size
from forktail.wording.text import Style

ROWS = 100
_PROCESS_ROWS = 500
_CALLERS = 8
_ALL_FRAMES = 500
_SITE_ORDERS: dict[str, ChangeOrder] = {
    "LIVE": "end_bytes",
    "CHANGE": "change",
    "ALLOCATIONS": "allocations",
    "ALLOCATED": "allocated_bytes",
}


@dataclass(frozen=True, slots=True)
class Cell:
    text: str
    value: float = 0
    """What it is sorted by, the highest first."""
    style: Style = "plain"


@dataclass(frozen=True, slots=True)
class Row:
    key: Hashable
    """The same from one second to the next, so that the cursor stays on it."""
    cells: tuple[Cell, ...]
    process: str | None = None
    """Set if opening the row chooses a process."""
    describe: Callable[[Page], None] | None = None


@dataclass(frozen=True, slots=True)
class Tab:
    title: str
    needs: str | None
    """The part that must have been recorded."""
    columns: dict[str, int]
    """Their widths. The last takes what is left."""
    orders: tuple[str, ...]
    """The columns that it can be sorted by, the usual one first."""
    build: Callable[[Watch, str | None, str, Page], list[Row]]
    """Given the chosen process, the order, and the page of the caption."""


def _bytes(watch: Watch, count: int | None, *, is_estimate: bool = False) -> Cell:
    return Cell(heap_size(watch, count) if is_estimate and count else size(count), count or 0)


def _processes(watch: Watch, _: str | None, order: str, caption: Page) -> list[Row]:
    everyone = watch.tree()
    listed = [
        each for each in everyone if not (each.end and each.end.exec and each.origin == "fork")
    ]
    latest = sorted(listed, key=lambda each: (each.end_ns is None, each.end_ns or 0))
    shown = {each.id for each in latest[-_PROCESS_ROWS:]}
    if hidden := len(listed) - len(shown):
        caption.add((f"Not shown: {counted(hidden, 'process')}; forktail tree has all", "dim"))
    cores = watch.cores_in_use

    def row(number: int, process: Process, depth: int) -> Row:
        memory = watch.memory_at(process.id, watch.end_ns)
        is_over = process.end_ns is not None
        style: Style = "dim" if is_over else "plain"
        share = cores.get(process.id)
        cells = (
            Cell(process.id, -number, style),
            Cell(str(process.pid), process.pid, style),
            Cell("-" if share is None else f"{share:.0%}", share or 0),
            _bytes(watch, memory.heap_bytes if memory else None, is_estimate=True),
            _bytes(watch, memory.mapped_bytes if memory else None),
            _bytes(watch, memory.rss_bytes if memory else None),
            Cell(ending(process), 0, style),
            Cell("  " * min(depth, 12) * (order == "ID") + command(process), 0, style),
        )
        return Row(process.id, cells, process.id)

    ordered = in_tree_order(everyone, lambda process, _: process.id not in shown)
    return [row(number, *each) for number, each in enumerate(ordered)]


def _describe_site(watch: Watch, site: Growth | Change, ids: Sequence[str], page: Page) -> None:
    mark = mark_of(watch, site)
    held = f"{mark}{size(site.end_bytes)} {'mapped' if site.mapping else 'live'}"
    page.add((held, "bold"), " in ", commands(watch, ids, page.width))
    page.add(
        "Last counted: " if watch.in_progress else "",  # totals are fetched less often than levels
        f"{mark}{counted(site.allocations, 'call')} of {site.allocator}, ",
        f"{mark}{size(site.allocated_bytes)} in all, {mark}{site.temporary:,} temporary",
    )
    if isinstance(site, Growth):
        words, style = SHAPES[site.shape]
        pace = f" {rate(site.bytes_per_second, mark)}" if site.shape in RISING else ""
        page.add(site_chart(site, watch.end_ns, 48), "  ", (words + pace, style))
    page.space()
    add_stack(page, watch, site.stack, site.complete, _ALL_FRAMES)


def _site_row(watch: Watch, site: Growth | Change, ids: Sequence[str], *cells: Cell) -> Row:
    where = (
        Cell(f"x{len(ids)}" if ids[1:] else ids[0]),
        Cell("[mapped] " * site.mapping + one_line(site.stack)),
    )
    places = tuple((frame.module, frame.offset or frame.line) for frame in site.stack)
    key = min(ids), site.allocator, places
    return Row(key, (*cells, *where), None, partial(_describe_site, watch, site, ids))


def _sites(watch: Watch, process: str | None, order: str, caption: Page) -> list[Row]:
    begin_ns = watch.window_begin_ns
    lag = "; the counts are read less often than LIVE" * watch.in_progress
    caption.add((f"CHANGE is over {_window(watch)}{lag}", "dim"))
    rows = []
    for site in watch.changes(process, begin_ns=begin_ns, by=_SITE_ORDERS[order], top=ROWS):
        mark, change = mark_of(watch, site), site.end_bytes - site.begin_bytes
        cells = (
            Cell(mark + size(site.end_bytes), site.end_bytes),
            Cell(signed(change, mark), change),
            Cell(f"{mark}{site.allocations:,}", site.allocations),
            Cell(mark + size(site.allocated_bytes), site.allocated_bytes),
        )
        rows.append(_site_row(watch, site, [site.process], *cells))
    return rows


def _growth(watch: Watch, process: str | None, _: str, caption: Page) -> list[Row]:
    # While a program that ends is at work, most of it grows: those that run on are what matters.
    chosen = process or watch.running()
    sites, trends = watch.shared_growth(chosen, top=ROWS), watch.trends(chosen)
    if not any(each.judged for each in trends):
        caption.add(("Too short to judge growth yet", "warning"))
    for each in [each for each in trends if each.rss_outgrows_heap][:1]:
        add_rss_finding(caption, watch, each)
    until = {each.process: each.end_ns for each in trends}
    rows = []
    for number, (site, processes) in enumerate(sites):
        mark, (words, style) = mark_of(watch, site), SHAPES[site.shape]
        pace = rate(site.bytes_per_second, mark) if site.shape in RISING else "-"
        cells = (
            Cell(words, -number, style),
            Cell(pace, site.bytes_per_second, style),
            Cell(mark + size(site.end_bytes), site.end_bytes),
            Cell(site_chart(site, max(until[id] for id in processes), 12)),
        )
        rows.append(_site_row(watch, site, processes, *cells))
    return rows


def _describe_function(
    watch: Watch, hotspots: HotspotRows, whole_ns: int, frame: Frame, page: Page
) -> None:
    key = function_key(frame)
    weights: Counter[Hashable] = Counter()
    examples: dict[Hashable, tuple[Stack, bool]] = {}
    for each, ns in by_stack(hotspots):
        if key in (path := tuple(map(function_key, each.stack))):
            path = path[(depth := path.index(key)) :]
            weights[path] += ns
            examples.setdefault(path, (each.stack[depth:], each.reason is None))
    page.add(*cpu.function_label(frame, page.width), (f"  by caller, over {_window(watch)}", "dim"))
    for callers, ns in weights.most_common(_CALLERS):
        page.space()
        page.add((f"{percent(ns, whole_ns)} of the CPU time", "bold"), f", {duration(ns)}")
        add_stack(page, watch, *examples[callers], _ALL_FRAMES)
    if (rest := len(weights) - _CALLERS) > 0:
        page.add((f"and {counted(rest, 'more stack')}", "dim"))


def _hotspots(watch: Watch, process: str | None, order: str, caption: Page) -> list[Row]:
    begin_ns = watch.window_begin_ns
    hotspots = watch.hotspot_rows(process, begin_ns=begin_ns)
    selection = Selection(hotspots, watch.remainders(process, begin_ns=begin_ns))
    whole = selection.total_ns
    caption.add((f"{duration(whole)} of CPU time in {_window(watch)}", "dim"))

    def cells(own_ns: int, total_ns: int, label: list[Piece]) -> tuple[Cell, ...]:
        text = "".join(piece if isinstance(piece, str) else piece[0] for piece in label)
        return *(Cell(percent(ns, whole), ns) for ns in (own_ns, total_ns)), Cell(text)

    nodes = flat(hotspots)
    nodes = sorted(nodes, key=lambda node: -node.total) if order == "TOTAL" else nodes
    rows = [
        Row(
            function_key(node.frame),
            cells(node.own, node.total, cpu.function_label(node.frame, caption.width - 20)),
            None,
            partial(_describe_function, watch, hotspots, whole, node.frame),
        )
        for node in nodes[:ROWS]
    ]
    return rows + [Row(x[0], cells(ns, ns, x)) for ns, x in cpu.remainder_rows(selection)]


def _functions(
    definition: views.Definition, watch: Watch, process: str | None, order: str, caption: Page
) -> list[Row]:
    begin_ns = watch.window_begin_ns if definition.has_periods else None
    view = views.view(watch, definition.name, process, begin_ns=begin_ns)

    def cell(value: int) -> Cell:
        return Cell(amount(value, view.unit, view.estimated), value)

    over = f" in {_window(watch)}" if definition.has_periods else " in all"
    caption.add((cell(view.total).text + over, "dim"))
    shares = by_function(view)
    shares = sorted(shares, key=lambda each: -each.total) if order == "TOTAL" else shares
    return [
        Row(function_key(it.frame), (cell(it.own), cell(it.total), Cell(function_name(it.frame))))
        for it in shares[:ROWS]
    ]


def _window(watch: Watch) -> str:
    begin_ns = watch.window_begin_ns
    return f"the last {duration(watch.end_ns - begin_ns)}" if begin_ns else "the whole recording"


_SITE = {"ID": 6, "SITE": 0}
TABS = (
    Tab(
        "Processes",
        None,
        {"ID": 6, "PID": 7, "CPU": 5, "HEAP": 10, "MAPPED": 9, "RSS": 9, "STATE": 9, "COMMAND": 0},
        ("ID", "CPU", "HEAP", "MAPPED", "RSS", "PID"),
        _processes,
    ),
    Tab(
        "Heap",
        "heap",
        {"LIVE": 10, "CHANGE": 11, "ALLOCATIONS": 13, "ALLOCATED": 10, **_SITE},
        tuple(_SITE_ORDERS),
        _sites,
    ),
    Tab(
        "Growth",
        "heap",
        {"SHAPE": 16, "RATE": 13, "LIVE": 10, "COURSE": 12, **_SITE},
        ("SHAPE", "RATE", "LIVE"),
        _growth,
    ),
    Tab("CPU", "cpu", {"OWN": 6, "TOTAL": 6, "FUNCTION": 0}, ("OWN", "TOTAL"), _hotspots),
    *(
        Tab(
            each.title,
            each.needs,
            {"OWN": 11, "TOTAL": 11, "FUNCTION": 0},
            ("OWN", "TOTAL"),
            partial(_functions, each),
        )
        for each in views.registry().values()
        if not each.has_own_panels
    ),
)
