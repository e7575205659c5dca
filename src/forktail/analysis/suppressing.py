"""Which rule, if any, suppresses each leak: a built-in one, the program's own, or the user's."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

from forktail.errors import InputError
from forktail.model.heap import Leak
from forktail.recording import Recording
from forktail.recording.heap.program_rules import RuleText, loader_names, program_rules

if TYPE_CHECKING:
    from forktail.analysis.suppressions import Rule

Source = Literal["built-in", "program", "file"]

_FINDINGS = ("lost", "indirect", "possible")
_PROBLEMS = {
    "too-long": "it is over 256 KiB; give it to --suppressions as a file",
    "damaged": "the recording is damaged; record again",
    "file": "the process could not read it as a regular file; check LSAN_OPTIONS",
    "function": "it crashed, hung or could not be called; give its rules to --suppressions",
}


@dataclass(frozen=True, slots=True)
class Rules:
    given: Sequence[Rule] = ()
    defaults: bool = True
    """Whether the built-in rules and each program's own apply too."""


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

    def matching(self, rules: Sequence[Rule], recorded: Leak) -> list[Rule]:
        return [rule for rule in rules if rule.matches(recorded, self._loader_names)]

    def judge(self, leaks: Iterable[Leak]) -> dict[tuple[str, str], Suppressor]:
        """By process and id. With indirect leaks, give the lost ones too."""
        by_process: dict[str, list[Leak]] = {}
        for leak in leaks:
            if self._rules.given or (self._rules.defaults and leak.kind in _FINDINGS):
                by_process.setdefault(leak.process, []).append(self._recording.as_recorded(leak))
        return {
            (process, id): suppressor
            for process, own in by_process.items()
            for id, suppressor in self._judge_process(process, own).items()
        }

    def _judge_process(self, process: str, leaks: list[Leak]) -> dict[str, Suppressor]:
        found = self._by_default(process, leaks) if self._rules.defaults else {}
        # A runtime's block that hangs off somebody's leak is part of that leak.
        for leak in leaks:
            is_built_in = leak.id in found and found[leak.id].source == "built-in"
            if is_built_in and not found.keys() >= {*leak.held_by}:
                del found[leak.id]
        _add_held(found, leaks)
        for leak in leaks:
            if matching := self.matching(self._rules.given, leak):
                self.used.update(matching)
                found.setdefault(leak.id, _suppressor(matching[0], "file"))
        _add_held(found, leaks)
        return found

    def _by_default(self, process: str, leaks: list[Leak]) -> dict[str, Suppressor]:
        from forktail.analysis.builtin_rules import Owner, rule_for

        findings = [leak for leak in leaks if leak.kind in _FINDINGS]
        owner = Owner(os.path.basename(self._recording.process(process).exe or ""), findings)
        own = [rule for it in program_rules(self._recording, process) for rule in self._parse(it)]
        found = {}
        for leak in findings:
            if matching := self.matching(own, leak):
                found[leak.id] = _suppressor(matching[0], "program")
            elif rule := rule_for(leak, owner):
                found[leak.id] = Suppressor(rule.name, "built-in")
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


def _add_held(found: dict[str, Suppressor], leaks: list[Leak]) -> None:
    """As with LeakSanitizer, what hangs only off suppressed blocks goes with them."""
    lost = [leak.id for leak in leaks if leak.kind == "lost"]
    for leak in leaks:
        holders = leak.held_by or lost  # where they are too many to list, they are among these
        if leak.kind == "indirect" and holders and all(id in found for id in holders):
            found.setdefault(leak.id, found[holders[0]])
