"""Weighted stacks added up by function."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from forktail import bulk
from forktail.analysis.blame import blame_trimmed
from forktail.analysis.names import function_key
from forktail.bulk import Column
from forktail.model.frames import TRUNCATED, Frame
from forktail.recording.cpu.samples import HotspotRows
from forktail.recording.stacks.table import StackTable
from forktail.recording.stacks.tree import Keyed

if TYPE_CHECKING:
    from forktail.analysis.views import View


@dataclass(slots=True)
class Share:
    frame: Frame
    own: int = 0
    total: int = 0
    """With what it calls. A function that recurses counts once."""


class _Shares(dict[Hashable, Share]):
    def __init__(self, table: StackTable, owners: Column, weights: Column) -> None:
        self._table, self._weights = table, weights
        for number, weight in bulk.sums_by(owners, weights).items():
            self[self._key(table.frame(number))].own += weight

    def _key(self, frame: Frame) -> Hashable:
        self.setdefault(key := function_key(frame), Share(frame))
        return key

    def add_totals(self, stacks: Column, *, with_cuts: bool) -> None:
        def key(frame: Frame) -> Hashable:
            return self._key(frame) if with_cuts or frame is not TRUNCATED else None

        functions: Keyed[Hashable] = Keyed()
        totals = functions.weigh(self._table.keyed(functions, key)(stacks), self._weights)[1]
        for each, total in zip(functions.keys, totals, strict=False):
            self[each].total = total
        for share in self.values():
            share.total = max(share.total, share.own)

    def ranked(self) -> list[Share]:
        return sorted(self.values(), key=lambda share: (-share.own, -share.total))


def owners(view: View) -> Column:
    """For each row, the frame whose own share it is. That is never an allocation wrapper."""
    table, stacks = view.rows.stacks, view.shown
    return table.innermost(blame_trimmed(table, stacks)[0] if view.definition.of_heap else stacks)


def by_function(view: View) -> list[Share]:
    """The largest own share first."""
    shares = _Shares(view.rows.stacks, owners(view), view.rows.value)
    shares.add_totals(view.shown, with_cuts=True)
    return shares.ranked()


def flat(hotspots: HotspotRows, *, with_totals: bool = True) -> list[Share]:
    """The same of samples, with their whole stacks."""
    table = hotspots.stacks
    shares = _Shares(table, table.innermost(hotspots.stack), hotspots.cpu_ns)
    if with_totals:
        shares.add_totals(hotspots.stack, with_cuts=False)
    return shares.ranked()
