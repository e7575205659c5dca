"""The figures of sites over time, and within a period. `html/assets/heap.js` gives the same."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from forktail import bulk
from forktail.model.processes import process_id
from forktail.model.usage import Period
from forktail.recording.heap.history import readings_around
from forktail.recording.heap.pace import Pace
from forktail.recording.heap.sites import SiteTotals
from forktail.recording.heap.steps import Column, Lived, Moments, Steps, level_steps, sums
from forktail.recording.heap.stretches import Stretches, stretches_of
from forktail.recording.load.clock import Span


class _Ends(NamedTuple):
    """Of one process in a period. A moment's sites are those of all the moments before it."""

    after_last: int
    after_peak: int | None
    """None if its own peak is in the period."""
    last_at: int
    slack: int
    is_at_end: bool


class Timeline:
    """`heaps` are by the index of their process, and hold all of `sites`.

    Times are on the recording's clock.
    """

    def __init__(self, heaps: Mapping[int, Lived], sites: SiteTotals, epoch_ns: int) -> None:
        self._heaps = dict(sorted(heaps.items()))
        self.sites = sites
        self.epoch_ns = epoch_ns

    @cached_property
    def paces(self) -> dict[int, Pace]:
        return {index: Pace.of(each) for index, each in self._heaps.items()}

    @cached_property
    def stretches(self) -> Stretches:
        return stretches_of(self._heaps, self.paces, self.sites)

    @cached_property
    def levels(self) -> tuple[Moments, Steps]:
        return level_steps(self._heaps, self.sites)

    @cached_property
    def peak_times(self) -> dict[int, int]:
        """By process, the first sample that knew of its peak."""
        return {
            n: life.nearest(heap.peak_at or life.end) for n, (heap, life) in self._heaps.items()
        }

    def _ends(self, process: int, span: Span) -> _Ends:
        moments, life = self.levels[0], self._heaps[process].life
        base, stop = map(int, np.searchsorted(moments.process, [process, process + 1]))
        times = [life.start, *moments.at[base:stop].tolist()]
        heap, slack = (
            [0, *moments.heap[base:stop].tolist()],
            [0, *moments.slack[base:stop].tolist()],
        )
        first, last = readings_around(times, life, span)
        highest = max(range(first, last + 1), key=heap.__getitem__)
        after_peak = None if span[0] <= self.peak_times[process] <= span[1] else base + highest
        off_by = max(slack[last], 0 if after_peak is None else slack[highest])
        return _Ends(base + last, after_peak, times[last], off_by, span[1] >= life.end)

    def _held(self, ends: Mapping[int, _Ends]) -> dict[str, Column]:
        (moments, steps), count = self.levels, len(self.sites)
        process, room = bulk.viewed(self.sites.process), max(ends, default=0) + 1
        table = np.zeros((room, 4), np.int64)
        for index, it in ends.items():
            table[index] = it.after_last, it.after_peak or 0, it.after_peak is None, it.is_at_end
        after_last, after_peak, owns_peak, is_at_end = table.T

        def before(limits: Column) -> Column:
            is_in = steps.moment < limits[moments.process[steps.moment]]
            return sums(steps.site, steps.move * is_in, count)

        def whole(name: str) -> Column:
            return bulk.viewed(getattr(self.sites, name))

        live = before(after_last)
        blocks = np.ceil(
            live * (whole("allocations") / np.maximum(whole("allocated_bytes"), 1)) - 1e-6
        )
        return {
            "live_bytes": live,
            "live_blocks": np.where(
                is_at_end[process], whole("live_blocks"), blocks.astype(np.int64)
            ),
            "peak_bytes": np.where(owns_peak[process], whole("peak_bytes"), before(after_peak)),
        }

    def _counted(self, begin: int, end: int) -> dict[str, Column]:
        it, table = self.stretches, np.zeros((max(self._heaps, default=0) + 1, 2), np.int64)
        for index, pace in self.paces.items():
            table[index] = pace.at(np.array([begin, end]))
        before, after = map(
            it.until, (begin, end), table[bulk.viewed(self.sites.process)[it.site]].T
        )
        return {name: sums(it.site, after[name] - before[name], len(self.sites)) for name in after}

    def _period(
        self, index: int, edges: tuple[int, int], ends: _Ends, figures: Mapping[str, int]
    ) -> Period:
        """Each site's stretches bound its counts, and the process's pace bounds their sum."""
        life, pace, calls = self._heaps[index].life, self.paces[index], figures["allocations"]
        least, most = pace.bounds(*edges)
        elsewhere = pace.allocations[-1] - figures["all_allocations"]
        least = max(least - elsewhere, figures["least_allocations"])
        most = min(most, figures["most_allocations"])
        return Period(
            process=process_id(index),
            begin_ns=life.nearest(edges[0]) + self.epoch_ns,
            end_ns=life.nearest(edges[1]) + self.epoch_ns,
            allocations=calls,
            allocated_bytes=figures["allocated_bytes"],
            temporary=figures["temporary"],
            allocations_bounds=(min(least, calls), max(most, calls)),
            allocated_bytes_bounds=(
                figures["least_allocated_bytes"],
                figures["most_allocated_bytes" if most or calls else "allocated_bytes"],
            ),
            peak_bytes=figures["peak_bytes"],
            has_own_peak=ends.after_peak is None,
            live_bytes=figures["live_bytes"],
            read_ns=ends.last_at + self.epoch_ns,
            slack_bytes=ends.slack,
        )

    def within(self, span: Span) -> tuple[SiteTotals, list[Period]]:
        """The sites that did or held anything in it, and the sums for each process."""
        it, lives = self.stretches, [life for _, life in self._heaps.values()]
        begin = int(max(span[0], min((life.start - 1 for life in lives), default=0)))
        end = int(min(span[1], max((life.end for life in lives), default=0)))
        ends = {process: self._ends(process, span) for process in self._heaps}
        columns = self._held(ends) | self._counted(begin, end)

        process, room = bulk.viewed(self.sites.process), max(ends, default=0) + 1
        totals = {name: sums(process, values, room) for name, values in columns.items()}
        totals["all_allocations"] = sums(process, bulk.viewed(self.sites.allocations), room)
        inside, touched = (it.begin >= begin) & (it.end <= end), (it.begin < end) & (it.end > begin)
        for name in ("allocations", "allocated_bytes"):
            totals[f"least_{name}"] = sums(process[it.site], it.counts[name] * inside, room)
            totals[f"most_{name}"] = sums(process[it.site], it.counts[name] * touched, room)
        periods = [
            self._period(n, (begin, end), ends[n], {k: int(each[n]) for k, each in totals.items()})
            for n in ends
        ]
        figures = {name: bulk.kept(values) for name, values in columns.items()}
        sites = replace(self.sites, **figures)  # type: ignore[arg-type]
        return sites.where(bulk.nonzero(*sites.counters)), periods
