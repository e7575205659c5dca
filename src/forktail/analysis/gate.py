"""The leak gate: which leaks count, and whether everything that was asked for could be checked."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from forktail.analysis.suppressing import DEFAULT_RULES, Rules, Source, Suppressing, Suppressor
from forktail.errors import InputError
from forktail.model.gaps import Gap
from forktail.model.heap import GATE_KINDS, Leak, LeakKind
from forktail.recording import Recording
from forktail.recording.recording import Selectors

if TYPE_CHECKING:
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


@dataclass(frozen=True, slots=True)
class LeakCheck:
    kinds: tuple[LeakKind, ...]
    """Those that fail the gate."""
    leaks: list[Leak]
    """Of every kind that was looked at, less the suppressed."""
    suppressed: list[Leak]
    unused_rules: list[Rule]
    unchecked: list[Gap]
    nothing_selected: bool
    sampled: bool = False
    """A sample of the heap cannot show that nothing leaked."""
    used_rules: list[RuleUse] = field(default_factory=list)
    """Biggest first. They add up to `suppressed`."""
    unread_rules: list[str] = field(default_factory=list)
    """Why some of a program's own rules could not be applied."""

    def suppressed_bytes(self, source: Source) -> int:
        return sum(use.bytes for use in self.used_rules if use.source == source)

    @property
    def failing(self) -> list[Leak]:
        return [leak for leak in self.leaks if leak.kind in self.kinds]

    @property
    def passed(self) -> bool:
        return not (self.failing or self.unchecked or self.nothing_selected or self.sampled)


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


def _uses(leaks: list[Leak], suppressors: dict[tuple[str, str], Suppressor]) -> list[RuleUse]:
    groups: dict[Suppressor, list[Leak]] = {}
    for leak in leaks:
        groups.setdefault(suppressors[leak.process, leak.id], []).append(leak)
    uses = (
        RuleUse(*rule, sum(leak.bytes for leak in own), sum(leak.blocks for leak in own))
        for rule, own in groups.items()
    )
    return sorted(uses, key=lambda use: -use.bytes)


def check(
    recording: Recording,
    *,
    kinds: Iterable[LeakKind] = GATE_KINDS,
    rules: Rules = DEFAULT_RULES,
    process: Selectors = None,
    with_reachable: bool = False,
) -> LeakCheck:
    """Reachable blocks are many, and are listed only if they are asked for or could matter."""
    kinds = tuple(kinds)
    looked_at: list[LeakKind] = ["lost", "indirect", "possible", "unfreed", *kinds]
    if with_reachable:
        looked_at.append("reachable")
    leaks = recording.leaks(process, kinds=dict.fromkeys(looked_at))

    suppressing = Suppressing(recording, rules)
    suppressors = suppressing.judge(leaks)
    unused = [rule for rule in rules.given if rule not in suppressing.used]
    if unused and "reachable" not in looked_at:  # a rule for reachable blocks is still in use
        for leak in map(recording.as_recorded, recording.leaks(process, kinds=["reachable"])):
            if matching := suppressing.matching(unused, leak):
                unused = [rule for rule in unused if rule not in matching]
    suppressed = [leak for leak in leaks if (leak.process, leak.id) in suppressors]

    return LeakCheck(
        kinds=kinds,
        leaks=[leak for leak in leaks if (leak.process, leak.id) not in suppressors],
        suppressed=suppressed,
        used_rules=_uses(suppressed, suppressors),
        unread_rules=suppressing.problems,
        unused_rules=unused,
        unchecked=[gap for gap in recording.gaps(process) if gap.may_hide_leaks],
        nothing_selected=all(p.heap == "skipped" for p in recording.tree(process)),
        sampled=bool(recording.heap_sample_bytes),
    )
