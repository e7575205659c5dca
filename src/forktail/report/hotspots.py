"""Hotspots as text: flat, as call trees, by line, and by process, thread or module."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from forktail import bulk
from forktail.analysis.blame import is_own_source
from forktail.analysis.functions import flat
from forktail.analysis.hotspots import Listing, Node, call_tree, listings
from forktail.analysis.names import LOST, function_key
from forktail.analysis.selection import Selection
from forktail.lines.cpu import function_label, remainder_rows
from forktail.lines.page import Page, Piece
from forktail.lines.waits import add_wait, waits
from forktail.model.frames import GENERATED, TRUNCATED
from forktail.model.processes import process_id
from forktail.recording import Recording
from forktail.recording.cpu.samples import HotspotRows
from forktail.wording.frames import brief_name, relative
from forktail.wording.numbers import counted, duration, percent
from forktail.wording.processes import UNSEEN, command

_DEEPEST_INDENT = 30
_HOTTEST_WIDTH = 28
_CONTEXT_LINES = 1
_LEAST_LINE_SHARE = 0.01


def _add_more(page: Page, count: int, noun: str) -> None:
    if count > 0:
        page.add((f"... {counted(count, 'more ' + noun)} (--top N shows more)", "dim"))


def add_flat(page: Page, selection: Selection, top: int, *, by_total: bool = False) -> None:
    whole, nodes = selection.total_ns, [n for n in flat(selection.hotspots) if n.own or by_total]
    if by_total:
        nodes.sort(key=lambda node: -node.total)
    rows = [(n.own, n.total, function_label(n.frame, page.width - 28)) for n in nodes[:top]]
    rows += [(ns, ns, label) for ns, label in remainder_rows(selection)]
    time = "TOTAL TIME" if by_total else "SELF TIME"
    page.add((f"{'SELF':>6} {'TOTAL':>7} {time:>10}  FUNCTION", "bold"))
    for own, total, label in sorted(rows, key=lambda row: -row[1] if by_total else -row[0]):
        time = duration(total if by_total else own)
        figures = f"{percent(own, whole):>6} {percent(total, whole):>7} {time:>10}  "
        page.add(figures, *label, cut=False)
    page.shows(node.frame for node in nodes[:top])
    _add_more(page, len(nodes) - top, "function")


def add_waits(page: Page, selection: Selection, top: int) -> None:
    page.add((f"{'SHARE':>6} {'TIME':>10} {'THREADS':>8}  SYSTEM CALL < CALLERS", "bold"))
    found = waits(selection.hotspots)
    for wait in found[:top]:
        figures = f"{percent(wait.ns, selection.total_ns):>6} {duration(wait.ns):>10}"
        add_wait(page, f"{figures} {len(wait.threads):>8}  ", wait)
    _add_more(page, len(found) - top, "place")


def add_call_tree(
    page: Page, selection: Selection, *, bottom_up: bool, least_share: float, top: int | None
) -> None:
    """A call that has no siblings is not indented, so that deep stacks stay on the page."""
    whole, root = selection.total_ns, call_tree(selection.hotspots, bottom_up=bottom_up)

    def shown(node: Node) -> list[Node]:
        least = least_share * whole
        return [n for n in node.ranked() if n.total_ns >= least or n.frame is TRUNCATED]

    heading = "FUNCTION, THEN ITS CALLERS" if bottom_up else "FUNCTION, THEN WHAT IT CALLS"
    page.add((f"{'TOTAL':>6} {'SELF':>7} {'TIME':>9}  {heading}", "bold"))
    pending = [(node, "", "") for node in reversed(shown(root)[:top])]
    while pending:
        node, prefix, below = pending.pop()
        children, repeats = shown(node), 1
        while len(children) == 1 and function_key(children[0].frame) == function_key(node.frame):
            node.own_ns += children[0].own_ns
            children, repeats = shown(children[0]), repeats + 1
        label = function_label(node.frame, page.width - 27 - len(prefix))
        label += [(f"  x{repeats}", "dim")] if repeats > 1 else []
        figures = f"{percent(node.total_ns, whole):>6} {percent(node.own_ns, whole):>7}"
        page.add(f"{figures} {duration(node.total_ns):>9}  ", (prefix, "dim"), *label, cut=False)
        page.shows([node.frame])
        below = (below or "  ")[-2 * _DEEPEST_INDENT :]
        for child in reversed(children):
            more = "  " if child is children[-1] else "| "
            branches = len(children) > 1
            pending.append(
                (child, below + "+ ", below + more) if branches else (child, below, below)
            )
    for ns, label in remainder_rows(selection):
        page.add(f"{percent(ns, whole):>6} {percent(ns, whole):>7} {duration(ns):>9}  ", *label)
    page.add((f"Calls under {least_share:.1%} are left out; --min-percent changes that", "dim"))


def _add_listing(page: Page, recording: Recording, listing: Listing, whole: int) -> None:
    frame, least = listing.frame, _LEAST_LINE_SHARE * max(listing.total.values())
    hot = [line for line, ns in listing.total.items() if ns >= least]
    source = recording.source_lines(frame.file or "")
    around = range(-_CONTEXT_LINES, _CONTEXT_LINES + 1) if source else (0,)
    page.space()
    page.add((brief_name(frame), "bold"), (f"  {relative(frame.file or '')}", "dim"))
    previous = 0
    for line in sorted({line + step for line in hot for step in around} - {0}):
        if source and previous and line > previous + 1:
            page.add((f"{'...':>21}", "dim"))
        own, total = percent(listing.own[line], whole), percent(listing.total[line], whole)
        figures = f"{own:>6} {total:>7}" if listing.total[line] else " " * 14
        text = source[line - 1].expandtabs(4) if line <= len(source) else ""
        page.add(figures, (f" {line:>6} | ", "dim"), text)
        previous = line


def add_lines(
    page: Page, recording: Recording, selection: Selection, least_share: float, top: int
) -> None:
    """A function that only calls others is listed if it is the user's own."""
    least = least_share * selection.total_ns
    found = [
        each
        for each in listings(selection.hotspots)
        if (each.total if is_own_source(each.frame) else each.own).total() >= max(least, 1)
    ]
    if not found:
        page.add("No hot function has source lines; build with -g, or give --debug-dir")
        return
    page.add((f"{'SELF':>6} {'TOTAL':>7} {'LINE':>6}", "bold"))
    for listing in found[:top]:
        _add_listing(page, recording, listing, selection.total_ns)
    _add_more(page, len(found) - top, "function")


