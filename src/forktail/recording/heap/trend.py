"""Tells a rise that goes on from a cache that fills, a step, a sawtooth and noise.

A rise counts only if it is several times the most that the same series has been seen to give back,
or stands far out of its scatter, and its pace is a median. The first quarter is left out of
both, since everything rises while a program warms up, and after an attach.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, combinations, pairwise
from math import sqrt
from operator import sub
from statistics import fmean, median, pstdev

from forktail.model.growth import Shape, Trend

LEAST_SECONDS = 2.0
_LEAST_READINGS = 8
_WARM_UP = 1 / 4
_LEAST_RISES = 4
_LEAST_RISES_AMID_FALLS = 8
_RISE_PER_FALL = 6
_RISE_PER_BEND = 7
_RISE_PER_ERROR = 6
_LEAST_FRESHNESS = 0.5
_WINDOWS = 8
_LONGEST_WAIT = 2.2  # times the one before: an array that doubles waits twice as long each time
_POINTS_FOR_PACE = 48
_IDLE_SHARE = 0.1


class _Curve:
    """Readings on a clock that runs from 0 to 1."""

    def __init__(self, times: Sequence[float], levels: Sequence[int]) -> None:
        self.times, self.levels = times, levels

    def since(self, time: float) -> _Curve:
        first = bisect_left(self.times, time)
        return _Curve(self.times[first:], self.levels[first:])

    def at(self, time: float) -> float:
        after = bisect_left(self.times, time)
        if after in (0, len(self.times)):
            return self.levels[min(after, len(self.times) - 1)]
        (begin, end), (old, new) = (x[after - 1 : after + 1] for x in (self.times, self.levels))
        return old + (new - old) * (time - begin) / (end - begin)

    def pace(self, begin: float, end: float) -> float:
        begin, end = max(begin, self.times[0]), min(end, self.times[-1])
        return (self.at(end) - self.at(begin)) / (end - begin) if end > begin else 0

    @property
    def rise(self) -> int:
        return self.levels[-1] - self.levels[0]

    @property
    def deepest_fall(self) -> int:
        return int(max(map(sub, accumulate(self.levels, max), self.levels)))

    def records(self) -> list[tuple[float, int]]:
        """When it rose above all that came before, and by how much."""
        steps = zip(self.times[1:], pairwise(accumulate(self.levels, max)), strict=True)
        return [(time, new - old) for time, (old, new) in steps if new > old]

    def rises_clearly(self, noise: float | None = None) -> bool:
        """A level that wanders, as a full cache's does, often climbs for a few readings."""
        noise = self.deepest_fall if noise is None else noise
        least = _LEAST_RISES_AMID_FALLS if noise else _LEAST_RISES
        return self.rise > _RISE_PER_FALL * noise and len(self.records()) >= least

    def floors(self) -> _Curve:
        """The lowest reading of each window: what is held when little is in flight."""
        lowest: dict[int, tuple[int, float]] = {}
        for time, level in zip(self.times, self.levels, strict=True):
            window = min(int((time - _WARM_UP) / (1 - _WARM_UP) * _WINDOWS), _WINDOWS - 1)
            lowest[window] = min(lowest.get(window, (level, time)), (level, time))
        return _Curve([each[1] for each in lowest.values()], [each[0] for each in lowest.values()])

    def _about_its_line(self) -> tuple[float, list[float]]:
        """The rise of the line through it, and how far each reading is from that line."""
        slope, points = self.median_slope(), zip(self.times, self.levels, strict=True)
        offsets = [level - slope * time for time, level in points]
        middle = median(offsets)
        return slope * (self.times[-1] - self.times[0]), [each - middle for each in offsets]

    def is_straight(self) -> bool:
        rise, offsets = self._about_its_line()
        return (max(offsets) - min(offsets)) * _RISE_PER_BEND < rise

    def rises_through_scatter(self) -> float:
        """The scatter, if it leaves no doubt of a rise; or else 0.

        Scatter averages out over many readings, but only if each is a fresh draw, as what is in
        flight is and a queue's length is not. Then neighbours differ as much as any two do.
        """
        rise, offsets = self._about_its_line()
        scatter = pstdev(offsets)
        between_neighbours = fmean((new - old) ** 2 for old, new in pairwise(offsets)) / 2
        error_of_rise = scatter * sqrt(12 / len(offsets))
        is_fresh = between_neighbours > _LEAST_FRESHNESS * scatter**2
        return scatter if is_fresh and rise > _RISE_PER_ERROR * error_of_rise else 0

    def median_slope(self) -> float:
        """Theil and Sen's, which a step or a few wild readings do not move."""
        points = list(zip(self.times, self.levels, strict=True))
        points = points[:: -(-len(points) // _POINTS_FOR_PACE)]
        slopes = [(new - old) / (end - at) for (at, old), (end, new) in combinations(points, 2)]
        return median(slopes) if slopes else 0


def _rising_part(whole: _Curve) -> tuple[_Curve, float] | None:
    """The readings, or else their floors, if those show a rise; and the noise in them."""
    recent, late = whole.since(_WARM_UP), whole.since(1 / 2)
    # What was freed early says nothing of a rise that began after it.
    for curve in (recent,) if late.deepest_fall else (recent, late):
        if curve.rises_clearly():
            return curve, curve.deepest_fall
    floors = recent.floors()
    records = len(floors.records())
    if records >= _WINDOWS / 2 and (scatter := recent.rises_through_scatter()):
        return floors, 2 * scatter
    # So few points can fall into order by chance, but hardly into a line.
    return (floors, 0) if records >= _WINDOWS - 1 and floors.is_straight() else None


def _shape_of_rise(curve: _Curve, noise: float, block_bytes: float) -> Shape:
    records = curve.records()
    grain = min(block_bytes, *(step for _, step in records))

    def falls_short(begin: float, end: float, share: float, reference: float) -> bool:
        """By more than noise, and than chance in the number of blocks, can explain."""
        length = max(min(end, curve.times[-1]) - begin, 0)
        expected, gained = max(reference, 0) * length, curve.pace(begin, end) * length
        return gained < share * expected and gained < expected - noise - 2 * sqrt(grain * expected)

    second, third, last = (curve.pace(n / 4, (n + 1) / 4) for n in (1, 2, 3))
    if falls_short(3 / 4, 1, 1 / 4, max(second, third)) or falls_short(7 / 8, 1, 1 / 4, third):
        # A leak's pace also drops when a warm-up at the same site ends, but then it holds.
        before, latest = curve.pace(3 / 4, 7 / 8), curve.pace(7 / 8, 1)
        if not curve.since(3 / 4).rises_clearly(noise) or latest < before / 2:
            return "levelled"
        return "growing" if latest > 0.8 * before else "slowing"
    if falls_short(7 / 8, 1, 1 / 4, last):
        return "levelled"
    if falls_short(3 / 4, 1, 0.85, third) and falls_short(1 / 2, 3 / 4, 0.85, second):
        return "slowing"
    return "growing" if records[-1][0] - records[0][0] > 1 / 8 else "step"


def _is_stepwise(whole: _Curve) -> bool:
    """It rises seldom, and the next rise is not overdue."""
    records = whole.records()
    if len(records) < 3:
        return False
    (first, _), (second, _), (third, step) = records[-3:]
    if whole.since(first).deepest_fall * _RISE_PER_FALL > step:
        return False
    longest_wait = _LONGEST_WAIT * min(third - second, _LONGEST_WAIT * (second - first))
    return third - second > 1 / 8 and 1 - third < longest_wait


def _shape_without_rise(whole: _Curve) -> Shape:
    if _is_stepwise(whole):
        return "stepwise"
    late = whole.since(1 / 2)
    swing, gain = max(late.levels) - min(late.levels), whole.rise
    if gain > _RISE_PER_FALL * late.deepest_fall and min(late.levels) >= whole.levels[0]:
        largest = max(step for _, step in whole.records())
        return "step" if 2 * largest > gain else "levelled"
    if -gain > _RISE_PER_FALL * sum(max(new - old, 0) for old, new in pairwise(late.levels)):
        return "fell"
    return "fluctuating" if swing else "flat"


def _judge(whole: _Curve, block_bytes: float) -> tuple[Shape, float]:
    if not (rising := _rising_part(whole)):
        shape = _shape_without_rise(whole)
        if shape != "stepwise":
            return shape, 0
        *_, (before, _), (last, step) = whole.records()
        return shape, step / (last - before)
    curve, noise = rising
    shape = _shape_of_rise(curve, noise, block_bytes)
    if shape not in ("growing", "slowing"):
        return shape, 0
    begin = curve.records()[0][0]
    has_dropped = shape == "slowing" or curve.pace(3 / 4, 1) < curve.pace(1 / 2, 3 / 4) / 4
    if noise * _RISE_PER_FALL > curve.rise and not has_dropped:  # it takes every reading
        pace = whole.since(_WARM_UP).median_slope()
    else:
        pace = curve.since(max(begin, 3 / 4 if has_dropped else 1 / 2)).median_slope()
    return shape, pace if pace > 0 else curve.rise / (1 - curve.times[0])


def _scaled(values: Sequence[int]) -> list[float]:
    first, length = values[0], max(values[-1] - values[0], 1)
    return [(value - first) / length for value in values]


class Clock:
    """The moments of some readings. `work` is how many allocations had been made by each.

    A leak keeps pace with its program's work, so where that is known, a rise is not said to slow
    down or to level off merely because the load did.
    """

    def __init__(self, times_ns: Sequence[int], work: Sequence[int] = ()) -> None:
        self._seconds = (times_ns[-1] - times_ns[0]) / 1e9 if times_ns else 0
        self._times = _scaled(times_ns) if times_ns else []
        self._busy = [n for n in range(len(work)) if not n or work[n] > work[n - 1]]
        self._work = _scaled([work[n] for n in self._busy]) if work else []
        self._is_idle = bool(work) and (
            _Curve(self._times, work).pace(7 / 8, 1) < _IDLE_SHARE * (work[-1] - work[0])
        )
        self.is_long_enough = self._seconds >= LEAST_SECONDS and self._has_enough(self._times)

    @staticmethod
    def _has_enough(times: Sequence[float]) -> bool:
        return len(times) - bisect_left(times, _WARM_UP) >= _LEAST_READINGS

    def trend(self, levels: Sequence[int], block_bytes: float = 1) -> Trend:
        """Only if `is_long_enough`. `block_bytes` is the usual size of what the levels count."""
        shape, pace = _judge(_Curve(self._times, levels), block_bytes)
        if shape in ("slowing", "levelled") and self._has_enough(self._work):
            by_work = _Curve(self._work, [levels[n] for n in self._busy])
            if _judge(by_work, block_bytes)[0] == "growing":
                shape = "paused" if self._is_idle else "growing"
                until = self._times[self._busy[bisect_left(self._work, 0.99)]]
                pace = pace or _Curve(self._times, levels).pace(until / 2, until)
        return Trend(shape, pace / self._seconds, levels[0], levels[-1])
