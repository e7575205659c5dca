"""The gate's result as a plain value, which outlives its recording."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from forktail.analysis.gate import Checked, RuleUse
from forktail.model.gaps import Gap
from forktail.model.heap import Leak, LeakKind

if TYPE_CHECKING:
    from forktail.analysis.suppressions import Rule


@dataclass(frozen=True, slots=True)
class LeakCheck:
    """Its fields are those of `Checked`, with objects for rows."""

    passed: bool
    kinds: tuple[LeakKind, ...]
    leaks: list[Leak]
    suppressed: list[Leak]
    unused_rules: list[Rule]
    unchecked: list[Gap]
    nothing_selected: bool
    sampled: bool
    used_rules: list[RuleUse]
    unread_rules: list[str]

    @classmethod
    def of(cls, checked: Checked) -> LeakCheck:
        fields = checked._asdict()
        leaks, suppressed = (fields.pop(name).objects() for name in ("rows", "suppressed_rows"))
        return cls(passed=checked.passed, leaks=leaks, suppressed=suppressed, **fields)

    @property
    def failing(self) -> list[Leak]:
        return [leak for leak in self.leaks if leak.kind in self.kinds]
