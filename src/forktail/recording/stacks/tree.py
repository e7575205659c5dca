"""Paths of numbers that share their beginnings, and a way to turn all of them into other paths.

The cost of each operation follows the number of nodes, and not the paths' total length. Python
runs once for each distinct label; the loops over nodes are in C.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

from forktail.bulk import Column, Numbering, column
from forktail.recording.stacks import _tree

State = TypeVar("State", bound=Hashable)
Value = TypeVar("Value")

ROOT = 0
"""The empty path. Every other node comes after its parent."""


class ByLabel(Generic[Value]):
    """A value for each label, made when it is first needed. It may be anything but None."""

    def __init__(self, count: Callable[[], int], make: Callable[[int], Value]) -> None:
        self.make = make
        self._count = count
        self._known: list[Value | None] = []

    def known(self) -> list[Value | None]:
        self._known += [None] * (self._count() - len(self._known))
        return self._known


class Tree:
    def __init__(self) -> None:
        self._nodes = _tree.new_tree()

    def __len__(self) -> int:
        return _tree.size(self._nodes)

    def add(self, labels: Sequence[int]) -> int:
        """A path, from the root down."""
        return self.add_runs(None, column([0]), column([len(labels)]), column(labels))[0]

    def add_runs(self, base: Column | None, kept: Column, fresh: Column, labels: Column) -> Column:
        """Each path is the first `kept` labels of an earlier one, then `fresh` more of `labels`.

        Without a `base`, that is the one before it.
        """
        return column(_tree.add(self._nodes, base, kept, fresh, labels))

    def split(self, nodes: Column) -> tuple[Column, Column]:
        """Their parents and their labels. Both are 0 for the root."""
        parents, labels = _tree.split(self._nodes, nodes)
        return column(parents), column(labels)

    def paths(self, nodes: Column, values: ByLabel[Value]) -> list[tuple[Value, ...]]:
        """From each node up."""
        return _tree.paths(self._nodes, nodes, values.known(), values.make)

    def join(self, nodes: Column, pieces: ByLabel[bytes], *, from_the_root: bool) -> list[bytes]:
        return _tree.join(self._nodes, nodes, pieces.known(), pieces.make, from_the_root)

    def highest(
        self, nodes: Column, ranks: ByLabel[int], top: int, reach: int
    ) -> tuple[Column, Column]:
        """Of the `reach` nodes from each one up, the first of the highest rank, and its distance.

        Ranks go from 0 to `top`.
        """
        found, distances = _tree.highest(self._nodes, nodes, ranks.known(), ranks.make, top, reach)
        return column(found), column(distances)


class Step(NamedTuple, Generic[State]):
    """What one label does to the path that is being written."""

    state: State
    labels: Iterable[int] = ()
    """These are added."""
    restarts: bool = False
    """Whether what was written above them is dropped."""


class Rewriting(Generic[State]):
    """Runs `step` down each path of `source`, and writes a path of `target`, below `start`.

    `step` is asked once for each state and label that meet, so the states should be few.
    """

    def __init__(
        self,
        source: Tree,
        target: Tree,
        first: State,
        step: Callable[[State, int], Step[State]],
        start: int = ROOT,
    ) -> None:
        self._trees = source._nodes, target._nodes, start
        self._step = step
        self._memo = _tree.new_memo()
        self._numbers: Numbering[State] = Numbering([first])

    @property
    def states(self) -> list[State]:
        return self._numbers.keys_in_order

    def _ask(self, state: int, label: int) -> tuple[int, bool, Column]:
        step = self._step(self.states[state], label)
        return self._numbers[step.state], step.restarts, column(step.labels)

    def run(self, nodes: Column) -> tuple[Column, Column]:
        """The new nodes, and the last state of each as an index into `states`."""
        written, states = _tree.rewrite(self._memo, *self._trees, self._ask, nodes)
        return column(written), column(states)

    def __call__(self, nodes: Column) -> Column:
        return self.run(nodes)[0]
