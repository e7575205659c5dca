"""Which sites grow, how whole processes move, and what changed between two moments."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from itertools import accumulate
from operator import attrgetter, itemgetter
from typing import Any, Literal, NamedTuple, TypeVar, get_args

from forktail import bulk
from forktail.bulk import Column, column
from forktail.errors import InputError
from forktail.model.growth import (
    RISING,
    Change,
    Growth,
    ProcessChange,
    ProcessGrowth,
    RssPart,
    Shape,
    SharedGrowth,
    Trend,
)
from forktail.model.processes import Process, process_index
from forktail.model.usage import MemorySample
from forktail.recording.heap.history import (
    History,
    Life,
    Moment,
    levels_after,
    moments_of,
    readings_around,
    while_running,
)
from forktail.recording.heap.image import ImageHeap
from forktail.recording.heap.merging import MergedHeap
from forktail.recording.heap.sites import SiteRows, Sites
from forktail.recording.heap.totals import COUNTERS
from forktail.recording.heap.trend import Clock
from forktail.recording.heap.usage import is_split, private_bytes, sample_of, settled_samples
from forktail.recording.load.clock import Span
from forktail.recording.load.contents import Contents
from forktail.recording.load.heap import Memory

ChangeOrder = Literal["change", "end_bytes", "allocations", "allocated_bytes"]
Row = TypeVar("Row", bound=tuple[Any, ...])

_SHAPES: tuple[Shape, ...] = get_args(Shape)
_SERIES = attrgetter("heap_bytes"), attrgetter("mapped_bytes"), attrgetter("rss_bytes")
_PARTS: dict[RssPart, Callable[[Memory], int]] = {
    "private": private_bytes,
    "shared": attrgetter("shared_bytes"),
    "file": attrgetter("file_bytes"),
}
# With an allocator's headers and the agent's table, small blocks take thrice their size.
_RSS_PER_HEAP = 4
_NOTABLE_RSS_BYTES = 1 << 20
_NOT_RISING = 2
_LIVE_BYTES = COUNTERS.index("live_bytes")


def _first(rows: Iterable[Row], top: int | None) -> list[Row]:
    key = itemgetter(0)
    return sorted(rows, key=key) if top is None else heapq.nsmallest(top, rows, key=key)


def _gain(samples: list[Memory], size: Callable[[Memory], int]) -> int:
    """By how far the later half's highest is above the earlier's, since RSS follows the peaks."""
    middle = (samples[0].at + samples[-1].at) // 2
    return max(map(size, samples)) - max(size(s) for s in samples if s.at <= middle)


def _outgrows(rss: Trend | None, samples: list[Memory]) -> bool:
    """Huge pages make even a steady rise come in steps."""
    if not rss or rss.shape not in RISING:
        return False
    *recorded, resident = (_gain(samples, size) for size in _SERIES)
    return resident > max(_NOTABLE_RSS_BYTES, _RSS_PER_HEAP * sum(recorded))


def _rising_part(samples: list[Memory]) -> RssPart | None:
    known = list(filter(is_split, samples))
    return max(_PARTS, key=lambda part: _gain(known, _PARTS[part])) if known[1:] else None


class _Moved(NamedTuple):
    rank: tuple[int, int, float]
    process: Process
    site: int
    trend: Trend
    times: list[int]
    steps: list[tuple[int, int]]


def _summed(sites: Sequence[Growth]) -> Growth:
    """Under the name of the first. A process that has ended keeps its last level."""
    if not sites[1:]:
        return sites[0]
    moves: Counter[int] = Counter()
    for site in sites:
        before = 0
        for time_ns, level in site.timeline:
            moves[time_ns], before = moves[time_ns] + level - before, level
    times = sorted(moves)
    figures = (*COUNTERS, "bytes_per_second", "begin_bytes", "end_bytes")
    sums: dict[str, Any] = {name: sum(getattr(it, name) for it in sites) for name in figures}
    timeline = tuple(zip(times, accumulate(map(moves.__getitem__, times)), strict=True))
    return replace(sites[0], **sums, timeline=timeline)


class Course:
    """The memory of some processes over one span of time."""

    def __init__(
        self,
        heaps: Mapping[Process, ImageHeap],
        span: Span,
        contents: Contents,
        sites: Sites,
    ) -> None:
        self._whole_heaps = self._heaps = heaps
        if sites.origins.folding.is_on:
            self._heaps = {
                process: MergedHeap(heap, process_index(process.id), sites.origins)
                for process, heap in heaps.items()
            }
        self._span = span
        self._epoch = contents.epoch_ns
        self._lives = {process: Life.of(process, contents) for process in heaps}
        begin, end = max(span[0], contents.began), min(span[1], contents.last_ns)
        self._nearly_the_end_ns = self._epoch + int(end - (end - begin) / 10)
        self._least_block_bytes = contents.heap_sample_bytes or 1
        self._sites = sites

    def _site_rows(self, rows: Sequence[tuple[Any, ...]]) -> SiteRows:
        """Here and below, a row starts with its rank, process and site."""
        return self._sites.rows(
            [(process_index(it.id), site, *self._heaps[it].row(site)) for _, it, site, *_ in rows]
        )

    def _in_focus(self, rows: list[Row]) -> list[Row]:
        if not self._sites.narrowing:
            return rows
        process = column(process_index(row[1].id) for row in rows)
        return [rows[n] for n in self._sites.in_focus(process, column(row[2] for row in rows))]

    def _described(self, rows: Sequence[tuple[Any, ...]]) -> tuple[list[dict[str, Any]], Column]:
        """The fields that a Growth and a Change share, and the numbers of their stacks."""
        sites = self._site_rows(rows)
        described = [
            {field.name: getattr(it, field.name) for field in fields(it)}
            | {"mapping": self._heaps[process].is_mapping(site)}
            for it, (_, process, site, *_) in zip(sites.objects(), rows, strict=True)
        ]
        return described, sites.stack

    def _has_exit(self, process: Process) -> bool:
        """An exit is not judged, but what rose up to it ends where `heap` says that it does."""
        end = self._heaps[process].end
        return bool(end and not end.running and self._span[1] >= self._lives[process].end)

    def _moved(self) -> Iterator[_Moved]:
        for process, heap in self._heaps.items():
            # Merging sites is costly, so the time is checked first.
            history, life = History(self._whole_heaps[process], self._span), self._lives[process]
            if not history.clock.is_long_enough:
                continue
            if isinstance(heap, MergedHeap):
                history = History(heap, self._span)
            times = [life.nearest(at) + self._epoch for at in (*history.times, life.end)]
            has_exit = self._has_exit(process)
            # Most of a passing helper grows while it is at work, and is given back at its exit.
            is_gone = process.end_ns is not None and process.end_ns < self._nearly_the_end_ns
            for site, trend, steps in history.trends(self._least_block_bytes):
                if trend.shape in RISING:
                    rank = int(is_gone), _SHAPES.index(trend.shape), -trend.bytes_per_second
                elif trend.shape not in ("fell", "flat"):
                    rank = _NOT_RISING, 0, -max(level for _, level in steps)
                else:
                    continue
                if has_exit and (last := heap.row(site)[_LIVE_BYTES]) > trend.end_bytes:
                    trend, steps = replace(trend, end_bytes=last), [*steps, (len(times) - 1, last)]
                yield _Moved(rank, process, site, trend, times, steps)

    def _growth(self, rows: Sequence[_Moved]) -> tuple[list[Growth], Column]:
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

    def growth(self, top: int | None) -> tuple[list[Growth], Column]:
        return self._growth(_first(self._in_focus(list(self._moved())), top))

    def shared_growth(self, top: int) -> list[SharedGrowth]:
        rows = _first(self._in_focus(list(self._moved())), None)
        rising = sum(row.rank[0] != _NOT_RISING for row in rows)
        # Stacks are the costly part, and most sites of a busy process only go up and down.
        rows = rows[: rising + top * len(self._heaps)]
        sites = self._site_rows(rows)
        is_rising = column(number < rising for number in range(len(rows)))
        alike = bulk.partitioned(bulk.grouped(sites.stack, sites.allocator, is_rising).of_row)
        groups = [[rows[number] for number in numbers] for numbers in alike.values()]
        groups.sort(key=lambda it: (*it[0].rank[:2], sum(row.rank[2] for row in it)))
        found = (self._growth(group)[0] for group in groups[:top])
        return [
            SharedGrowth(_summed(each), tuple(dict.fromkeys(site.process for site in each)))
            for each in found
        ]

    def trends(self) -> list[ProcessGrowth]:
        return [self._trends(process, heap) for process, heap in self._whole_heaps.items()]

    def _trends(self, process: Process, heap: ImageHeap) -> ProcessGrowth:
        begin, end = self._span
        history = History(heap, self._span)
        whole = settled_samples(heap)
        samples = [s for s in while_running(heap, whole) if begin <= s.at <= end]
        clock = Clock([sample.at for sample in samples])

        def judged(size: Callable[[Memory], int]) -> Trend | None:
            if not clock.is_long_enough:
                return None
            trend = clock.trend(list(map(size, samples)), self._least_block_bytes)
            last = size(whole[-1]) if self._has_exit(process) else 0
            return replace(trend, end_bytes=max(trend.end_bytes, last))

        in_heap, mapped, rss = map(judged, _SERIES)
        read = *history.times, *(each.at for each in samples)
        times = [self._lives[process].nearest(at) + self._epoch for at in read]
        first, last = min(times, default=process.start_ns), max(times, default=process.start_ns)
        outgrows = _outgrows(rss, samples)
        is_judged = history.clock.is_long_enough
        found = in_heap, mapped, rss, outgrows, _rising_part(samples) if outgrows else None
        return ProcessGrowth(process.id, first, last, is_judged, *found)

    def _ends(self, process: Process) -> list[tuple[Moment, dict[int, int]]]:
        """The moments nearest to the span's two ends, each with the bytes of every site."""
        life = self._lives[process]
        moments = [Moment(life.start), *moments_of(self._heaps[process].readings)]
        for moment in moments:
            moment.at = life.nearest(moment.at)
        first, last = readings_around([moment.at for moment in moments], life, self._span)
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
                if amount or (new and self._sites.narrowing):
                    rows.append((-amount, process, site, old, new))
        if self._sites.narrowing:
            return self._merged_changes(self._in_focus(rows), by, top)
        return self._changes(_first(rows, top))

    def _changes(self, rows: Sequence[tuple[Any, ...]]) -> list[Change]:
        return [
            Change(**site, begin_bytes=old, end_bytes=new)
            for site, (*_, old, new) in zip(self._described(rows)[0], rows, strict=True)
        ]

    def _merged_changes(
        self, rows: Sequence[tuple[Any, ...]], by: ChangeOrder, top: int | None
    ) -> list[Change]:
        """Sites that differed only in what was left out of their stacks are one."""
        sites = self._site_rows(rows)
        groups = bulk.grouped(sites.process, sites.stack, sites.allocator)
        sums = {name: groups.sums(getattr(sites, name)) for name in COUNTERS}
        for name, place in (("begin_bytes", 3), ("end_bytes", 4)):
            sums[name] = groups.sums(column(row[place] for row in rows))
        moves = zip(sums["begin_bytes"], sums["end_bytes"], strict=True)
        amounts = column(abs(new - old) for old, new in moves) if by == "change" else sums[by]
        order = [number for number in bulk.ranked(amounts, top=top) if amounts[number]]
        firsts = self._changes([rows[groups.first_rows[number]] for number in order])
        figures: list[dict[str, Any]] = [{k: it[n] for k, it in sums.items()} for n in order]
        return [replace(first, **each) for first, each in zip(firsts, figures, strict=True)]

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
        return sample_of(nearest, moment.at + self._epoch, in_heap)
