"""Leaves the interpreter's own native frames out of the stacks that have a Python frame.

The table keeps both forms. Suppressions go by the whole stack and ids by the folded one, whichever
of the two is shown.
"""

from __future__ import annotations

from dataclasses import replace
from enum import IntEnum
from functools import cache

from forktail import bulk
from forktail.bulk import Column
from forktail.model.frames import WRAPPER
from forktail.recording.stacks.table import StackTable
from forktail.recording.stacks.tree import Rewriting, Step


class _Above(IntEnum):
    """On the way down a stack, where the last Python frame was."""

    NOWHERE, NEXT, FURTHER = range(3)


class Folding:
    def __init__(self, table: StackTable, *, has_python: bool, shows_interpreter: bool) -> None:
        self._table = table
        self.has_python = has_python
        self.is_on = has_python and not shows_interpreter
        """Whether `shown` changes anything."""
        self._rewriting = Rewriting(table.tree, table.tree, _Above.NOWHERE, self._step)
        self._called_by_python = cache(self._as_no_wrapper)

    def _step(self, above: _Above, number: int) -> Step[_Above]:
        frame = self._table.frame(number)
        if frame.in_interpreter:
            return Step(above)
        if frame.kind == "python":
            return Step(_Above.NEXT, [number])
        if above == _Above.NEXT:
            return Step(_Above.FURTHER, [self._called_by_python(number)])
        return Step(above, [number])

    def _as_no_wrapper(self, number: int) -> int:
        """Whatever it is called, a function cannot hand a block to Python code to free."""
        frame = self._table.frame(number)
        if frame.kind != "native" or frame.keeps_blocks or not WRAPPER.search(frame.function or ""):
            return number
        return self._table.add_frame(replace(frame, keeps_blocks=True))

    def _fold(self, stacks: Column) -> tuple[Column, Column]:
        """Also the rows that have a Python frame."""
        written, states = self._rewriting.run(stacks)
        rows, folded = bulk.nonzero(bulk.take(self._rewriting.states, states)), bulk.wide(stacks)
        bulk.put(folded, rows, bulk.take(written, rows))
        return folded, rows

    def folded(self, stacks: Column) -> Column:
        return self._fold(stacks)[0] if self.has_python else stacks

    def shown(self, stacks: Column) -> Column:
        return self.folded(stacks) if self.is_on else stacks

    def shown_one(self, stack: int) -> int:
        return self.shown(bulk.column([stack]))[0]

    def origins(self, stacks: Column, allocators: Column, sizes: Column) -> tuple[Column, Column]:
        """Folded stacks and their allocators. Which function the interpreter calls for a line is
        its own affair, so each Python stack gets the allocator of its largest row."""
        if not self.has_python:
            return stacks, allocators
        stacks, rows = self._fold(stacks)
        rows = bulk.take(rows, bulk.ranked(bulk.take(sizes, rows)))
        alike, allocators = bulk.grouped(bulk.take(stacks, rows)), bulk.wide(allocators)
        largest = alike.firsts(bulk.take(allocators, rows))
        bulk.put(allocators, rows, bulk.take(largest, alike.of_row))
        return stacks, allocators
