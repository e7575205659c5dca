"""The one screen that ends a recording."""

from __future__ import annotations

import shlex
from collections import Counter
from typing import TYPE_CHECKING

from forktail import bulk
from forktail.analysis.blame import blame_all, blamed
from forktail.analysis.functions import flat
from forktail.analysis.gate import Checked
from forktail.analysis.leak_groups import Callers, LeakLines
from forktail.analysis.selection import Selection
from forktail.lines import cpu
from forktail.lines.gaps import add_gaps
from forktail.lines.notes import add_heap_notes
from forktail.lines.page import Page
from forktail.lines.stacks import add_chain
from forktail.lines.suppressions import add_suppressions
from forktail.model.frames import Stack
from forktail.model.usage import Usage
from forktail.recording import Recording
from forktail.report.leaks import add_verdict
from forktail.report.tracepoints import add_tracepoints
from forktail.wording.frames import (
    CHAIN_FRAMES,
    brief_name,
    call_chain,
    from_blamed,
    source_line,
)
from forktail.wording.leaks import amount
from forktail.wording.numbers import counted, duration, percent, share, size
from forktail.wording.processes import commands
from forktail.wording.recordings import about, headline_facts, heap_size, subject
from forktail.wording.text import shorten

if TYPE_CHECKING:
    from forktail.analysis.error_gate import CheckedErrors
    from forktail.model.locks import Lock

SCREEN_LINES = 24
_LINES_PER_LEAK = 3
_MOST_CALLERS = 5
_NOTABLE_BYTES = 256 << 10
_WORTH_A_LOOK_NS = 50_000_000


def _add_hotspots(page: Page, recording: Recording, rows: int) -> None:
    selection = Selection(recording.hotspot_rows(), recording.remainders())
    whole = selection.total_ns
    page.space()
    cpu.add_heading(page, recording, selection)
    nodes = flat(selection.hotspots, with_totals=False)[:rows]
    found = [(node.own, cpu.function_label(node.frame, page.width - 21)) for node in nodes]
    found += cpu.remainder_rows(selection)
    for ns, label in sorted(found, key=lambda row: -row[0])[:rows]:
        page.add(f"  {percent(ns, whole):>6} {duration(ns):>8}  ", *label, cut=False)
    page.shows(node.frame for node in nodes)
    cpu.add_agent_advice(page, selection)
    is_dominant = nodes and nodes[0].own > max(whole / 10, _WORTH_A_LOOK_NS)
    if is_dominant and nodes[0].frame.kind == "native" and rows >= 5:  # fewer mean a full screen
        page.add(
            ("  forktail hotspots --asm shows where in the first of these the time went", "dim")
        )

    times: Counter[str] = Counter()
    for id, ns in selection.by_process().items():
        times[recording.process(id).name if id else ""] += ns
    notable = [(name, ns) for name, ns in times.most_common(6) if name and ns >= whole / 100]
    busiest = [f"{name} {percent(ns, whole)}" for name, ns in notable]
    if busiest[1:] and "heap" not in recording.recorded:
        page.space()
        page.add(("Busiest: ", "bold"), ", ".join(busiest))


def _add_waits(page: Page, recording: Recording, rows: int) -> None:
    if "off-cpu" not in recording.recorded:
        return
    from forktail.lines.waits import add_wait, waits

    selection = Selection(recording.hotspot_rows(off_cpu=True), [], off_cpu=True)
    page.space()
    cpu.add_heading(page, recording, selection)
    locks = _locks(recording)
    for wait in waits(selection.hotspots)[: rows - bool(locks)]:
        add_wait(
            page, f"  {percent(wait.ns, selection.total_ns):>6} {duration(wait.ns):>8}  ", wait
        )
    if locks:
        from forktail.report.locks import add_leading_lock

        add_leading_lock(page, locks)


def _locks(recording: Recording) -> list[Lock]:
    return recording.locks() if recording.tells_of_locks else []


def _has_events(recording: Recording) -> bool:
    return "trace" in recording.recorded and bool(recording.tracepoints())


