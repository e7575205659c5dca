"""A JIT may use an address again. Each sample then gets a location for the code of its time."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from forktail import bulk
from forktail.bulk import Column, Numbering, column
from forktail.recording.stacks.tree import ROOT, Rewriting, Step, Tree

_FIRST = 1 << 30
"""Beyond any location of the collector's."""


class Reuse:
    def __init__(self) -> None:
        self._made: Numbering[tuple[int, str]] = Numbering()
        self._changes: dict[int, tuple[list[int], list[int]]] = {}

    def learn(
        self,
        locations: Mapping[int, tuple[int, int]],
        binary: int,
        changes: Mapping[str, Sequence[tuple[int, str]]],
    ) -> None:
        """`changes` has, by offset, each name with the time from which it holds."""
        for location, (home, offset) in locations.items():
            if home == binary and (names := changes.get(str(offset))):
                self._changes[location] = (
                    [since for since, _ in names],
                    [_FIRST + self._made[location, name] for _, name in names],
                )

    def locations(self) -> Iterable[int]:
        return range(_FIRST, _FIRST + len(self._made.keys_in_order))

    def meaning(self, location: int) -> tuple[int, str] | None:
        """For one of those: the collector's location, and its name at the time."""
        return self._made.keys_in_order[location - _FIRST] if location >= _FIRST else None

    def dated(self, tree: Tree, paths: Column, times: Column) -> Column:
        if not self._changes:
            return paths

        @cache
        def outline(path: int) -> tuple[list[int], list[int]]:
            """Its locations from the root down, and the times at which any of them changes."""
            labels = []
            while path != ROOT:
                (path,), (label,) = tree.split(column([path]))
                labels.append(label)
            changes = (self._changes[it][0] for it in labels if it in self._changes)
            return labels[::-1], sorted({time for each in changes for time in each})

        def at(label: int, time: int) -> int:
            since, locations = self._changes.get(label, ([0], [label]))
            return locations[bisect_right(since, time) - 1]

        @cache
        def version(path: int, since: int) -> int:
            return tree.add([at(label, since) for label in outline(path)[0]])

        search = Rewriting(tree, Tree(), False, lambda had, it: Step(had or it in self._changes))
        which = search.run(paths)[1]
        dated = bulk.wide(paths)
        for row in bulk.nonzero(bulk.take(search.states, which)):
            moments = outline(paths[row])[1]
            dated[row] = version(paths[row], moments[bisect_right(moments, times[row]) - 1])
        return dated
