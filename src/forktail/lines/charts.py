"""Charts that are one line high."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from forktail.model.usage import MemorySample

Points = Sequence[tuple[int, int]]
"""Times and values, in order."""

_BARS = " ▁▂▃▄▅▆▇"  # a full block would run into the line above

SERIES: dict[str, Callable[[MemorySample], int]] = {
    "heap": lambda sample: sample.heap_bytes,
    "mappings": lambda sample: sample.mapped_bytes,
    "RSS": lambda sample: sample.rss_bytes or 0,
}


def series(timeline: Sequence[MemorySample], name: str) -> Points:
    return [(sample.time_ns, SERIES[name](sample)) for sample in timeline]


def chart(points: Points, width: int, *, from_zero: bool = True) -> str:
    """Each column is the highest value in its span of time, or else the one before."""
    start, span = points[0][0], max(points[-1][0] - points[0][0], 1)
    columns: dict[int, list[int]] = {}
    for time, value in points:
        columns.setdefault((time - start) * (width - 1) // span, []).append(value)
    floor = 0 if from_zero else max(min(value for _, value in points) - 1, 0)
    height, bars, last = max(max(value for _, value in points) - floor, 1), "", 0
    for column in range(width):
        values = columns.get(column, [last])
        bars += _BARS[-(-(max(values) - floor) * (len(_BARS) - 1) // height)]
        last = values[-1]
    return bars
