"""How the figures of sites moved from one reading to the next, as numpy columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from forktail import bulk
from forktail.recording.heap.history import moments_of
from forktail.recording.heap.image import ImageHeap
from forktail.recording.heap.sites import SiteTotals
from forktail.recording.load.heap import Reading

Column = NDArray[np.int64]


@dataclass(frozen=True)
class Steps:
    """By how much some figures of a site moved since its row before. In order of site and time."""

    site: Column
    moment: Column
    moves: dict[str, Column]


@dataclass(frozen=True)
class SiteSteps:
    moments: dict[str, Column]
    """When a "process" was read: its "time_ns", its "allocations" where known, and its "slack"."""
    counts: Steps
    levels: Steps


def _steps(keys: Column, readings: list[tuple[int, int, Reading]], names: Sequence[str]) -> Steps:
    """`keys` tell the rows of sites. A reading comes after its process and its moment's number."""
    readings = [each for each in readings if hasattr(each[2], names[0])]

    def joined(name: str) -> Column:
        return bulk.viewed(bulk.joined(getattr(reading, name) for _, _, reading in readings))

    sizes = [len(reading.site) for _, _, reading in readings]
    heads = np.array([each[:2] for each in readings], np.int64).reshape(-1, 2)
    process, moment = np.repeat(heads, sizes, 0).T
    site = bulk.viewed(bulk.find(bulk.kept(keys), bulk.kept(process << 32 | joined("site"))))
    # The rest are mappings, and sites whose totals were never written.
    known = np.flatnonzero(site != bulk.ABSENT)
    known = known[np.argsort(site[known], kind="stable")]
    is_first = np.diff(site[known], prepend=-1) != 0
    moves = {}
    for name in names:
        values = joined(name)[known]
        moves[name] = np.where(is_first, values, np.diff(values, prepend=0))
    return Steps(site[known], moment[known], moves)


def site_steps(heaps: Mapping[int, ImageHeap], sites: SiteTotals, epoch_ns: int) -> SiteSteps:
    """`heaps` are by the index of their process. A step's `site` is a row of `sites`."""
    moments = [(index, each) for index, heap in heaps.items() for each in moments_of(heap.readings)]
    rows = [(index, it.at + epoch_ns, it.work, it.slack) for index, it in moments]
    table = np.array(rows, np.int64).reshape(-1, 4)
    readings = [
        (index, number, reading)
        for number, (index, moment) in enumerate(moments)
        for reading in moment.readings
    ]
    keys = bulk.viewed(sites.process) << 32 | bulk.viewed(sites.site)
    return SiteSteps(
        dict(zip(("process", "time_ns", "allocations", "slack"), table.T, strict=True)),
        _steps(keys, readings, ("allocated_bytes", "allocations", "temporary")),
        _steps(keys, readings, ("live_bytes",)),
    )
