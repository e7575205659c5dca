"""Paths of numbers that share their beginnings, and a way to turn all of them into other paths.

The cost of each operation follows the number of nodes, and not the paths' total length. Python
runs once for each distinct label; the loops over nodes are in C.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Generic, NamedTuple, TypeVar

from forktail import bulk
from forktail.bulk import Column, Numbering, column
from forktail.errors import InputError
from forktail.recording.stacks import _tree

State = TypeVar("State", bound=Hashable)
Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

_PATHS_AT_ONCE = 8192

ROOT = 0
"""The empty path. Every other node comes after its parent."""


def _numbers(raw: bytes) -> Column:
    return array("I", raw)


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
        try:
            return _numbers(_tree.add(self._nodes, base, kept, fresh, labels))
        except ValueError as error:  # though the checksum of its packet was right
            raise InputError(f"the recording's stacks are damaged: {error}; record again") from None

    def split(self, nodes: Column) -> tuple[Column, Column]:
        """Their parents and their labels. Both are 0 for the root."""
        parents, labels = _tree.split(self._nodes, nodes)
        return _numbers(parents), _numbers(labels)

    def heads(self, nodes: Column, count: int) -> Iterator[tuple[int, ...]]:
        """Of each, up to `count` labels from the node up."""
        for begin in range(0, len(nodes), _PATHS_AT_ONCE):
            some, levels = nodes[begin : begin + _PATHS_AT_ONCE], []
            sizes = bulk.filled(count, len(some))
            for level in range(count):
                for row in bulk.among(some, [ROOT]):
                    sizes[row] = min(sizes[row], level)
                some, labels = self.split(some)
                levels.append(labels)
            yield from (
                it[:size] for it, size in zip(zip(*levels, strict=True), sizes, strict=True)
            )

    def paths(self, nodes: Column, values: ByLabel[Value]) -> list[tuple[Value, ...]]:
        """From each node up."""
        return _tree.paths(self._nodes, nodes, values.known(), values.make)

    def spelled(
        self, nodes: Column, pieces: ByLabel[bytes], *, from_the_root: bool = False
    ) -> Iterator[bytes]:
        """Each path as its labels' pieces end to end. A few megabytes are held at a time."""

        def batches() -> Iterator[list[bytes]]:
            done = 0
            while done < len(nodes):
                some, known = nodes[done : done + _PATHS_AT_ONCE], pieces.known()
                texts = _tree.join(self._nodes, some, known, pieces.make, from_the_root)
                done += len(texts)
                yield texts

        return chain.from_iterable(batches())

    def by_level(self) -> Column:
        """All the nodes, the shallowest first, and those of one depth in their parents' order."""
        return _numbers(_tree.by_level(self._nodes))

    def weigh(self, nodes: Column, weights: Column) -> tuple[Column, Column]:
        """The weight of the paths that go through each node, and of those that have each label."""
        by_node, by_label = _tree.weigh(self._nodes, nodes, weights)
        return column(by_node), column(by_label)

    def highest(
        self, nodes: Column, ranks: ByLabel[int], top: int, reach: int
    ) -> tuple[Column, Column]:
        """Of the `reach` nodes from each one up, the first of the highest rank, and its distance.

        Ranks go from 0 to `top`.
        """
        found, distances = _tree.highest(self._nodes, nodes, ranks.known(), ranks.make, top, reach)
        return _numbers(found), _numbers(distances)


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
        self._source, self._target = source, target
        self._start = start
        self._step = step
        self._memo = _tree.new_memo()
        self._numbers: Numbering[State] = Numbering([first])

    @property
    def states(self) -> list[State]:
        return self._numbers.keys_in_order

    def _ask(self, state: int, label: int) -> tuple[int, bool, Column]:
        step = self._step(self.states[state], label)
        return self._numbers[step.state], step.restarts, column(step.labels)

    def run(
        self, nodes: Column, source: Tree | None = None, start: int | None = None
    ) -> tuple[Column, Column]:
        """The new nodes, and the last state of each as an index into `states`.

        Another `source` must have labels that mean the same.
        """
        trees = (self._source if source is None else source)._nodes, self._target._nodes
        start = self._start if start is None else start
        written, states = _tree.rewrite(self._memo, *trees, start, self._ask, nodes)
        return _numbers(written), _numbers(states)

    def __call__(self, nodes: Column, source: Tree | None = None) -> Column:
        return self.run(nodes, source)[0]

    def below(self, starts: Column, nodes: Column) -> Column:
        """Each below a start of its own."""
        parts = bulk.partitioned(starts)
        if len(parts) == 1:
            return self.run(nodes, start=starts[0])[0]
        written = bulk.filled(ROOT, len(nodes))
        for start, rows in parts.items():
            bulk.put(written, rows, self.run(bulk.take(nodes, rows), start=start)[0])
        return written


class Keyed(Tree, Generic[Key]):
    """A tree whose labels stand for keys, such as the names of functions."""

    def __init__(self) -> None:
        super().__init__()
        self.labels: Numbering[Key] = Numbering()
        self.keys = self.labels.keys_in_order

    def add_keys(self, keys: Iterable[Key]) -> int:
        return self.add([self.labels[key] for key in keys])

    def by_key(self, make: Callable[[Key], Value]) -> ByLabel[Value]:
        keys = self.keys
        return ByLabel(keys.__len__, lambda label: make(keys[label]))

    def places(self, nodes: Column, order: Callable[[Key], str]) -> Column:
        """Numbers by which paths sort as their keys do, from the root down."""
        labels = sorted(range(len(self.keys)), key=lambda label: order(self.keys[label]))
        return _numbers(_tree.places(self._nodes, nodes, bulk.inverted(column(labels))))