def hottest(hotspots: HotspotRows) -> str:
    nodes = flat(hotspots, with_totals=False)
    if not nodes:
        return ""
    name = function_label(nodes[0].frame, 0)[0]
    return f"{name}{' (kernel)' if nodes[0].frame.kind == 'kernel' else ''}"


def _thread_labels(hotspots: HotspotRows, labels: bulk.Numbering[str]) -> bulk.Column:
    """A thread has one label, with all the names that it had."""
    groups = bulk.grouped(hotspots.process, hotspots.thread)
    firsts = hotspots.where(groups.first_rows)
    seen = [
        (process_id(n), *hotspots.threads[t])
        for n, t in zip(firsts.process, firsts.thread, strict=True)
    ]
    names: dict[tuple[str, int], list[str]] = {}
    for id, tid, name in seen:
        names.setdefault((id, tid), []).append(name)
    numbers = [labels[f"{', '.join(names[id, tid])} (tid {tid} of {id})"] for id, tid, _ in seen]
    return bulk.take(numbers, groups.of_row)


def _module_labels(hotspots: HotspotRows, labels: bulk.Numbering[str]) -> bulk.Column:
    def label(number: int) -> int:
        frame = hotspots.stacks.frame(number)
        return labels[frame.module or (LOST if frame.offset is None else GENERATED)]

    return bulk.mapped(hotspots.stacks.innermost(hotspots.stack), label)


def add_groups(
    page: Page, recording: Recording, selection: Selection, by: str, ids: Sequence[str], top: int
) -> None:
    """`ids` are the chosen processes, which are listed even if they have no samples."""

    def of_process(id: str | None) -> str:
        if id is None:
            return UNSEEN
        process = recording.process(id)
        if by == "executable":
            return process.exe or process.name
        names = f" (names: {', '.join(process.names)})" if process.names[1:] else ""
        return f"{id} (pid {process.pid}){names}: {command(process)}"

    hotspots = selection.hotspots
    has_processes = by not in ("thread", "module")  # which alone have an account in the kernel
    labels = bulk.Numbering(dict.fromkeys(map(of_process, ids)) if has_processes else ())
    if by == "thread":
        numbers = _thread_labels(hotspots, labels)
    elif by == "module":
        numbers = _module_labels(hotspots, labels)
    else:
        numbers = bulk.mapped(hotspots.process, lambda index: labels[of_process(process_id(index))])
    members = {labels.keys_in_order[n]: rows for n, rows in bulk.partitioned(numbers).items()}
    times = Counter(
        dict(zip(labels, bulk.sums(numbers, hotspots.cpu_ns, len(labels)), strict=True))
    )
    for remainder in selection.remainders if has_processes else ():
        times[of_process(remainder.process)] += remainder.cpu_ns

    whole = selection.total_ns
    nothing = bulk.column()
    rows: list[tuple[int, bulk.Column, list[Piece]]]
    rows = [(ns, members.get(name, nothing), [name]) for name, ns in times.most_common(top)]
    rows += [(ns, nothing, name) for ns, name in remainder_rows(selection) if not has_processes]
    groups = [hotspots.take(own) for _, own, _ in rows]
    names = list(map(hottest, groups))
    width = max([_HOTTEST_WIDTH, *(len(name) for name in names if len(name) <= page.width // 2)])
    heading = f"{'SHARE':>6} {'TIME':>10} {'SAMPLES':>8}  {'HOTTEST':<{width}}  {by.upper()}"
    page.add((heading, "bold"))
    for (ns, _, pieces), group, name in zip(rows, groups, names, strict=True):
        figures = f"{percent(ns, whole):>6} {duration(ns):>10} {sum(group.samples):>8,}"
        page.add(f"{figures}  {name:<{width}}  ", *pieces, cut=by == "process")
    _add_more(page, len(times) - top, by)
