"""When each site allocated: its counts, divided into stretches of time, as numpy columns.

Within a stretch, a site is taken to keep pace with its process. `html/assets/heap.js` and the SQL
macro `allocated_between` repeat the arithmetic of `Stretches.until`, so that all three agree.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from forktail import bulk
from forktail.recording.heap.pace import Pace
from forktail.recording.heap.sites import SiteTotals
from forktail.recording.heap.steps import (
    Column,
    Lived,
    differences,
    joined,
    rows_of,
    site_keys,
    sums,
)
from forktail.recording.heap.totals import COUNTS
from forktail.recording.load.heap import Counts, Levels, TotalsBatch

_LONG_AGO = 255


@dataclass(frozen=True)
class Stretches:
    """A site's stretches add up to its totals. Each lies within its process's life."""

    site: Column
    """A row of the sites."""
    begin: Column
    end: Column
    """Later than `begin`."""
    begin_count: Column
    end_count: Column
    """Its process's `Pace` at those times."""
    counts: dict[str, Column]
    """By the names in COUNTS."""

    def until(self, at: int, count: Column) -> dict[str, Column]:
        """How much of each one's counts had been reached. `count` is its process's `Pace` then."""
        part = (count - self.begin_count) / np.maximum(self.end_count - self.begin_count, 1)
        part = np.where(at >= self.end, 1.0, np.where(at <= self.begin, 0.0, part))
        return {name: (values * part).astype(np.int64) for name, values in self.counts.items()}


class _Written(NamedTuple):
    site: Column
    begin: Column
    end: Column
    counts: dict[str, Column]


class _Place(NamedTuple):
    """Of an event among the looks."""

    process: int
    first_look: int
    last_look: int
    at: int
    totals_before: int
    """When all of the process's counts were last written."""


def _placed(
    heaps: Mapping[int, Lived],
) -> tuple[list[Counts | TotalsBatch], list[_Place], list[int], dict[int, int]]:
    """Also the times of the looks, in which a process's start counts as one, and by process the
    time of its last totals."""
    events: list[Counts | TotalsBatch] = []
    looks: list[int] = []
    places, last_totals = [], {}
    for process, (heap, life) in heaps.items():
        first_look, before, latest = len(looks), life.start, life.start
        looks.append(life.start)
        for event, following in zip_longest(heap.counted, heap.counted[1:]):
            is_of_a_look = isinstance(event, Counts) and isinstance(following, Levels)
            at = life.nearest(following.at if is_of_a_look else event.at)
            if isinstance(event, Levels):
                looks.append(at)
                before = latest  # one writing of totals is several events, but has no look in it
                continue
            events.append(event)
            places.append(_Place(process, first_look, len(looks) - 1, at, before))
            latest = at if isinstance(event, TotalsBatch) else latest
        last_totals[process] = latest
    return events, places, looks, last_totals


def _written(
    events: list[Counts | TotalsBatch], places: list[_Place], looks: Column, sites: SiteTotals
) -> _Written:
    sizes = [len(event.site) for event in events]
    which = np.repeat(np.arange(len(events)), np.array(sizes, np.int64))
    process, first_look, last_look, at, before = np.array(places, np.int64).reshape(-1, 5).T
    site = rows_of(sites, site_keys(process[which], joined(events, "site")))
    rows = np.flatnonzero(site != bulk.ABSENT)
    rows = rows[np.argsort(site[rows], kind="stable")]
    site, which = site[rows], which[rows]

    # Earlier releases tell only that it was at some time since the totals before.
    pairs = list(zip(events, sizes, strict=True))
    first = bulk.viewed(bulk.joined(it.first or bulk.repeated(_LONG_AGO, n) for it, n in pairs))[
        rows
    ]
    last = bulk.viewed(bulk.joined(it.last or bulk.repeated(0, n) for it, n in pairs))[rows]

    def look(ago: Column) -> Column:
        times: Column = looks[np.maximum(last_look[which] - ago, first_look[which])]
        return times

    begin = np.where(first == _LONG_AGO, before[which], look(first))
    end = np.where(last == 0, at[which], look(np.maximum(last - 1, 0)))
    counts = {}
    for name in COUNTS:  # after damage, a site's totals may be older than its counts
        totals = bulk.viewed(getattr(sites, name))[site]
        counts[name] = differences(site, np.minimum(joined(events, name)[rows], totals))
    return _Written(site, begin, end, counts)


def stretches_of(
    heaps: Mapping[int, Lived], paces: Mapping[int, Pace], sites: SiteTotals
) -> Stretches:
    """`heaps` are by the index of their process, and hold all of `sites`."""
    events, places, looks, last_totals = _placed(heaps)
    found = _written(events, places, np.array(looks, np.int64), sites)
    # What only a large move has told of, in a recording that has no end.
    rest = {
        name: bulk.viewed(getattr(sites, name)) - sums(found.site, values, len(sites))
        for name, values in found.counts.items()
    }
    late = np.flatnonzero(np.any([each != 0 for each in rest.values()], axis=0))
    owners = bulk.viewed(sites.process)[late].tolist()
    begin = np.append(found.begin, np.array([last_totals[n] for n in owners], np.int64))
    end = np.append(found.end, np.array([heaps[n].life.end for n in owners], np.int64))
    counts = {name: np.append(found.counts[name], rest[name][late]) for name in COUNTS}
    kept = np.any([each != 0 for each in counts.values()], axis=0)
    site, begin, end = (
        np.append(found.site, late)[kept],
        np.minimum(begin, end - 1)[kept],
        end[kept],
    )
    begin_count, end_count = np.zeros_like(begin), np.zeros_like(end)
    for index, own in bulk.partitioned(bulk.take(sites.process, bulk.kept(site))).items():
        rows = bulk.viewed(own)
        begin_count[rows], end_count[rows] = paces[index].at(np.array([begin[rows], end[rows]]))
    counts = {name: values[kept] for name, values in counts.items()}
    return Stretches(site, begin, end, begin_count, end_count, counts)
