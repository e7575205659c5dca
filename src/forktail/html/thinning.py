"""Reads a trace once, pairs its spans, and keeps as many events as a page has room for."""

from __future__ import annotations

import heapq
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from forktail.ctf import Event

UNFINISHED = -1
_LONGEST_KEPT = 5000
_REPORT_EVERY = 1 << 14
_PAIRING_NS = 1_000_000


class Kept(NamedTuple):
    time_ns: int
    duration_ns: int | None
    """None unless it is a span."""
    event: Event
    """Of a span, its beginning if that was recorded."""


@dataclass(slots=True)
class Series:
    """Every `stride`th event of one name in one lane."""

    count: int = 0
    stride: int = 1
    kept: list[Kept] = field(default_factory=list)


class Thinned:
    """The busiest series are halved first, so a rare event is never lost among frequent ones."""

    def __init__(self, spans: Iterable[str], lane: Callable[[Event], Hashable], most: int) -> None:
        self.series: defaultdict[tuple[Hashable, str], Series] = defaultdict(Series)
        self.longest: defaultdict[str, list[tuple[int, int, Hashable, Kept]]] = defaultdict(list)
        """For each name, a heap of its longest spans, which thinning might have missed."""
        self.count = 0
        self.timed = False
        self.first_ns = self.last_ns = 0
        self._begins = {f"{name}_begin": name for name in spans}
        self._ends = {f"{name}_end": name for name in self._begins.values()}
        self._longest_each = max(_LONGEST_KEPT // max(len(self._ends), 1), 1)
        self._open: defaultdict[tuple[Hashable, str], list[Kept]] = defaultdict(list)
        self._lane = lane
        self._most = self._ceiling = most
        self._size = 0

    def read(self, events: Iterable[Event], report: Callable[[int], object]) -> None:
        """With no clock, an event's time is its place in the trace."""
        begins, ends, lane_of, all_series = self._begins, self._ends, self._lane, self.series
        time = count = 0
        for count, event in enumerate(events, 1):
            name, lane = event.name, lane_of(event)
            if event.time_ns is not None:
                time = event.time_ns
                if not self.timed:
                    self.timed, self.first_ns = True, time
            elif not self.timed:
                time = count - 1
            if name in begins:
                self._open[lane, begins[name]].append(Kept(time, UNFINISHED, event))
            elif name in ends and type(took := event.fields.get("duration_ns")) is int:
                self._end(lane, ends[name], Kept(time - took, took, event), count)
            else:
                series = all_series[lane, name]
                if not series.count % series.stride:
                    self._keep(series, Kept(time, None, event))
                series.count += 1
            if not count % _REPORT_EVERY:
                report(count)
        self.count, self.last_ns = count, time
        for key, unfinished in self._open.items():
            for span in unfinished:
                self._add(key, span)
        self._thin(self._most)

    def _end(self, lane: Hashable, name: str, span: Kept, order: int) -> None:
        """Coroutines end out of order, so a beginning is found by its time."""
        assert span.duration_ns is not None
        if begun := self._open[lane, name]:
            at = bisect_left(begun, span.time_ns, key=lambda each: each.time_ns)
            after = begun[at].time_ns - span.time_ns if at < len(begun) else _PAIRING_NS
            before = span.time_ns - begun[at - 1].time_ns if at else _PAIRING_NS
            if min(before, after) < _PAIRING_NS:
                begin = begun.pop(at - (before < after))
                span = Kept(begin.time_ns, span.duration_ns, begin.event)
        longest, took = self.longest[name], span.duration_ns or 0
        if len(longest) < self._longest_each:
            heapq.heappush(longest, (took, order, lane, span))
        elif took > longest[0][0]:
            heapq.heapreplace(longest, (took, order, lane, span))
        self._add((lane, name), span)

    def _add(self, key: tuple[Hashable, str], span: Kept) -> None:
        series = self.series[key]
        if not series.count % series.stride:
            self._keep(series, span)
        series.count += 1

    def _keep(self, series: Series, kept: Kept) -> None:
        series.kept.append(kept)
        self._size += 1
        if self._size > 2 * self._ceiling:
            self._thin(self._most)
            # Each series keeps one, so with very many of them there is no more to gain.
            self._ceiling = max(self._most, self._size)

    def _thin(self, most: int) -> None:
        busiest = [(-len(each.kept), id(each), each) for each in self.series.values()]
        heapq.heapify(busiest)
        while self._size > most and len((series := busiest[0][2]).kept) > 1:
            self._size -= len(series.kept) // 2
            series.kept, series.stride = series.kept[::2], series.stride * 2
            heapq.heapreplace(busiest, (-len(series.kept), id(series), series))
