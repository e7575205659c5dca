"""The leak gate: which leaks count, and whether everything that was asked for could be checked."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from forktail.errors import InputError
from forktail.model.gaps import Gap
from forktail.model.heap import GATE_KINDS, Leak, LeakKind
from forktail.recording import Recording
from forktail.recording.recording import Selectors

if TYPE_CHECKING:
    from forktail.analysis.suppressions import Rule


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

    @property
    def failing(self) -> list[Leak]:
        return [leak for leak in self.leaks if leak.kind in self.kinds]

    @property
    def passed(self) -> bool:
        return not (self.failing or self.unchecked or self.nothing_selected or self.sampled)


def load_rules(paths: Sequence[str | os.PathLike[str]]) -> list[Rule]:
    if not paths:
        return []
    from forktail.analysis.suppressions import load

    return load(paths)


def require_whole_heap(recording: Recording) -> None:
    if recording.heap_sample_bytes:
        raise InputError(
            f"{recording.path} has only a sample of the heap, which cannot be checked for leaks; "
            "record again without --heap-sample"
        )


def check(
    recording: Recording,
    *,
    kinds: Iterable[LeakKind] = GATE_KINDS,
    rules: Sequence[Rule] = (),
    process: Selectors = None,
    with_reachable: bool = False,
) -> LeakCheck:
    """Reachable blocks are many, and are listed only if they are asked for or could matter."""
    kinds = tuple(kinds)
    looked_at: list[LeakKind] = ["lost", "indirect", "possible", "unfreed", *kinds]
    if with_reachable:
        looked_at.append("reachable")
    leaks = recording.leaks(process, kinds=dict.fromkeys(looked_at))

    used: set[Rule] = set()
    matched: set[tuple[str, str]] = set()
    for leak in leaks if rules else ():
        recorded = recording.as_recorded(leak)
        if matching := [rule for rule in rules if rule.matches(recorded)]:
            used.update(matching)
            matched.add((leak.process, leak.id))
    unused = [rule for rule in rules if rule not in used]
    if unused and "reachable" not in looked_at:  # a rule for reachable blocks is still in use
        reachable = list(map(recording.as_recorded, recording.leaks(process, kinds=["reachable"])))
        unused = [rule for rule in unused if not any(map(rule.matches, reachable))]

    def is_suppressed(leak: Leak) -> bool:
        """As with LeakSanitizer, what hangs only off suppressed blocks goes with them."""
        holders = [(leak.process, holder) in matched for holder in leak.held_by]
        return (leak.process, leak.id) in matched or (bool(holders) and all(holders))

    return LeakCheck(
        kinds=kinds,
        leaks=[leak for leak in leaks if not is_suppressed(leak)],
        suppressed=list(filter(is_suppressed, leaks)),
        unused_rules=unused,
        unchecked=[gap for gap in recording.gaps(process) if gap.may_hide_leaks],
        nothing_selected=all(p.heap == "skipped" for p in recording.tree(process)),
        sampled=bool(recording.heap_sample_bytes),
    )
