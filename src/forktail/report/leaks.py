"""Leaks as text."""

from __future__ import annotations

from forktail.analysis.gate import Checked
from forktail.analysis.leak_groups import LeakGroups, LeakTrees
from forktail.lines.gaps import add_gaps
from forktail.lines.leaks import add_leak
from forktail.lines.notes import add_notes, add_scans
from forktail.lines.page import Page, Piece
from forktail.lines.stacks import add_chain
from forktail.lines.suppressions import add_suppressions
from forktail.recording import Recording, Selectors
from forktail.wording.leaks import KINDS, amount
from forktail.wording.numbers import counted
from forktail.wording.recordings import about, heap_size, moment

_RELATED_SHARE = 4
"""An entry lists a quarter as many stacks below it as --top allows entries."""


def add_verdict(page: Page, recording: Recording, check: Checked, process: Selectors) -> None:
    """One line of totals, which never reads as an all-clear if something went unchecked."""
    totals = check.rows.bytes_by_kind()
    parts = [f"{heap_size(recording, total)} {KINDS[kind]}" for kind, total in totals.items()]
    lost = "lost" in totals or "indirect" in totals
    if "reachable" not in totals and (reachable := recording.held("reachable", process)[0]):
        parts.append(f"{heap_size(recording, reachable)} still reachable")
    headline: Piece = ("Leaks: ", "bad")
    if check.nothing_selected:
        headline = ("No process was checked for leaks: none was selected. ", "warning")
    elif not lost and check.sampled:
        headline = ("A sampled heap is not checked for leaks. ", "warning")
    elif not lost and check.unchecked and check.unchecked == check.crashed:
        crashed = counted(len(check.crashed), "process")
        headline = (f"Nothing lost, but {crashed} crashed and did not finish. ", "warning")
    elif not lost and check.unchecked:
        headline = ("Not everything could be checked; nothing lost in the rest. ", "warning")
    elif not lost and check.suppressed_rows:
        headline = ("Nothing lost, apart from what was suppressed. ", "good")
    elif not lost:
        headline = ("Nothing lost. ", "good")
    page.add(headline, ", ".join(parts), cut=False)
    add_scans(page, recording, process)


def _add_how_to_see_suppressed(page: Page, check: Checked) -> None:
    """The gate's options are not recorded, so `record` may have failed on these very blocks."""
    sources = {use.source for use in check.used_rules}
    steps = ["add --no-default-suppressions"] if sources - {"file"} else []
    steps += ["leave out --suppressions"] if "file" in sources else []
    if steps:
        page.add((f"To see the suppressed blocks, {' and '.join(steps)}", "dim"), cut=False)


def add_span(page: Page, recording: Recording, begin_ns: int | None, end_ns: int | None) -> None:
    since = "" if begin_ns is None else f" from {moment(recording, begin_ns)}"
    until = "" if end_ns is None else f" until {moment(recording, end_ns)}"
    page.add((f"Only the leaks that were first found{since}{until}", "bold"))


def _add_related(page: Page, recording: Recording, verb: str, groups: LeakGroups, top: int) -> None:
    shown = max(top // _RELATED_SHARE, 1)
    for group in groups.top(shown):
        text, _ = amount(group, about(recording))
        page.add(f"  {verb} {text}", (f"  id {group.leak.id}", "dim"))
        add_chain(page, "    ", group.leak.stack)
    if (rest := len(groups) - shown) > 0:
        total, more = heap_size(recording, groups.bytes_after(shown)), counted(rest, "stack")
        hint = f"--top {len(groups) * _RELATED_SHARE}"
        page.add((f"  {verb} {total} more in {more}: {hint}", "dim"))


def add_leaks(
    page: Page, recording: Recording, check: Checked, process: Selectors, top: int
) -> None:
    add_notes(page, recording)
    page.space()
    groups = LeakTrees(check.rows, first=check.kinds)
    for number, group in enumerate(groups.top(top)):
        add_leak(page, recording, group)
        _add_related(page, recording, "holds", groups.hanging(number), top)
        _add_related(page, recording, "held by", groups.holders(number), top)
        page.space()
    if (rest := len(groups) - top) > 0:
        total = heap_size(recording, groups.bytes_after(top))
        page.add((f"{total} more in {counted(rest, 'stack')}: --top {len(groups)}", "dim"))
    add_verdict(page, recording, check, process)
    add_suppressions(page, check)
    _add_how_to_see_suppressed(page, check)
    add_gaps(page, recording, recording.gaps(process))
