"""A process's own clock: how many allocations it had made by any time."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from typing import NamedTuple

import numpy as np

from forktail import bulk
from forktail.recording.heap.steps import Column, Lived
from forktail.recording.load.heap import Levels


class Pace(NamedTuple):
    """It is exact at each of `times`, which rise from the start of the process's life to its end.

    Its own mappings count too.
    """

    times: list[int]
    allocations: list[int]

    @classmethod
    def of(cls, lived: Lived) -> Pace:
        heap, life = lived
        total = bulk.total(heap.totals.allocations) + bulk.total(heap.mapping_totals.allocations)
        known, so_far = {life.start: 0}, 0
        for look in (each for each in heap.counted if isinstance(each, Levels)):
            if look.at > life.start:
                so_far = known[life.nearest(look.at)] = max(so_far, look.allocations)
        known[life.end] = max(so_far, total)
        return cls(list(known), list(known.values()))

    def at(self, when: Column) -> Column:
        """Between two readings it rises evenly."""
        times, counts = np.array(self.times, np.int64), np.array(self.allocations, np.int64)
        when = np.clip(when, times[0], times[-1])
        before = np.searchsorted(times, when, "right") - 1
        after = np.minimum(before + 1, len(times) - 1)
        part = (when - times[before]) / np.maximum(times[after] - times[before], 1)
        reached: Column = counts[before] + ((counts[after] - counts[before]) * part).astype("q")
        return reached

    def bounds(self, begin: int, end: int) -> tuple[int, int]:
        """The least and the most allocations that there can have been between two times."""

        def earlier(at: int) -> int:
            return self.allocations[n - 1] if (n := bisect_right(self.times, at)) else 0

        def later(at: int) -> int:
            place = min(bisect_left(self.times, at), len(self.times) - 1)
            return self.allocations[place] if at >= self.times[0] else 0

        return earlier(end) - later(begin), later(end) - earlier(begin)
