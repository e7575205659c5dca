"""How the live bytes of sites moved from one reading to the next, as numpy columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from forktail import bulk
from forktail.recording.heap.history import Life, moments_of
from forktail.recording.heap.image import ImageHeap
from forktail.recording.heap.sites import SiteTotals

Column = NDArray[np.int64]


class Lived(NamedTuple):
    heap: ImageHeap
    life: Life


@dataclass(frozen=True)
class Steps:
    """By how much a site's live bytes moved since its row before. A site's rows are in order."""

    site: Column
    """A row of the sites."""
    moment: Column
    move: Column


@dataclass(frozen=True)
class Moments:
    """When processes were read, by process and then by time."""

    process: Column
    at: Column
    slack: Column
    heap: Column
    """The live bytes of all its heap's sites, whichever of them were asked for."""


def joined(events: Sequence[Any], name: str) -> Column:
    return bulk.viewed(bulk.joined(getattr(each, name) for each in events))


def site_keys(process: Column, site: Column) -> Column:
    return process << 32 | site


def rows_of(sites: SiteTotals, keys: Column) -> Column:
    """ABSENT for a site that is not among them."""
    known = site_keys(bulk.viewed(sites.process), bulk.viewed(sites.site))
    return bulk.viewed(bulk.find(bulk.kept(known), bulk.kept(keys)))


def differences(keys: Column, values: Column) -> Column:
    """Of each value from the one before it that has its key. Equal keys are neighbours."""
    return np.where(np.diff(keys, prepend=-1) != 0, values, np.diff(values, prepend=0))


def sums(keys: Column, values: Column, size: int) -> Column:
    totals = np.zeros(size, np.int64)
    np.add.at(totals, keys, values)
    return totals


def level_steps(heaps: Mapping[int, Lived], sites: SiteTotals) -> tuple[Moments, Steps]:
    """`heaps` are by the index of their process, in order."""
    moments = [
        (n, it, life) for n, (heap, life) in heaps.items() for it in moments_of(heap.readings)
    ]
    rows = [(index, life.nearest(it.at), it.slack) for index, it, life in moments]
    owner, at, slack = np.array(rows, np.int64).reshape(-1, 3).T
    readings = [reading for _, it, _ in moments for reading in it.readings]
    sizes = [sum(len(reading.site) for reading in it.readings) for _, it, _ in moments]
    moment = np.repeat(np.arange(len(moments)), np.array(sizes, np.int64))
    keys = site_keys(owner[moment], joined(readings, "site"))
    order = np.argsort(keys, kind="stable")
    move = differences(keys[order], joined(readings, "live_bytes")[order])
    keys, moment, move = keys[order][move != 0], moment[order][move != 0], move[move != 0]

    mappers = [n << 32 | site for n, (heap, _) in heaps.items() for site in heap.mapping_sites]
    by_moment = sums(moment, move * ~np.isin(keys, np.array(mappers, np.int64)), len(moments))
    so_far = np.cumsum(by_moment)
    in_heap = so_far - (so_far - by_moment)[np.searchsorted(owner, owner)]

    site = rows_of(sites, keys)
    known = site != bulk.ABSENT
    return Moments(owner, at, slack, in_heap), Steps(site[known], moment[known], move[known])