def _add_footer(page: Page, recording: Recording, has_errors: bool) -> None:
    names = ["errors"] * has_errors
    names += ["leaks", "heap"] * ("heap" in recording.recorded)
    names += ["hotspots"] * ("cpu" in recording.recorded)
    names += ["locks"] * bool(_locks(recording))
    names += ["events"] * _has_events(recording)
    text = f"For more, run forktail {', '.join(names)}{' or ' * bool(names)}tree on "
    page.space()
    page.add((text, "dim"), shlex.quote(recording.path), cut=False)


def _add_header(page: Page, recording: Recording, usage: list[Usage]) -> None:
    text = ", ".join(headline_facts(recording, usage))
    command = shorten(subject(recording), max(page.width - len(text) - 12, 20))
    page.add(("forktail: ", "dim"), (command, "bold"), f": {text}")
    add_heap_notes(page, recording)
    if "heap" not in recording.recorded and (pause := recording.attach_pause_ns) is not None:
        page.add((f"The longest pause to attach was {duration(pause)}", "dim"))


def _add_deadlock(page: Page, recording: Recording) -> None:
    if deadlocks := recording.deadlocks():
        from forktail.lines.hangs import Waits

        Waits(recording, recording.threads()).add_deadlock(page, deadlocks[0], most=2)
        if deadlocks[1:]:
            page.add(
                (f"and {counted(len(deadlocks) - 1, 'more deadlock')} (--json has all)", "dim")
            )


def _largest_at_peak(recording: Recording, process: str, top: int) -> list[tuple[int, Stack]]:
    """One Python line, such as an import, may be blamed for thousands of sites. It is one row."""
    totals, table = recording.site_totals(process), recording.stack_table
    if not totals.origins.folding.is_on:
        return [(it.peak_bytes, it.stack) for it in totals.largest("peak_bytes", top).objects()]
    sites = totals.where(bulk.nonzero(totals.peak_bytes)).with_stacks()
    sums = Counter(bulk.sums_by(blame_all(table, sites.stack)[0], sites.peak_bytes))
    return [(total, table.trace(stack).stack) for stack, total in sums.most_common(top)]


def _add_peak(page: Page, recording: Recording, usage: list[Usage], sites: int) -> None:
    if not usage:
        return
    largest = max(usage, key=lambda each: (each.peak_bytes, each.mapped_bytes))
    mapped = max((sample.mapped_bytes for sample in largest.timeline), default=0)
    beside = [f"RSS {size(largest.peak_rss_bytes)}"] if largest.peak_rss_bytes else []
    beside += [f"own mappings {size(mapped)}"] if mapped else []
    figures = heap_size(recording, largest.peak_bytes)
    figures += f" ({', '.join(beside)})" if beside else ""
    page.space()
    page.add(
        ("Peak heap: ", "bold"),
        f"{figures} in ",
        commands(recording, [largest.process], page.width),
    )
    for peak_bytes, stack in _largest_at_peak(recording, largest.process, sites):
        if peak_bytes > largest.peak_bytes / 100:
            part, held = share(peak_bytes, largest.peak_bytes), heap_size(recording, peak_bytes)
            add_chain(page, f"  {part:>4} {held:>10}  ", stack)


def _add_growth(page: Page, recording: Recording) -> None:
    """Or else what holds the memory, where there is enough of it to matter."""
    before = len(page.lines)
    if recording.running():
        from forktail.lines.growth import add_leading_growth

        add_leading_growth(page, recording)
    reachable = recording.held("reachable")[0] if recording.tells_of_holders else 0
    if len(page.lines) == before and reachable >= _NOTABLE_BYTES:
        from forktail.report.holders import add_leading_holder

        add_leading_holder(page, recording, reachable)


def _branching(recording: Recording, callers: Callers, width: int) -> str:
    """Each caller with its bytes, as far as there is room."""
    shared, branches = callers

    def line(chain: str, count: int) -> str:
        parts = [
            f"{brief_name(frame) if frame else '[unknown]'} ({heap_size(recording, total)})"
            for frame, total in branches[:count]
        ]
        if rest := branches[count:]:
            total = sum(total for _, total in rest)
            parts.append(f"{counted(len(rest), 'more caller')} ({heap_size(recording, total)})")
        return f"{chain} < {', '.join(parts)}"

    chains = [call_chain(shared)] + [f"{call_chain(shared[:1])} < ..."] * (len(shared) > 1)
    counts = range(min(len(branches), _MOST_CALLERS), 0, -1)
    tries = (line(chain, count) for count in counts for chain in chains)
    return next((text for text in tries if len(text) <= width), line(chains[-1], 1))


