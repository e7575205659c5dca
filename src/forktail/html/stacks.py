"""Gathers the stacks of a recording's tables, and puts tree nodes in their place."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from forktail import bulk
from forktail.analysis.blame import is_own_source, suspicion
from forktail.analysis.names import function_name
from forktail.html import tree
from forktail.html.frames import PRUNED, Frames, Kind
from forktail.html.payload import Column, Data, column
from forktail.model.frames import Frame, FrameKind, marker
from forktail.recording.stacks.table import StackTable
from forktail.recording.stacks.tree import Rewriting, Step, Tree
from forktail.wording.numbers import percent

_KINDS: dict[FrameKind, Kind] = {
    "kernel": Kind.KERNEL,
    "syscall": Kind.KERNEL,
    "marker": Kind.MARKER,
}


@dataclass(frozen=True)
class _Table:
    name: str
    what: str
    columns: Data
    measures: Sequence[Column]


def _kind(frame: Frame) -> Kind:
    if frame.offset is None and not frame.module:  # its name was in a damaged packet
        return Kind.MARKER
    return _KINDS.get(frame.kind, Kind.OWN if is_own_source(frame) else Kind.LIBRARY)


class Stacks:
    """In the tree, each stack hangs from the name of its process."""

    def __init__(self, stacks: StackTable, names: Sequence[str]) -> None:
        """The last of `names` is for rows that belong to no process."""
        self.frames = Frames()
        self.left_out = stacks.marked(marker(PRUNED))
        """It stands for all the stacks that were not worth building."""
        self._stacks, self._tree = stacks, Tree()
        self._programs = column(self.frames.add(name, Kind.PROGRAM) for name in names)
        self._nodes = Rewriting(stacks.tree, self._tree, None, self._step)
        self._tables: list[_Table] = []

    def _step(self, _: None, number: int) -> Step[None]:
        it = self._stacks.frame(number)
        return Step(None, [self.frames.add(function_name(it), _kind(it), it, suspicion(it))])

    def shown(self, stacks: bulk.Column) -> Column:
        return bulk.viewed(self._stacks.shown(stacks))

    def table(self, name: str, what: str, columns: Data, *measures: Column) -> Data:
        """`finish` will give it a `node` column for its `stack`. `what` is the first measure."""
        programs = bulk.kept(self._programs[columns["process"]])
        roots = bulk.mapped(programs, lambda frame: self._tree.add([frame]))
        columns["node"] = bulk.viewed(self._nodes.below(roots, bulk.kept(columns["stack"])))
        self._tables.append(_Table(name, what, columns, measures))
        return columns

    def finish(self, nodes: int) -> tuple[Data, dict[str, str]]:
        """The tree, of about `nodes` at most, and by table's name, a note of what was pruned."""
        del self._nodes  # it remembers every node, and pruning needs the room
        tips = np.concatenate([column(()), *(table.columns["node"] for table in self._tables)])
        shares = np.concatenate([[], *(tree.importance(table.measures) for table in self._tables)])
        built = tree.build(self._tree, tips, shares, self.frames.pruned, nodes)

        notes, rows = {}, slice(0, 0)
        for table in self._tables:
            rows = slice(rows.stop, rows.stop + len(table.columns["node"]))
            table.columns["node"] = built.tips[rows]
            if (lost := built.pruned[rows] | (table.columns.pop("stack") == self.left_out)).any():
                values = table.measures[0]
                part = percent(int(values[lost].sum()), int(values.sum())).replace("-", "0%")
                notes[table.name] = (
                    f"To keep the page small, the lightest stacks end in {PRUNED} in place of "
                    f"their inner frames: {part} of the {table.what}. Totals are unchanged."
                )
        return {"tree": {"parent": built.parent, "frame": built.frame}} | self.frames.data(), notes
