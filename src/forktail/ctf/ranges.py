"""Splits ranges that may overlap into ones that do not, so that a value can be found by halving."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

from forktail.ctf.model import Integer, Number, Type

# The lowest and the highest value, and the indexes of what holds them.
Segment = tuple[int, int, tuple[int, ...]]


def bounds(type: Type) -> tuple[int, int]:
    bits = type.bits if isinstance(type, Number) else 64
    if isinstance(type, Integer) and type.signed:
        return -(1 << bits - 1), (1 << bits - 1) - 1
    return 0, (1 << bits) - 1


def split_ranges(
    ranges: list[tuple[int, int]], type: Type, spend: Callable[[int], None]
) -> list[Segment]:
    """In order, and only as far as `type` has such values."""
    lowest, highest = bounds(type)
    edges: dict[int, list[int]] = {}
    for index, (low, high) in enumerate(ranges):
        if low <= highest and high >= lowest:
            edges.setdefault(max(low, lowest), []).append(index)
            edges.setdefault(min(high, highest) + 1, []).append(index)
    segments: list[Segment] = []
    inside: set[int] = set()
    for start, end in pairwise(sorted(edges)):
        inside.symmetric_difference_update(edges[start])
        if inside:
            spend(len(inside))
            segments.append((start, end - 1, tuple(sorted(inside))))
    return segments
