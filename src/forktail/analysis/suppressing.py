"""Which rule, if any, suppresses each leak: a built-in one, the program's own, or the user's."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from forktail import bulk
from forktail.errors import InputError
from forktail.model.heap import LEAK_KINDS
from forktail.model.processes import process_id
from forktail.recording import Recording
from forktail.recording.heap.leaks import INDIRECT, LOST, POSSIBLE, LeakRows
from forktail.recording.program_rules import RuleText, loader_names, program_rules

if TYPE_CHECKING:
    from forktail.analysis.suppressions import Rule

Source = Literal["built-in", "program", "file"]

_FINDINGS = (LOST, INDIRECT, POSSIBLE)
_PROBLEMS = {
    "too-long": "it is over 256 KiB; give it to --suppressions as a file",
    "damaged": "the recording is damaged; record again",
    "file": "the process could not read it as a regular file; check LSAN_OPTIONS",
    "function": "it crashed, hung or could not be called; give its rules to --suppressions",
}


class Rules(NamedTuple):
    given: Sequence[Rule] = ()
    defaults: bool = True
    """Whether the built-in rules and each program's own apply too."""

    @property
    def for_leaks(self) -> list[Rule]:
        return [rule for rule in self.given if rule.about == "leak"]


DEFAULT_RULES = Rules()


class Suppressor(NamedTuple):
    name: str
    source: Source
    file: str | None = None
    line: int | None = None


class Suppressing:
    def __init__(self, recording: Recording, rules: Rules = DEFAULT_RULES) -> None:
        self._recording = recording
        self._rules = rules
        self._parsed: dict[RuleText, list[Rule]] = {}
        self.used: set[Rule] = set()
        """Those of the given rules that have matched, even where another came first."""
        self.problems: list[str] = []
        """Why some of a program's own rules do not apply."""

    @cached_property
    def _loader_names(self) -> dict[str, set[str]]:
        return loader_names(self._recording)

    def matching(self, rules: Sequence[Rule], leaks: LeakRows) -> dict[int, list[Rule]]:
        """By row, for those that any of the rules match."""
        if not (rules and len(leaks)):
            return {}
        from forktail.analysis.suppressions.rows import matching

        return matching(rules, leaks, self._loader_names)

    def judge(self, leaks: LeakRows) -> dict[int, Suppressor]:
        """By row, for those that are suppressed. With indirect leaks, give the lost ones too."""
        found, held = self._by_default(leaks) if self._rules.defaults else {}, _Held(leaks)
        # A runtime's block that hangs off somebody's leak is part of that leak.
        for row in [row for row, by in found.items() if by.source == "built-in"]:
            if not all(holder in found for holder in held.holders(row)):
                del found[row]
        held.add_to(found)
        for row, rules in self.matching(self._rules.for_leaks, leaks).items():
            self.used.update(rules)
            found.setdefault(row, _suppressor(rules[0], "file"))
        held.add_to(found)
        return found

    def _by_default(self, leaks: LeakRows) -> dict[int, Suppressor]:
        rows = bulk.among(leaks.kind, _FINDINGS)
        if not rows:
            return {}
        findings = leaks.where(rows)
        found = self._by_built_in_rules(findings)
        for process, own in bulk.partitioned(findings.process).items():
            texts = program_rules(self._recording, process_id(process))
            if rules := [rule for text in texts for rule in self._parse(text)]:
                for row, matching in self.matching(rules, findings.take(own)).items():
                    found[own[row]] = _suppressor(matching[0], "program")
        return {rows[row]: suppressor for row, suppressor in found.items()}

    def _by_built_in_rules(self, leaks: LeakRows) -> dict[int, Suppressor]:
        from forktail.analysis.builtin_rules import RULES, Owner, rule_for, signs_after

        table = leaks.stacks.as_recorded
        which, signs = table.fold(leaks.stack, frozenset[int](), signs_after)

        def may_match(row: int) -> bool:
            kind = LEAK_KINDS[leaks.kind[row]]
            return any(kind in RULES[index].kinds for index in signs[which[row]])

        candidates, found = bulk.grouped(which, leaks.kind).rows_where(may_match), {}
        for process, own in bulk.partitioned(bulk.take(leaks.process, candidates)).items():
            rows = bulk.take(candidates, own)
            stacks = [each.stack for each in table.traced(bulk.take(leaks.stack, rows))]
            program = os.path.basename(self._recording.process(process_id(process)).exe or "")
            owner = Owner(program, stacks)
            for row, stack in zip(rows, stacks, strict=True):
                if rule := rule_for(LEAK_KINDS[leaks.kind[row]], stack, owner):
                    found[row] = Suppressor(rule.name, "built-in")
        return found

    def _parse(self, it: RuleText) -> list[Rule]:
        from forktail.analysis.suppressions import parse_text

        if it not in self._parsed:
            self._parsed[it] = []
            origin = "function" if it.source.startswith("__lsan_default_") else "file"
            if it.problem:
                self.problems.append(f"{it.source}: {_PROBLEMS.get(it.problem, _PROBLEMS[origin])}")
            try:
                self._parsed[it] = parse_text(it.source, it.text)
            except InputError as error:
                self.problems.append(str(error))
        return self._parsed[it]


def _suppressor(rule: Rule, source: Source) -> Suppressor:
    return Suppressor(rule.name, source, rule.file, rule.line)


class _Held:
    """As with LeakSanitizer, what hangs only off suppressed blocks goes with them."""

    def __init__(self, leaks: LeakRows) -> None:
        self._leaks = leaks

    @cached_property
    def _holders(self) -> dict[int, list[int]]:
        return self._leaks.holding_rows()

    def holders(self, row: int) -> list[int]:
        return self._holders[row] if self._leaks.kind[row] == INDIRECT else []

    def add_to(self, found: dict[int, Suppressor]) -> None:
        leaks = self._leaks
        if not any(leaks.kind[row] == LOST for row in found) or not self._holders:
            return
        lost = bulk.among(leaks.kind, [LOST])
        # Where the holders are too many to list, they are among the process's lost blocks.
        for_any = {
            process: found[lost[rows[0]]]
            for process, rows in bulk.partitioned(bulk.take(leaks.process, lost)).items()
            if all(lost[row] in found for row in rows)
        }
        for row, holders in self._holders.items():
            if holders and all(holder in found for holder in holders):
                found.setdefault(row, found[min(holders)])
            elif not holders and leaks.process[row] in for_any:
                found.setdefault(row, for_any[leaks.process[row]])
