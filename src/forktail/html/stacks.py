"""Gathers the stacks of a recording's tables, and puts tree nodes in their place."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from forktail.analysis.blame import is_own_source, suspicion
from forktail.analysis.hotspots import TRUNCATED
from forktail.analysis.names import function_name
from forktail.html import tree
from forktail.html.frames import PRUNED, Frames, Kind, numbering
from forktail.html.payload import Column, Data, column
from forktail.model.cpu import KERNEL, SYSCALL
from forktail.model.frames import Frame, Stack, down_to_entry
from forktail.recording.heap.columns import Traced
from forktail.wording.numbers import percent

NO_STACK, LEFT_OUT = 0, 1
"""The numbers of the empty stack, and of one that stands for all that were not worth building."""


@dataclass(frozen=True)
class _Table:
    name: str
    what: str
    columns: Data
    measures: Sequence[Column]


def _kind(frame: Frame) -> Kind:
    if frame.module in (KERNEL, SYSCALL):
        return Kind.KERNEL
    if frame.offset is None and not frame.module:
        return Kind.MARKER
    return Kind.OWN if is_own_source(frame) else Kind.LIBRARY


class Stacks:
    """In the tree, each stack hangs from the name of its process."""

    def __init__(self, names: Sequence[str]) -> None:
        """The last of `names` is for rows that belong to no process."""
        self.frames = Frames()
        self._programs = column(self.frames.add(name, Kind.PROGRAM) for name in names)
        self._stacks: list[Stack] = [(), (Frame(PRUNED, None, None, None, None),)]
        self._numbers: dict[tuple[int, bool | None], tuple[int, Stack]] = {}
        self._tables: list[_Table] = []

    def numbers(self, stacks: Iterable[Traced]) -> Column:
        """Equal stacks are mostly one object, which is far quicker to tell by its identity."""
        return column(self._number(stack, complete) for stack, complete in stacks)

    def trimmed(self, stacks: Iterable[Stack]) -> Column:
        """For those of a view, which already end at main or in a marker."""
        return column(self._number(stack, None) for stack in stacks)

    def _number(self, stack: Stack, complete: bool | None) -> int:
        if not (known := self._numbers.get((id(stack), complete))):
            known = self._numbers[id(stack), complete] = len(self._stacks), stack
            if complete is not None:
                stack = down_to_entry(stack) if complete and stack else (*stack, TRUNCATED)
            self._stacks.append(stack)
        return known[0]

    def table(self, name: str, what: str, columns: Data, *measures: Column) -> Data:
        """`finish` will give it a `node` column for its `stack`. `what` is the first measure."""
        self._tables.append(_Table(name, what, columns, measures))
        return columns

    def _frame_numbers(self) -> Column:
        """Of all stacks end to end, each innermost first."""
        every = list(chain.from_iterable(self._stacks))
        distinct: defaultdict[int, int] = numbering()
        which = column(map(distinct.__getitem__, map(id, every)))
        places = np.empty(len(distinct), np.int64)
        places[which] = np.arange(len(every))
        frames = map(every.__getitem__, places.tolist())
        add = self.frames.add
        return column(add(function_name(f), _kind(f), f, suspicion(f)) for f in frames)[which]

    def _tree(self, program: Column, stack: Column, weights: tree.Shares, nodes: int) -> tree.Tree:
        sizes = column(map(len, self._stacks))
        lengths = sizes[stack] + 1
        starts = np.cumsum(lengths) - lengths
        backwards = np.repeat(np.cumsum(sizes)[stack] + starts, lengths) - np.arange(lengths.sum())
        frames = np.append(self._frame_numbers(), 0)[backwards]
        frames[starts] = program
        return tree.build(frames, lengths, weights, self.frames.pruned, nodes)

    def finish(self, nodes: int) -> tuple[Data, dict[str, str]]:
        """The tree, of about `nodes` at most, and by table's name, a note of what was pruned."""
        count = len(self._stacks)
        keys = [
            self._programs[table.columns["process"]] * count + table.columns["stack"]
            for table in self._tables
        ]
        paths, which = np.unique(np.concatenate([column(()), *keys]), return_inverse=True)
        shares = np.concatenate([[], *(tree.importance(table.measures) for table in self._tables)])
        program, stack = np.divmod(paths, count)
        weights = np.bincount(which, shares, len(paths)).astype(float)
        built = self._tree(program, stack, weights, nodes)

        notes = {}
        for table in self._tables:
            rows, which = np.split(which, [len(table.columns["stack"])])
            table.columns["node"] = built.tips[rows]
            if (lost := built.pruned[rows] | (table.columns.pop("stack") == LEFT_OUT)).any():
                values = table.measures[0]
                part = percent(int(values[lost].sum()), int(values.sum())).replace("-", "0%")
                notes[table.name] = (
                    f"To keep the page small, the lightest stacks end in {PRUNED} in place of "
                    f"their inner frames: {part} of the {table.what}. Totals are unchanged."
                )
        return {"tree": {"parent": built.parent, "frame": built.frame}} | self.frames.data(), notes
