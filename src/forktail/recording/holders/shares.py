"""Each root's share of the heap at one scan."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from forktail import bulk
from forktail.bulk import ABSENT, Column, column
from forktail.model.holders import Root
from forktail.recording.heap.holdings import Holdings
from forktail.recording.heap.origins import Origins
from forktail.recording.holders.roots import Roots
from forktail.recording.stacks.names import Names

StackKey = Callable[[Column], Column]


@dataclass
class Share:
    number: int
    nearest: Root
    bytes: int = 0
    blocks: int = 0
    others: Counter[Root] = field(default_factory=Counter)
    """If it is shared, the bytes that each is known to lead to."""


class SiteShare(NamedTuple):
    bytes: int
    blocks: int
    row: int
    """The one that is nearest to the root."""


class Shares:
    def __init__(self, process: int, holdings: Holdings, names: Names, origins: Origins) -> None:
        self.at = holdings.at
        self._process, self._holdings, self._origins = process, holdings, origins
        self._bytes, self._blocks = holdings.column("bytes"), holdings.column("blocks")
        self.by_root: dict[Root, Share] = {}

        roots = Roots(
            holdings.roots(), names, lambda site: origins.table.trace(self._of([site])[0]).stack
        )
        ends = [holdings.column(name) for name in ("nearest", "low", "high")]
        groups, numbers = bulk.grouped(*ends), []
        sums = groups.sums(self._bytes), groups.sums(self._blocks)
        for nearest, low, high, size, blocks in zip(*map(groups.firsts, ends), *sums, strict=True):
            root, is_alone = roots.named(nearest), roots.are_one(low, high)
            key = root if is_alone else replace(root, kind="shared")
            share = self.by_root.setdefault(key, Share(len(self.by_root), root))
            share.bytes, share.blocks = share.bytes + size, share.blocks + blocks
            if not is_alone:
                share.others.update(dict.fromkeys({roots.named(low), roots.named(high)}, size))
            numbers.append(share.number)
        self._number_of_row = bulk.take(column(numbers), groups.of_row)
        self._roots = list(self.by_root)

    def _of(self, sites: list[int] | Column) -> Column:
        whole = self._origins.of(bulk.repeated(self._process, len(sites)), column(sites))[0]
        return self._origins.folding.shown(whole)

    @cached_property
    def stacks(self) -> Column:
        """By row."""
        return self._of(self._holdings.column("site"))

    @cached_property
    def _rows(self) -> dict[int, Column]:
        return bulk.partitioned(self._number_of_row)

    @cached_property
    def _via(self) -> Column:
        return self._holdings.column("via")

    def sites(self, root: Root, key: StackKey | None = None) -> dict[int, SiteShare]:
        """By stack, or by what `key` makes of the stacks."""
        if root not in self.by_root:
            return {}
        rows = self._rows[self.by_root[root].number]
        stacks = bulk.take(self.stacks, rows)
        groups = bulk.grouped(stacks := key(stacks) if key else stacks)
        sums = (groups.sums(bulk.take(each, rows)) for each in (self._bytes, self._blocks))
        found = map(SiteShare, *sums, groups.firsts(rows))
        return dict(zip(groups.firsts(stacks), found, strict=True))

    def before(self, row: int) -> int:
        """The nearest row above it that has another stack, or ABSENT."""
        stack = self.stacks[row]
        while 0 < (via := self._via[row]) <= row:  # a later row would be damage, and may loop
            if self.stacks[row := via - 1] != stack:
                return row
        return ABSENT

    def path(self, row: int) -> list[int]:
        """The stacks above it, from the root down. A chain that comes back to one is cut short."""
        path = [self.stacks[row]]
        places = {path[0]: 0}
        while (row := self.before(row)) != ABSENT:
            place = places.setdefault(self.stacks[row], len(path))
            for dropped in path[place + 1 :]:
                del places[dropped]
            path[place:] = [self.stacks[row]]
        return path[:0:-1]

    def bytes_by_root(self, rows: Column) -> dict[Root, int]:
        sums = bulk.sums_by(bulk.take(self._number_of_row, rows), bulk.take(self._bytes, rows))
        return {self._roots[number]: size for number, size in sums.items()}
