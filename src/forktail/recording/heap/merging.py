"""A heap in which the sites that are alike once folded are one site, for judging their growth.

Apart, each might seem to rise and stop: the interpreter changes its path as it specialises a line.
"""

from __future__ import annotations

from functools import cached_property

from forktail import bulk
from forktail.bulk import column
from forktail.recording.heap.image import ImageHeap
from forktail.recording.heap.origins import Origins
from forktail.recording.load.heap import Reading


class MergedHeap(ImageHeap):
    """Only `readings` and `row` are merged. The site that allocated most stands for its like."""

    def __init__(self, whole: ImageHeap, process: int, origins: Origins) -> None:
        self.__dict__.update(whole.__dict__)
        self._whole, self._process, self._origins = whole, process, origins

    @cached_property
    def _leaders(self) -> dict[int, int]:
        """By site. One that has no totals yet, as in a recording that was cut, is there too."""
        whole = self._whole
        totals = whole.totals.followed_by(whole.mapping_totals)
        largest = bulk.take(totals.site, bulk.ranked(totals.allocated_bytes))
        sites = bulk.distinct(bulk.joined([largest, *(each.site for each in whole.readings)]))
        found = self._origins.of(bulk.repeated(self._process, len(sites)), sites)
        stacks, allocators = self._origins.folding.origins(*found, bulk.repeated(0, len(sites)))
        groups = bulk.grouped(stacks, allocators, column(map(whole.is_mapping, sites)))
        return dict(zip(sites, bulk.take(groups.firsts(sites), groups.of_row), strict=True))

    @cached_property
    def _members(self) -> dict[int, list[int]]:
        members: dict[int, list[int]] = {}
        for site, leader in self._leaders.items():
            members.setdefault(leader, []).append(site)
        return members

    @cached_property
    def _merged_readings(self) -> list[Reading]:
        leaders, merged = self._leaders, []
        levels: dict[int, int] = {}
        sums: dict[int, int] = {}
        for reading in self._whole.readings:
            moved = {}
            for site, level in zip(reading.site, reading.live_bytes, strict=True):
                leader, move = leaders[site], level - levels.get(site, 0)
                moved[leader] = sums[leader] = sums.get(leader, 0) + move
                levels[site] = level
            merged.append(reading._replace(site=column(moved), live_bytes=column(moved.values())))
        return merged

    @property
    def readings(self) -> list[Reading]:
        """Of their columns, only `site` and `live_bytes` hold."""
        return self._merged_readings

    def row(self, site: int) -> tuple[int, ...]:
        rows = map(self._whole.row, self._members.get(site, [site]))
        return tuple(map(sum, zip(*rows, strict=True)))
