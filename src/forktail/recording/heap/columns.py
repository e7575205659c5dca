"""A recording's sites as numpy columns, for readers that want all of them and not the top few."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from forktail.ctf import Trace
from forktail.model.frames import Stack
from forktail.recording.heap.history import moments_of
from forktail.recording.heap.image import COLUMNS
from forktail.recording.load.heap import Reading
from forktail.recording.recording import Recording

Column = NDArray[np.int64]
Traced = tuple[Stack, bool]
"""A stack, and whether it reaches its thread's root."""

NOBODY = -1


def process_index(id: str | None) -> int:
    """Its place in `Recording.tree()`."""
    return int(id[1:]) - 1 if id else NOBODY


@dataclass(frozen=True)
class Steps:
    """By how much some figures of a site moved since its row before. In order of site and time."""

    site: Column
    moment: Column
    moves: dict[str, Column]


@dataclass(frozen=True)
class Sites:
    process: Column
    totals: dict[str, Column]
    """By the names of `image.COLUMNS`."""
    stacks: Callable[[Column], Iterable[Traced]]
    """Of these rows. They cost far more than the rest, and so are built on request."""
    moments: dict[str, Column]
    """When a "process" was read: its "time_ns", its "allocations" where known, and its "slack"."""
    counts: Steps
    levels: Steps


def _joined(arrays: Iterable[Iterable[int]]) -> Column:
    return np.fromiter(chain.from_iterable(arrays), np.int64)


def _steps(keys: Column, readings: list[tuple[int, int, Reading]], names: Sequence[str]) -> Steps:
    """`keys` tell the rows of sites. A reading comes after its process and its moment's number."""
    readings = [each for each in readings if hasattr(each[2], names[0])]
    sizes = [len(reading.site) for _, _, reading in readings]
    process, moment = np.repeat(_joined(each[:2] for each in readings).reshape(-1, 2), sizes, 0).T
    wanted = process << 32 | _joined(reading.site for _, _, reading in readings)
    by_key = np.argsort(keys)
    # The rest are mappings, and sites whose totals were never written.
    known = np.flatnonzero(np.isin(wanted, keys))
    site = by_key[np.searchsorted(keys, wanted[known], sorter=by_key)]
    order = np.argsort(site, kind="stable")
    site, known = site[order], known[order]
    is_first = np.diff(site, prepend=-1) != 0
    moves = {}
    for name in names:
        values = _joined(getattr(reading, name) for _, _, reading in readings)[known]
        moves[name] = np.where(is_first, values, np.diff(values, prepend=0))
    return Steps(site, moment[known], moves)


def sites(recording: Recording) -> Sites:
    heaps = {process_index(id): heap for id, heap in recording._heaps(None).items()}
    process = np.repeat(_joined([heaps]), [len(heap.totals) for heap in heaps.values()])
    site = _joined(heap.totals for heap in heaps.values())
    rows = chain.from_iterable(heap.totals.values() for heap in heaps.values())
    totals = dict(zip(COLUMNS, _joined(rows).reshape(-1, len(COLUMNS)).T, strict=True))

    def stacks(chosen: Column) -> Iterable[Traced]:
        for index, number in zip(process[chosen].tolist(), site[chosen].tolist(), strict=True):
            origin = heaps[index].origin(number)
            yield recording._stack(origin)[0], origin.complete

    epoch = recording._contents.epoch_ns
    moments = [(index, each) for index, heap in heaps.items() for each in moments_of(heap.readings)]
    table = _joined((index, m.at + epoch, m.work, m.slack) for index, m in moments).reshape(-1, 4)
    readings = [
        (index, number, reading)
        for number, (index, moment) in enumerate(moments)
        for reading in moment.readings
    ]
    keys = process << 32 | site
    return Sites(
        process,
        totals,
        stacks,
        dict(zip(("process", "time_ns", "allocations", "slack"), table.T, strict=True)),
        _steps(keys, readings, ("allocated_bytes", "allocations", "temporary")),
        _steps(keys, readings, ("live_bytes",)),
    )


def reachable_bytes(recording: Recording) -> dict[str, int]:
    heaps = recording._heaps(None).items()
    return {id: sum(row[1] for row in heap.held("reachable")) for id, heap in heaps}


def event_trace(recording: Recording) -> Trace | None:
    return recording._tracepoints.trace
