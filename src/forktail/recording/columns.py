"""A recording's sites as numpy columns, for readers that want all of them and not the top few."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from forktail.ctf import Trace
from forktail.model.frames import Stack
from forktail.recording.heap import COLUMNS
from forktail.recording.recording import Recording

Column = NDArray[np.int64]
Traced = tuple[Stack, bool]
"""A stack, and whether it reaches its thread's root."""

NOBODY = -1


def process_index(id: str | None) -> int:
    """Its place in `Recording.tree()`."""
    return int(id[1:]) - 1 if id else NOBODY


@dataclass(frozen=True)
class Sites:
    process: Column
    totals: dict[str, Column]
    """By the names of `heap.COLUMNS`."""
    stacks: Callable[[Column], Iterable[Traced]]
    """Of these rows. They cost far more than the rest, and so are built on request."""


def sites(recording: Recording) -> Sites:
    heaps = {process_index(id): heap for id, heap in recording._heaps(None).items()}
    counts = [len(heap.totals) for heap in heaps.values()]
    process = np.repeat(np.array(list(heaps), np.int64), counts)
    site = np.fromiter(chain.from_iterable(heap.totals for heap in heaps.values()), np.int64)
    rows = chain.from_iterable(heap.totals.values() for heap in heaps.values())
    table = np.fromiter(chain.from_iterable(rows), np.int64).reshape(-1, len(COLUMNS))

    def stacks(chosen: Column) -> Iterable[Traced]:
        for index, number in zip(process[chosen].tolist(), site[chosen].tolist(), strict=True):
            origin = heaps[index].origin(number)
            yield recording._stack(origin)[0], origin.complete

    return Sites(process, dict(zip(COLUMNS, table.T, strict=True)), stacks)


def reachable_bytes(recording: Recording) -> dict[str, int]:
    heaps = recording._heaps(None).items()
    return {id: sum(row[1] for row in heap.held("reachable")) for id, heap in heaps}


def event_trace(recording: Recording) -> Trace | None:
    return recording._tracepoints.trace
