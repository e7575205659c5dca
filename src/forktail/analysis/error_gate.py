"""The error gate: which crashes and heap errors count, and whether all could have been seen."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from forktail.model.gaps import Gap, explain
from forktail.recording import Recording, Selectors
from forktail.recording.program_rules import loader_names

if TYPE_CHECKING:
    from forktail.analysis.suppressions import Rule
    from forktail.model.errors import Guarding, ProgramError
    from forktail.recording.errors.rows import ErrorRow


class CheckedErrors(NamedTuple):
    """What reports read. Callers get it as an `ErrorCheck`."""

    rows: list[ErrorRow]
    """Less the suppressed."""
    suppressed: list[tuple[ProgramError, Rule]]
    unused_rules: list[Rule]
    unchecked: list[Gap]
    """Why there may have been errors that are not here."""
    guarding: Guarding | None

    @property
    def errors(self) -> list[ProgramError]:
        return [row.error for row in self.rows]

    @property
    def passed(self) -> bool:
        return not (self.rows or self.unchecked)


def blindness(recording: Recording, process: Selectors = None) -> list[Gap]:
    """Why no heap error could have been seen at all. It is no gap of the recording's own, which
    has what was asked for."""
    if "heap" not in recording.recorded:
        code = "no-heap"
    elif not recording.tells_of_errors:
        code = "earlier-release"
    elif recording.heap_sample_bytes:
        code = "sampled:errors"
    elif all(each.heap == "skipped" for each in recording.tree(process)):
        code = "nothing-selected"
    else:
        return []
    return [explain(None, "errors", code)]


def _unchecked(recording: Recording, process: Selectors, has_memcheck: bool) -> list[Gap]:
    """It is the scan that looks at the red zones of the blocks that are never freed."""
    return blindness(recording, process) + [
        gap
        for gap in recording.gaps(process)
        if gap.may_hide_errors or (has_memcheck and gap.may_hide_leaks)
    ]


def _matching(recording: Recording, rows: list[ErrorRow], rules: list[Rule]) -> list[list[Rule]]:
    if not (rows and rules):
        return [[] for _ in rows]
    from forktail.analysis.suppressions.errors import matching

    table, names = recording.stack_table.as_recorded, loader_names(recording)
    return [matching(rules, row, table, names) for row in rows]


def check_errors(
    recording: Recording, rules: Sequence[Rule] = (), process: Selectors = None
) -> CheckedErrors:
    rows, guarding = recording.error_rows(process), recording.guarding(process)
    own = [rule for rule in rules if rule.about != "leak"]
    judged = list(zip(rows, _matching(recording, rows, own), strict=True))
    used = {rule for _, found in judged for rule in found}
    # A rule for what was not looked for may well be needed in another run.
    looked_for = {"crash", *["free", "block"] * (not blindness(recording, process))}
    looked_for |= {"access"} if guarding else set()
    return CheckedErrors(
        rows=[row for row, found in judged if not found],
        suppressed=[(row.error, found[0]) for row, found in judged if found],
        unused_rules=[rule for rule in own if rule.about in looked_for and rule not in used],
        unchecked=_unchecked(recording, process, guarding is not None),
        guarding=guarding,
    )


def unfinished(recording: Recording, rules: Sequence[Rule], process: Selectors) -> list[Gap]:
    """For the leak gate: the processes that crashed, unless a rule says that they are meant to."""
    ended = {id for row in check_errors(recording, rules, process).rows for id in row.ended}
    ended -= {scan.process for scan in recording.scans(process) if scan.stands}  # as of --end
    return [
        explain(each.id, "leak-scan", "crashed")
        for each in recording.tree(process)
        if each.id in ended and each.heap == "recorded"
    ]
