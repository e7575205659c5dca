"""Crashes and heap errors as text: all of them, in the summary, and in a comparison."""

from __future__ import annotations

from typing import TYPE_CHECKING

from forktail.analysis.error_gate import CheckedErrors, blindness
from forktail.lines.errors import add_brief, add_error, add_remarks, verdict
from forktail.lines.gaps import add_gaps
from forktail.lines.notes import add_progress
from forktail.lines.page import Page
from forktail.model.gaps import Gap
from forktail.recording import Recording, Selectors
from forktail.wording.errors import description
from forktail.wording.notes import UNCHECKED_BEFORE_ATTACH
from forktail.wording.numbers import counted
from forktail.wording.text import capitalized

if TYPE_CHECKING:
    from forktail.analysis.error_diff import ErrorChanges

_LINES_PER_ERROR = 3
_MOST_IN_SUMMARY = 3
_MOST_NOTES = 10


def error_gaps(recording: Recording, check: CheckedErrors, process: Selectors) -> list[Gap]:
    """Those that may hide an error, or a part of one."""
    others = (gap for gap in recording.gaps(process) if gap.what in ("errors", "symbols"))
    return list(dict.fromkeys([*check.unchecked, *others]))


def add_errors(
    page: Page, recording: Recording, check: CheckedErrors, process: Selectors, top: int
) -> None:
    add_progress(page, recording)
    if recording.attached and not blindness(recording, process):
        page.add((capitalized(UNCHECKED_BEFORE_ATTACH), "dim"), cut=False)
    page.space()
    for error in check.errors[:top]:
        add_error(page, recording, error, check.guarding is not None)
        page.space()
    if rest := len(check.rows[top:]):
        page.add((f"{counted(rest, 'more error')}: --top {len(check.rows)}", "dim"))
    page.add(*verdict(check), cut=False)
    add_remarks(page, check)
    add_gaps(page, recording, error_gaps(recording, check, process))


def add_leading_errors(page: Page, recording: Recording, check: CheckedErrors, room: int) -> None:
    """In about `room` lines. Those that ended a process are the last to be left out."""
    outer, page.lines = page.lines, []
    add_remarks(page, check, limit=2)
    remarks, page.lines = page.lines, outer
    page.space()
    page.add(*verdict(check), cut=False)
    errors, room = check.errors, room - 2 - page.height(remarks)
    fitting = (room - (len(errors) * _LINES_PER_ERROR > room)) // _LINES_PER_ERROR
    shown = sorted(errors, key=lambda it: not it.signal)[: min(max(fitting, 1), _MOST_IN_SUMMARY)]
    for error in sorted(shown, key=errors.index):
        add_brief(page, recording, error)
    if rest := len(errors) - len(shown):
        page.add((f"  and {counted(rest, 'more error')}", "dim"))
    page.lines += remarks


def _gone(it: ErrorChanges) -> str:
    return "not seen again" if it.unchecked else "gone"


def change_notes(it: ErrorChanges) -> list[str]:
    """A line for each, for the page."""
    sides = {"new": it.new, _gone(it): it.gone, "in both": it.kept}
    notes = [
        f"{capitalized(side)}: {description(error)}"
        for side, errors in sides.items()
        for error in errors
    ]
    rest = len(notes[_MOST_NOTES:])
    return notes[:_MOST_NOTES] + [f"and {counted(rest, 'more error')}"] * bool(rest)


def add_changes(
    page: Page, before: Recording, after: Recording, it: ErrorChanges, top: int
) -> None:
    gone = _gone(it)
    counts = {"new": len(it.new), gone: len(it.gone), "in both": len(it.kept)}
    figures = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    page.space()
    page.add(("Errors: ", "bold"), figures or "none seen in either")
    rows = [(after, error, "New: ") for error in it.new]
    rows += [(before, error, f"{capitalized(gone)}: ") for error in it.gone]
    for recording, error, mark in rows[:top]:
        add_brief(page, recording, error, mark)
    if rest := len(rows[top:]):
        page.add((f"... {counted(rest, 'more error')} (--top N shows more)", "dim"))


def add_change_verdict(page: Page, it: ErrorChanges) -> None:
    if it.new:
        page.add(("Failed: ", "bad"), counted(len(it.new), "new error"))
    elif it.unchecked:
        cause = f"{it.unchecked[0].reason}; {it.unchecked[0].remedy}"
        page.add(("Failed: ", "bad"), f"the errors could not be checked: {cause}", cut=False)
    else:
        page.add(("Passed: ", "good"), "no new error")
