"""Crashes and heap errors as lines."""

from __future__ import annotations

from collections.abc import Sequence

from forktail.analysis.error_gate import CheckedErrors
from forktail.analysis.error_stacks import Call, to_fix
from forktail.lines.page import Page, Piece
from forktail.lines.stacks import add_frame
from forktail.lines.suppressions import add_unused
from forktail.model.errors import ProgramError
from forktail.recording import Recording
from forktail.wording import errors as words
from forktail.wording.error_stories import Part, omission, parts
from forktail.wording.frames import source_line
from forktail.wording.numbers import counted

_MOST_THREAD_GROUPS = 6


def _add_part(page: Page, recording: Recording, part: Part) -> None:
    if part.title:
        page.add("  ", (part.title, "warning" if part.role == "own" else "plain"))
    for step in part.steps:
        if isinstance(step, Call):
            add_frame(page, recording, step.frame, step.is_culprit)
        else:
            page.add("    ", (omission(step), "dim"))
    if not part.complete:
        page.add("    ", ("[truncated]", "warning"))


def add_error(page: Page, recording: Recording, error: ProgramError, has_memcheck: bool) -> None:
    page.add((words.headline(error), "bad"), (f"  id {error.id}", "dim"), cut=False)
    page.add("  ", words.who(recording, error, page.width - 2))
    if error.tid and error.tid != recording.process(error.process).ns_pid:
        page.add(f"  in thread {error.thread} ({error.tid})")
    if (late := words.lateness(error)) and not error.stack:
        page.add("  ", (late, "warning"))
    found = list(parts(error))
    for part in (each for each in found if each.role != "thread"):
        _add_part(page, recording, part)
    if sequel := words.sequel(error):
        page.add("  ", sequel, cut=False)
    threads = [each for each in found if each.role == "thread"]
    for part in threads[:_MOST_THREAD_GROUPS]:
        _add_part(page, recording, part)
    if rest := len(threads[_MOST_THREAD_GROUPS:]):
        page.add((f"  and threads in {counted(rest, 'more place')} (--json has all)", "dim"))
    if advice := words.advice(error, has_memcheck):
        page.add("  ", (advice, "dim"), cut=False)


def add_brief(page: Page, recording: Recording, error: ProgramError, mark: str = "") -> None:
    """In three lines at most."""
    headline = mark + words.headline(error)
    room = max(page.width - len(headline) - 3, 30)
    page.add("  ", (headline, "bad"), " ", words.who(recording, error, room))
    if frames := to_fix(error):
        page.shows(frames[:1])
        page.add("    ", words.where(error, page.width - 4), cut=False)
        if line := source_line(recording, frames[0]):
            page.add("    ", (line, "bold"))


def verdict(check: CheckedErrors) -> Sequence[Piece]:
    """It never reads as an all-clear if something went unchecked."""
    if check.rows:
        doubt = "; not everything could be checked" * bool(check.unchecked)
        return ("Errors: ", "bad"), words.tally(check.errors) + doubt
    if check.unchecked:
        return [("Not everything could be checked; no error was seen in the rest.", "warning")]
    what = "heap error" if check.guarding else "bad free"
    apart = ", apart from what was suppressed" * bool(check.suppressed)
    more = "" if check.guarding else " Overflows and uses after free need --memcheck."
    return (f"No crash or {what}{apart}.", "good"), (more, "dim")


def add_remarks(page: Page, check: CheckedErrors, limit: int | None = None) -> None:
    if check.guarding:
        page.add((words.coverage(check.guarding), "dim"), cut=False)
    if check.suppressed:
        page.add((f"Suppressed: {words.tally([error for error, _ in check.suppressed])}", "dim"))
    add_unused(page, check.unused_rules, "errors", limit)
