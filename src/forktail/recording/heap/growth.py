"""Which sites grow, how whole processes move, and what changed between two moments."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from operator import attrgetter, itemgetter
from typing import Any, Literal, TypeVar, get_args

from forktail.bulk import Column
from forktail.errors import InputError
from forktail.model.growth import RISING, Change, Growth, ProcessChange, ProcessGrowth, Shape, Trend
from forktail.model.processes import Process, process_index
from forktail.model.usage import MemorySample
from forktail.recording.heap.history import History, Moment, levels_after, moments_of, while_running
from forktail.recording.heap.image import ImageHeap
from forktail.recording.heap.sites import Sites
from forktail.recording.heap.totals import COUNTERS
from forktail.recording.heap.trend import Clock
from forktail.recording.load.clock import Span
from forktail.recording.load.contents import Contents
from forktail.recording.load.heap import Memory

ChangeOrder = Literal["change", "end_bytes", "allocations", "allocated_bytes"]
Row = TypeVar("Row", bound=tuple[Any, ...])

_SHAPES: tuple[Shape, ...] = get_args(Shape)
_SERIES = attrgetter("heap_bytes"), attrgetter("mapped_bytes"), attrgetter("rss_bytes")
# With an allocator's headers and the agent's table, small blocks take thrice their size.
_RSS_PER_HEAP = 4
_NOTABLE_RSS_BYTES = 1 << 20


def _first(rows: Iterable[Row], top: int | None) -> list[Row]:
    key = itemgetter(0)
    return sorted(rows, key=key) if top is None else heapq.nsmallest(top, rows, key=key)


def _outgrows(rss: Trend | None, samples: list[Memory]) -> bool:
    """By how far the later half's highest is above the earlier's, since RSS follows the peaks."""
    if not rss or rss.shape not in ("growing", "slowing"):
        return False
    middle = (samples[0].at + samples[-1].at) // 2
    *recorded, resident = (
        max(size(s) for s in samples) - max(size(s) for s in samples if s.at <= middle)
        for size in _SERIES
    )
    return bool(resident > max(_NOTABLE_RSS_BYTES, _RSS_PER_HEAP * sum(recorded)))


class Course:
    """The memory of some processes over one span of time."""

    def __init__(
        self,
        heaps: Mapping[Process, ImageHeap],
        span: Span,
        contents: Contents,
        sites: Sites,
    ) -> None:
        self._heaps = heaps
        self._span = span
        self._epoch = contents.epoch_ns
        begin, end = max(span[0], contents.began), min(span[1], contents.last_ns)
        self._nearly_the_end_ns = self._epoch + int(end - (end - begin) / 10)
        self._least_block_bytes = contents.heap_sample_bytes or 1
        self._sites = sites

    def _described(self, rows: Sequence[tuple[Any, ...]]) -> tuple[list[dict[str, Any]], Column]:
        """The fields that a Growth and a Change share, and the numbers of their stacks.

        A row has its rank, process and site.
        """
        keys = [(row[1], row[2], self._heaps[row[1]]) for row in rows]
        sites = self._sites.rows(
            [(process_index(process.id), site, *heap.row(site)) for process, site, heap in keys]
        )
        described = [
            {field.name: getattr(it, field.name) for field in fields(it)}
            | {"mapping": heap.is_mapping(site)}
            for it, (_, site, heap) in zip(sites.objects(), keys, strict=True)
        ]
        return described, sites.stack

    def growth(self, top: int | None) -> tuple[list[Growth], Column]:
        rows = []
        for process, heap in self._heaps.items():
            history = History(heap, self._span)
            if not history.clock.is_long_enough:
                continue
            times = [at + self._epoch for at in history.times]
            # Most of a passing helper grows while it is at work, and is given back at its exit.
            is_gone = process.end_ns is not None and process.end_ns < self._nearly_the_end_ns
            for site, trend, steps in history.trends(self._least_block_bytes):
                if trend.shape in RISING:
                    rank = int(is_gone), _SHAPES.index(trend.shape), -trend.bytes_per_second
                elif trend.shape not in ("fell", "flat"):
                    rank = 2, 0, -max(level for _, level in steps)
                else:
                    continue
                rows.append((rank, process, site, trend, times, steps))
        rows = _first(rows, top)
        described, stacks = self._described(rows)
        return [
            Growth(
                **site,
                shape=trend.shape,
                bytes_per_second=trend.bytes_per_second,
                begin_bytes=trend.begin_bytes,
                end_bytes=trend.end_bytes,
                timeline=tuple((times[number], level) for number, level in steps),
            )
            for site, (*_, trend, times, steps) in zip(described, rows, strict=True)
        ], stacks

    def trends(self) -> list[ProcessGrowth]:
        return [self._trends(process, heap) for process, heap in self._heaps.items()]

    def _trends(self, process: Process, heap: ImageHeap) -> ProcessGrowth:
        begin, end = self._span
        history = History(heap, self._span)
        samples = [s for s in while_running(heap, heap.samples) if begin <= s.at <= end]
        clock = Clock([sample.at for sample in samples])
        in_heap, mapped, rss = (
            clock.trend([size(sample) for sample in samples], self._least_block_bytes)
            if clock.is_long_enough
            else None
            for size in _SERIES
        )
        times = [at + self._epoch for at in (*history.times, *(each.at for each in samples))]
        first, last = min(times, default=process.start_ns), max(times, default=process.start_ns)
        outgrows = _outgrows(rss, samples)
        is_judged = history.clock.is_long_enough
        return ProcessGrowth(process.id, first, last, is_judged, in_heap, mapped, rss, outgrows)

    def _ends(self, process: Process) -> list[tuple[Moment, dict[int, int]]]:
        """The moments nearest to the span's two ends, each with the bytes of every site."""
        moments = [
            Moment(process.start_ns - self._epoch),
            *moments_of(self._heaps[process].readings),
        ]
        first, last = (
            min(range(len(moments)), key=lambda index: abs(moments[index].at - at))
            for at in (min(max(each, moments[0].at), moments[-1].at) for each in self._span)
        )
        before = levels_after(moments[: first + 1])
        after = before | levels_after(moments[first + 1 : last + 1])
        return [(moments[first], before), (moments[last], after)]

    def changes(self, by: ChangeOrder, top: int | None) -> list[Change]:
        if by not in get_args(ChangeOrder):
            raise InputError(f"{by!r} is no order; choose from {', '.join(get_args(ChangeOrder))}")
        rows = []
        for process, heap in self._heaps.items():
            (_, before), (_, after) = self._ends(process)
            for site, new in after.items():
                old = before.get(site, 0)
                if by in COUNTERS:
                    amount = heap.row(site)[COUNTERS.index(by)]
                else:
                    amount = abs(new - old) if by == "change" else new
                if amount:
                    rows.append((-amount, process, site, old, new))
        rows = _first(rows, top)
        return [
            Change(**site, begin_bytes=old, end_bytes=new)
            for site, (*_, old, new) in zip(self._described(rows)[0], rows, strict=True)
        ]

    def comparisons(self) -> list[ProcessChange]:
        found = []
        for process, heap in self._heaps.items():
            ends = self._ends(process)
            begin, end = (self._sample(heap, *each) for each in ends)
            found.append(ProcessChange(process.id, begin, end, sum(each[0].slack for each in ends)))
        return found

    def _sample(self, heap: ImageHeap, moment: Moment, levels: dict[int, int]) -> MemorySample:
        in_heap = sum(level for site, level in levels.items() if not heap.is_mapping(site))
        if not moment.readings or not heap.samples:
            return MemorySample(moment.at + self._epoch, in_heap, 0, None)
        nearest = min(heap.samples, key=lambda sample: abs(sample.at - moment.at))
        return MemorySample(
            moment.at + self._epoch, in_heap, nearest.mapped_bytes, nearest.rss_bytes or None
        )