def _insert_errors(
    page: Page, recording: Recording, errors: CheckedErrors | None, at: int, room: int
) -> None:
    """They come first, but get only the room that is left."""
    if errors:
        from forktail.report.errors import add_leading_errors

        page.lines, rest = page.lines[:at], page.lines[at:]
        add_leading_errors(page, recording, errors, room)
        page.lines += rest


def add_summary(
    page: Page, recording: Recording, check: Checked | None, errors: CheckedErrors | None = None
) -> None:
    has_cpu, has_events = "cpu" in recording.recorded, _has_events(recording)
    has_waits, has_errors = "off-cpu" in recording.recorded, bool(errors and errors.rows)
    usage = recording.usage() if check else []
    _add_header(page, recording, usage)
    _add_deadlock(page, recording)
    below_header = len(page.lines)
    if not check:
        if has_cpu:
            rows = (5 if has_events or has_errors else 10) // (1 + has_waits)
            _add_hotspots(page, recording, rows)
            _add_waits(page, recording, rows)
        if has_events or not has_cpu:
            add_tracepoints(page, recording, limit=4 if has_cpu else 13)
        add_gaps(page, recording, recording.gaps(), limit=2)
        _add_footer(page, recording, has_errors)
        room = SCREEN_LINES - page.height(page.lines)
        _insert_errors(page, recording, errors, below_header, room)
        return
    groups = LeakLines(check.rows, first=check.kinds)
    page.space()
    add_verdict(page, recording, check, None)

    head, page.lines = page.lines, []
    add_suppressions(page, check, limit=2, by_rule=False)
    page.lines.append("")
    sites = 1 if len(groups) > 3 or has_cpu or has_errors else 3
    _add_peak(page, recording, usage, 0 if has_errors and has_cpu else sites)
    _add_growth(page, recording)
    if has_cpu:
        rows = 1 if has_errors else 2 if has_events or has_waits else 3 if groups else 5
        _add_hotspots(page, recording, rows)
        _add_waits(page, recording, rows=1 if has_events or groups else 2)
    if has_events:
        add_tracepoints(page, recording, limit=3)
    page.shows(frame for group in groups.top(1) for frame in from_blamed(group.leak.stack)[:1])
    most_gaps = (2 if groups or has_errors else 5) // (1 + has_cpu)
    add_gaps(page, recording, recording.gaps(), limit=most_gaps)
    _add_footer(page, recording, has_errors)
    tail, page.lines = page.lines, head

    for_leaks = min(len(groups) * _LINES_PER_LEAK, _LINES_PER_LEAK + 1)
    room = SCREEN_LINES - page.height(head + tail) - for_leaks
    _insert_errors(page, recording, errors, below_header, room)
    room = SCREEN_LINES - page.height(page.lines + tail)
    shown = len(groups) if len(groups) * _LINES_PER_LEAK <= room else (room - 1) // _LINES_PER_LEAK
    for number, group in enumerate(groups.top(shown := max(shown, 1))):
        stack, (text, style) = group.leak.stack, amount(group, about(recording))
        who = commands(recording, group.processes, page.width - len(text) - 6)
        page.add("  ", (text, style), f" by {who}")
        if (callers := groups.callers(number, CHAIN_FRAMES)).branches:
            page.add("    ", _branching(recording, callers, page.width - 4), cut=False)
        else:
            add_chain(page, "    ", stack)
        if stack and (line := source_line(recording, stack[blamed(stack)])):
            page.add("    ", (line, "bold"))
    if (rest := len(groups) - shown) > 0:
        total = heap_size(recording, groups.bytes_after(shown))
        page.add((f"  and {total} in {counted(rest, 'more place')}", "dim"))
    page.lines += tail
