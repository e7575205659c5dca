"""One image's live bytes by site and over time, from the readings that the collector took."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise, repeat
from typing import NamedTuple, TypeVar

from forktail.model.growth import Shape, Trend
from forktail.model.processes import Process
from forktail.recording.heap.image import ImageHeap
from forktail.recording.heap.trend import Clock
from forktail.recording.load.clock import Span
from forktail.recording.load.contents import Contents
from forktail.recording.load.heap import Levels, Memory, Reading

_SAME_MOMENT_NS = 20_000_000
_MOST_MOMENTS = 96
_LEAST_MOVES, _MANY_MOVES = 3, 16
_BLOCKS_IN_FLIGHT = 4
_FINALIZING_NS = 10**9
_NEARLY_FULL = 0.97

Timed = TypeVar("Timed", bound=Reading | Memory)
Steps = list[tuple[int, int]]
"""The number of a moment, and the bytes from then on."""


class Life(NamedTuple):
    """The part of a process's time that is in the recording."""

    start: int
    end: int

    @classmethod
    def of(cls, process: Process, contents: Contents) -> Life:
        start, end = process.start_ns - contents.epoch_ns, contents.ended or contents.last_ns
        end = min(process.end_ns - contents.epoch_ns, end) if process.end_ns else end
        return cls(start := max(start, contents.began), max(start, end))

    def nearest(self, at: int) -> int:
        """The last readings are written after the end that they describe."""
        return min(max(at, self.start), self.end)


def readings_around(times: Sequence[int], life: Life, span: Span) -> tuple[int, int]:
    """Which of `times` stand for the two ends of a span. The first of them is the life's start."""

    def nearest(at: float) -> int:
        if at >= life.end:
            return len(times) - 1
        if at <= life.start:
            return 0
        later = min(bisect_left(times, at), len(times) - 1)
        time = times[later] if times[later] - at <= at - times[later - 1] else times[later - 1]
        return bisect_right(times, time) - 1

    return nearest(span[0]), nearest(span[1])


@dataclass(slots=True)
class Moment:
    at: int
    readings: list[Reading] = field(default_factory=list)
    """All since the moment before."""
    work: int = 0
    slack: int = 0


def moments_of(readings: Iterable[Reading]) -> list[Moment]:
    """One writing of totals is several events, and may follow a look at the levels."""
    moments: list[Moment] = []
    work = 0
    for reading in readings:
        look = reading if isinstance(reading, Levels) else None
        if look or not moments or reading.at - moments[-1].at > _SAME_MOMENT_NS:
            moments.append(Moment(reading.at))
        work = look.allocations if look else work
        last = moments[-1]
        last.readings.append(reading)
        last.at, last.work, last.slack = reading.at, work, look.slack if look else 0
    return moments


def levels_after(moments: Iterable[Moment]) -> dict[int, int]:
    """Of the sites that these moments tell of."""
    levels: dict[int, int] = {}
    for moment in moments:
        for reading in moment.readings:
            levels.update(zip(reading.site, reading.live_bytes, strict=True))
    return levels


def _before_finalizing(heap: ImageHeap) -> float:
    """Python frees its objects before it exits, which takes long enough for looks to see it."""
    if not (heap.samples and heap.has_allocator("PyObject_Malloc")):
        return math.inf
    first, last = heap.samples[0], heap.samples[-1]
    window = max((last.at - first.at) // 10, _FINALIZING_NS)
    late = [each for each in heap.samples if each.at >= last.at - window]
    full = _NEARLY_FULL * max(each.heap_bytes for each in late)
    at = max(each.at for each in late if each.heap_bytes >= full)
    return math.inf if at == last.at else at


def while_running(heap: ImageHeap, readings: list[Timed]) -> list[Timed]:
    """What a program frees on its way out says nothing of how it ran."""
    if not heap.end or heap.end.running:
        return readings
    looks = (reading.at for reading in reversed(heap.readings) if isinstance(reading, Levels))
    until = _before_finalizing(heap)
    last_look = next((at for at in looks if at <= until), 0)
    return [reading for reading in readings if reading.at <= last_look]


def _is_churn(row: tuple[int, ...], steps: Steps, moves: int, slack: int) -> bool:
    """Whether a site frees most of what it takes, and has gained no more than that explains.

    Of a thousand such sites, some climb by chance, the more so if few of their moves were written.
    """
    allocations, allocated_bytes, _, blocks, _, _ = row
    if allocations <= 2 * (blocks + min(moves, _LEAST_MOVES)):
        return False
    gain = abs(steps[-1][1] - steps[0][1])
    if any(new < old for (_, old), (_, new) in pairwise(steps)):
        return gain <= max(2 * slack, _BLOCKS_IN_FLIGHT * allocated_bytes / allocations)
    return moves < _MANY_MOVES and gain <= 2 * slack


class History:
    """At no more than about a hundred moments, however long the span."""

    def __init__(self, heap: ImageHeap, span: Span) -> None:
        self._heap = heap
        self._all = [m for m in moments_of(while_running(heap, heap.readings)) if m.at <= span[1]]
        self._first = sum(moment.at < span[0] for moment in self._all)
        self._chosen = self._thinned()
        self.times = [self._all[index].at for index in self._chosen]
        self.clock = Clock(self.times, [self._all[index].work for index in self._chosen])

    def _thinned(self) -> list[int]:
        chosen: list[int] = []
        if self._first < len(self._all):
            least = (self._all[-1].at - self._all[self._first].at) // _MOST_MOMENTS
            for index in reversed(range(self._first, len(self._all))):
                if not chosen or self._all[chosen[-1]].at - self._all[index].at > least:
                    chosen.append(index)
        return chosen[::-1]

    def _steps(self) -> dict[int, Steps]:
        """Of the sites that moved."""
        levels = levels_after(self._all[: self._chosen[0] + 1])
        steps: dict[int, Steps] = {}
        for number, (before, index) in enumerate(pairwise(self._chosen), 1):
            for site, level in levels_after(self._all[before + 1 : index + 1]).items():
                if level != (old := levels.get(site, 0)):
                    levels[site] = level
                    steps.setdefault(site, [(0, old)]).append((number, level))
        return steps

    def trends(self, least_block_bytes: int) -> Iterator[tuple[int, Trend, Steps]]:
        """Only if the clock is long enough."""
        readings = (each for moment in self._all[self._first :] for each in moment.readings)
        looks = (each for each in readings if isinstance(each, Levels))
        seen_moving = Counter(chain.from_iterable(look.site for look in looks))
        slack = max(self._all[index].slack for index in self._chosen[len(self._chosen) // 4 :])
        for site, steps in self._steps().items():
            row = self._heap.row(site)
            first, last = steps[0][1], steps[-1][1]
            moves = min(seen_moving[site], len(steps) - 1)
            if _is_churn(row, steps, moves, slack):
                trend = Trend("fluctuating", 0, first, last)
            elif moves < _LEAST_MOVES:
                shape: Shape = "step" if last > first else "fell" if last < first else "flat"
                trend = Trend(shape, 0, first, last)
            else:
                *_, blocks, size, _ = row
                block_bytes = max(size / (blocks or 1), least_block_bytes)
                trend = self.clock.trend(self._levels(steps), block_bytes)
            yield site, trend, steps

    def _levels(self, steps: Steps) -> Sequence[int]:
        stretches = pairwise([*steps, (len(self.times), 0)])
        return list(chain.from_iterable(repeat(old, b - a) for (a, old), (b, _) in stretches))
