"""The leak gate: which leaks count, and whether everything that was asked for could be checked."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from forktail import bulk
from forktail.analysis.suppressing import DEFAULT_RULES, Rules, Source, Suppressing, Suppressor
from forktail.errors import InputError
from forktail.model.gaps import Gap
from forktail.model.heap import GATE_KINDS, LeakKind
from forktail.recording import Recording, Selectors
from forktail.recording.heap.leaks import LeakRows

if TYPE_CHECKING:
    from forktail.analysis.error_gate import CheckedErrors
    from forktail.analysis.suppressions import Rule


@dataclass(frozen=True, slots=True)
class RuleUse:
    """What one rule suppressed, with the blocks that hang off that."""

    name: str
    source: Source
    file: str | None
    line: int | None
    bytes: int
    blocks: int


class Checked(NamedTuple):
    """What reports read. Callers get it as a `LeakCheck`."""

    kinds: tuple[LeakKind, ...]
    """Those that fail the gate."""
    rows: LeakRows
    """Of every kind that was looked at, less the suppressed."""
    suppressed_rows: LeakRows
    unused_rules: list[Rule]
    unchecked: list[Gap]
    nothing_selected: bool
    sampled: bool
    """A sample of the heap cannot show that nothing leaked."""
    used_rules: list[RuleUse]
    """Biggest first. They add up to the suppressed rows."""
    unread_rules: list[str]
    """Why some of a program's own rules could not be applied."""

    def suppressed_bytes(self, source: Source) -> int:
        return sum(use.bytes for use in self.used_rules if use.source == source)

    @property
    def failing_rows(self) -> LeakRows:
        return self.rows.of_kinds(self.kinds)

    @property
    def crashed(self) -> list[Gap]:
        """Those of `unchecked` that are no gaps of the recording: it has their verdicts."""
        return [gap for gap in self.unchecked if gap.code == "crashed"]

    @property
    def passed(self) -> bool:
        return not (self.failing_rows or self.unchecked or self.nothing_selected or self.sampled)


def load_rules(paths: Sequence[str | os.PathLike[str]], defaults: bool = True) -> Rules:
    if not paths:
        return Rules((), defaults)
    from forktail.analysis.suppressions import load

    return Rules(load(paths), defaults)


def require_whole_heap(recording: Recording) -> None:
    if recording.heap_sample_bytes:
        raise InputError(
            f"{recording.path} has only a sample of the heap, which cannot be checked for leaks; "
            "record again without --heap-sample"
        )


def notable_errors(
    recording: Recording,
    rules: Rules = DEFAULT_RULES,
    process: Selectors = None,
    *,
    always: bool = False,
) -> CheckedErrors | None:
    """None, and nothing is loaded, if there is nothing to say of errors."""
    has_rules = len(rules.for_leaks) < len(rules.given)
    if not (always or has_rules or recording.error_rows(process) or recording.guarding(process)):
        return None
    from forktail.analysis.error_gate import check_errors

    it = check_errors(recording, rules.given, process)
    return it if always or it.rows or it.suppressed or it.unused_rules or it.guarding else None


def _unchecked(recording: Recording, rules: Rules, process: Selectors) -> list[Gap]:
    gaps = [gap for gap in recording.gaps(process) if gap.may_hide_leaks]
    if not any(row.ended for row in recording.error_rows(process)):
        return gaps
    from forktail.analysis.error_gate import unfinished

    told = {gap.process for gap in gaps}
    return gaps + [
        it for it in unfinished(recording, rules.given, process) if it.process not in told
    ]


def _uses(leaks: LeakRows, suppressors: dict[int, Suppressor]) -> list[RuleUse]:
    totals: dict[Suppressor, tuple[int, int]] = {}
    for row, rule in sorted(suppressors.items()):
        size, blocks = totals.get(rule, (0, 0))
        totals[rule] = size + leaks.bytes[row], blocks + leaks.blocks[row]
    return sorted((RuleUse(*rule, *it) for rule, it in totals.items()), key=lambda use: -use.bytes)


def check(
    recording: Recording,
    *,
    kinds: Iterable[LeakKind] = GATE_KINDS,
    rules: Rules = DEFAULT_RULES,
    process: Selectors = None,
    with_reachable: bool = False,
) -> Checked:
    """Reachable blocks are many, and are listed only if they are asked for or could matter."""
    kinds = tuple(kinds)
    looked_at: list[LeakKind] = ["lost", "indirect", "possible", "unfreed", *kinds]
    if with_reachable:
        looked_at.append("reachable")
    leaks = recording.whole_leak_rows(process, kinds=looked_at)

    suppressing = Suppressing(recording, rules)
    suppressors = suppressing.judge(leaks)
    unused = [rule for rule in rules.for_leaks if rule not in suppressing.used]
    if unused and "reachable" not in looked_at:  # a rule for reachable blocks is still in use
        reachable = recording.whole_leak_rows(process, kinds=["reachable"])
        matching = suppressing.matching(unused, reachable)
        used = {rule for rules in matching.values() for rule in rules}
        unused = [rule for rule in unused if rule not in used]
    suppressed = bulk.column(sorted(suppressors))

    return Checked(
        kinds=kinds,
        rows=leaks.without(suppressed).shown(),
        suppressed_rows=leaks.where(suppressed).shown(),
        used_rules=_uses(leaks, suppressors),
        unread_rules=suppressing.problems,
        unused_rules=unused,
        unchecked=_unchecked(recording, rules, process),
        nothing_selected=all(p.heap == "skipped" for p in recording.tree(process)),
        sampled=bool(recording.heap_sample_bytes),
    )
