"""A disassembly in the order in which it is read."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from forktail.model.frames import Stack
from forktail.model.instructions import Disassembly, Fold, Instruction


class Part(NamedTuple):
    symbol: str


class Source(NamedTuple):
    frames: Stack


def listed(it: Disassembly) -> Iterator[Part | Source | Instruction | Fold]:
    """A source line comes wherever it changes, and again after a fold."""
    folds = {fold.offset: fold for fold in it.folds}
    starts = {fold.end: fold.offset for fold in it.folds}
    parts = {each.part for each in it.instructions}
    part, place = None, None
    for index, each in enumerate(it.instructions):
        if not index or each.part != part:
            part, place = each.part, None
            if part and (len(parts) > 1 or ".cold" in part):
                yield Part(part)
        if before := folds.pop(starts.get(each.offset, -1), None):
            yield before
        here = [(frame.function, frame.file, frame.line) for frame in each.frames]
        if here != place and each.frames and each.frames[0].line:
            yield Source(each.frames)
        place = here
        yield each
        if after := folds.pop(each.offset + len(each.code) // 2, None):
            place = None
            yield after
    yield from folds.values()
