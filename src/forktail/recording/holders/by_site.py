"""Finds the roots that hold a site's blocks, given its frames."""

from __future__ import annotations

from collections import Counter, defaultdict
from functools import cache

from forktail import bulk
from forktail.bulk import Column
from forktail.model.frames import Stack
from forktail.model.holders import Root
from forktail.recording.holders.shares import Shares
from forktail.recording.stacks.narrowing import Narrowing
from forktail.recording.stacks.table import StackTable


class BySite:
    """Only the stacks that end in a frame that is asked for are made into objects, and once."""

    def __init__(self, shares: Shares, table: StackTable, narrowing: Narrowing | None) -> None:
        self._shares, self._table = shares, table
        everything = bulk.counting(len(shares.stacks)), shares.stacks
        self._rows, self._stacks = narrowing(shares.stacks) if narrowing else everything
        self._by_leaf: dict[Stack, list[Column]] = defaultdict(list)
        for leaf, places in bulk.partitioned(table.innermost(self._stacks)).items():
            self._by_leaf[table.frame(leaf),].append(places)
        self._ending_in = cache(self._rows_by_stack)

    def _rows_by_stack(self, leaf: Stack) -> dict[Stack, list[int]]:
        places, found = bulk.joined(self._by_leaf[leaf]), defaultdict(list)
        traced = self._table.traced(bulk.take(self._stacks, places))
        for row, (stack, _) in zip(bulk.take(self._rows, places), traced, strict=True):
            found[stack].append(row)
        return found

    def bytes_by_root(self, stack: Stack) -> Counter[Root]:
        rows = self._ending_in(stack[:1]).get(stack, ())
        return Counter(self._shares.bytes_by_root(bulk.column(rows)))
