"""What one scan found of the roots that hold each site's blocks, as it was written."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from forktail import bulk
from forktail.bulk import Column
from forktail.recording.load.heap import HolderBatch


class RecordedRoot(NamedTuple):
    kind: str
    tid: int
    first: int
    last: int


class Holdings:
    """`at` is when the scan was made."""

    def __init__(self, batches: Sequence[HolderBatch], at: int, is_live: bool) -> None:
        self._batches = batches
        self.at = at
        self.is_live = is_live

    @cached_property
    def cause(self) -> str:
        """Why they are not known, if so. A scan that met no block of its own writes nothing."""
        if not self._batches:
            return ""
        roots = sum(len(batch.kind) for batch in self._batches)
        found = roots + sum(len(batch.site) for batch in self._batches)
        is_sound = found == self._batches[0].total and all(
            max(numbers, default=-1) < roots
            for it in self._batches
            for numbers in (it.nearest, it.low, it.high)
        )
        return self._batches[0].cause or ("" if is_sound else "damaged")

    @property
    def is_written(self) -> bool:
        return bool(self._batches)

    def roots(self) -> list[RecordedRoot]:
        return [
            RecordedRoot(*fields)
            for it in self._batches
            for fields in zip(it.kind, it.tid, it.first, it.last, strict=True)
        ]

    def column(self, name: str) -> Column:
        return bulk.joined(getattr(batch, name) for batch in self._batches)
