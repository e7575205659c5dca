"""Leaks as text."""

from __future__ import annotations

from forktail.analysis.blame import LeakGroup, group_by_stack
from forktail.analysis.gate import LeakCheck
from forktail.analysis.suppressing import Source
from forktail.recording import Recording
from forktail.recording.recording import Selectors
from forktail.report.gaps import add_gaps
from forktail.report.labels import add_stack, commands
from forktail.report.notes import about, add_notes, add_scans, heap_size, moment
from forktail.report.page import Page, Piece, Style, counted, size

_WORDS = {
    "lost": "lost",
    "indirect": "indirectly lost",
    "possible": "possibly lost",
    "reachable": "still reachable",
    "unfreed": "unfreed",
}
_SOURCES: dict[Source, str] = {"built-in": "built-in rules", "program": "the program's own rules"}
_FRAMES = 16


def amount(group: LeakGroup, mark: str = "") -> tuple[str, Style]:
    kinds = group.bytes_by_kind()
    first = next(iter(kinds))
    text = f"{mark}{size(group.bytes)} {_WORDS[first]} in {mark}{counted(group.blocks, 'block')}"
    if len(kinds) > 1:
        text += f" ({mark}{size(kinds['indirect'])} indirectly)"
    style: Style = "bad" if first in ("lost", "indirect") else "warning"
    return text, style


def add_verdict(page: Page, recording: Recording, check: LeakCheck, process: Selectors) -> None:
    """One line of totals, which never reads as an all-clear if something went unchecked."""
    totals = LeakGroup(check.leaks).bytes_by_kind()
    parts = [f"{heap_size(recording, total)} {_WORDS[kind]}" for kind, total in totals.items()]
    lost = "lost" in totals or "indirect" in totals
    if "reachable" not in totals and (reachable := recording.held("reachable", process)[0]):
        parts.append(f"{heap_size(recording, reachable)} still reachable")
    headline: Piece = ("Leaks: ", "bad")
    if check.nothing_selected:
        headline = ("No process was checked for leaks: none was selected. ", "warning")
    elif not lost and check.sampled:
        headline = ("A sampled heap is not checked for leaks. ", "warning")
    elif not lost and check.unchecked:
        headline = ("Not everything could be checked; nothing lost in the rest. ", "warning")
    elif not lost and check.suppressed:
        headline = ("Nothing lost, apart from what was suppressed. ", "good")
    elif not lost:
        headline = ("Nothing lost. ", "good")
    page.add(headline, ", ".join(parts), cut=False)
    add_scans(page, recording, process)


def add_suppressions(
    page: Page, check: LeakCheck, limit: int | None = None, by_rule: bool = True
) -> None:
    mark = "~" * check.sampled
    if check.suppressed:
        total = LeakGroup(check.suppressed)
        text = f"Suppressed: {mark}{size(total.bytes)} in {mark}{counted(total.blocks, 'block')}"
        shares = [
            f"{mark}{size(share)} by {words}"
            for source, words in _SOURCES.items()
            if (share := check.suppressed_bytes(source))
        ]
        page.add((text + (f" ({', '.join(shares)})" if shares else ""), "dim"), cut=False)
    for use in check.used_rules if by_rule else ():
        if use.source == "built-in":
            kept = f"{mark}{size(use.bytes)} in {mark}{counted(use.blocks, 'block')}"
            page.add((f"  {kept} by {use.name} (forktail leaks --list-builtin-rules)", "dim"))
    for problem in check.unread_rules[:limit]:
        page.add((f"Suppressions not applied: {problem}", "warning"), cut=False)
    for rule in check.unused_rules[:limit]:
        page.add((f"Unused suppression: {rule.name} ({rule.file}:{rule.line})", "dim"), cut=False)
    if limit is not None and (rest := len(check.unused_rules[limit:])):
        page.add((f"and {counted(rest, 'more unused suppression')}: forktail leaks", "dim"))


def _add_how_to_see_suppressed(page: Page, check: LeakCheck) -> None:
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


def add_leaks(
    page: Page, recording: Recording, check: LeakCheck, process: Selectors, top: int
) -> None:
    add_notes(page, recording)
    page.space()
    groups = group_by_stack(check.leaks)
    for group in groups[:top]:
        leak = group.leaks[0]
        page.add(amount(group, about(recording)), (f"  id {leak.id}", "dim"))
        page.add("  in ", commands(recording, group.processes, page.width - 5))
        add_stack(page, recording, leak.stack, leak.complete, _FRAMES)
        page.space()
    if rest := groups[top:]:
        total = heap_size(recording, sum(group.bytes for group in rest))
        page.add((f"{total} more in {counted(len(rest), 'stack')}: --top {len(groups)}", "dim"))
    add_verdict(page, recording, check, process)
    add_suppressions(page, check)
    _add_how_to_see_suppressed(page, check)
    add_gaps(page, recording, recording.gaps(process))
