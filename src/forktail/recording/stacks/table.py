"""All the stacks of a recording. A stack is a number, and equal stacks have the same one."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Iterator
from functools import cache
from typing import NamedTuple, TypeVar

from forktail import bulk
from forktail.bulk import Column, Numbering
from forktail.model.frames import OUTSIDE, TRUNCATED, Descent, Frame, Stack, descend
from forktail.recording.stacks.tree import ByLabel, Keyed, Rewriting, Step, Tree

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")
State = TypeVar("State", bound=Hashable)


class Traced(NamedTuple):
    stack: Stack
    complete: bool
    """Whether it reaches its thread's root."""


def _traced(frames: Stack) -> Traced:
    return (
        Traced(frames[:-1], False) if frames and frames[-1] is TRUNCATED else Traced(frames, True)
    )


class StackTable:
    """A stack is a node of `tree`, whose labels are the numbers of frames, the outermost on top.

    One that does not reach its thread's root hangs from a TRUNCATED frame. That is also frame 0,
    and so it passes for the innermost frame of the empty stack.
    """

    def __init__(self) -> None:
        self.tree = Tree()
        self._frames = [TRUNCATED]
        self.frame: Callable[[int], Frame] = self._frames.__getitem__
        self.cut = self.tree.add([0])
        """The stack that is cut, and has no frames."""
        self._marked: dict[Frame, int] = {}
        self._recorded: StackTable | None = None
        self._objects = self.by_frame(lambda frame: frame)
        self._to_entry = Rewriting(self.tree, self.tree, OUTSIDE, self._entry_step)
        first: Descent | None = OUTSIDE
        self._to_shown = Rewriting(self.tree, self.tree, first, self._shown_step, self.cut)
        self._unmarked = Rewriting(self.tree, self.tree, None, self._unmarked_step)
        self._is_whole = Rewriting(self.tree, self.tree, True, self._whole_step)

    def add_frame(self, frame: Frame) -> int:
        self._frames.append(frame)
        return len(self._frames) - 1

    def marked(self, marker: Frame) -> int:
        """The stack that is nothing but this marker."""
        if marker not in self._marked:
            self._marked[marker] = self.tree.add([self.add_frame(marker)])
        return self._marked[marker]

    def masked(self, mask: Callable[[Frame], Frame]) -> StackTable:
        """The same numbers for the same stacks, but each frame that is read has been masked."""
        table, frames = copy.copy(self), self._frames
        table.frame = cache(
            lambda number: (
                frames[number] if frames[number].kind == "marker" else mask(frames[number])
            )
        )
        table._recorded, table._objects = self, table.by_frame(lambda frame: frame)
        return table

    @property
    def as_recorded(self) -> StackTable:
        """With no mask."""
        return self._recorded or self

    def by_frame(self, make: Callable[[Frame], Value]) -> ByLabel[Value]:
        frame = self.frame
        return ByLabel(self._frames.__len__, lambda number: make(frame(number)))

    def frames(self, stacks: Column) -> list[Stack]:
        """With their markers."""
        return self.tree.paths(stacks, self._objects)

    def trace(self, stack: int) -> Traced:
        return _traced(self.frames(bulk.column([stack]))[0])

    def traced(self, stacks: Column, *, with_frames: bool = True) -> list[Traced]:
        """As a caller gets them. Equal stacks share one tuple."""
        if not with_frames:
            both = Traced((), False), Traced((), True)
            return [both[each] for each in self.complete(stacks)]
        found = bulk.distinct(stacks)
        made = dict(zip(found, map(_traced, self.frames(found)), strict=True))
        return [made[number] for number in stacks]

    def innermost(self, stacks: Column) -> Column:
        """The numbers of frames."""
        return self.tree.split(stacks)[1]

    def spelled(self, stacks: Column, pieces: ByLabel[bytes]) -> Iterator[bytes]:
        """Each stack as its frames' pieces end to end, innermost first."""
        return self.tree.spelled(stacks, pieces)

    def keyed(self, into: Keyed[Key], key: Callable[[Frame], Key | None]) -> Rewriting[None]:
        """Gives nodes of `into`, so stacks merge where their frames have equal keys. A frame whose
        key is None is left out."""

        def step(_: None, number: int) -> Step[None]:
            found = key(self.frame(number))
            return Step(None, () if found is None else [into.labels[found]])

        return Rewriting(self.tree, into, None, step)

    def _entry_step(self, so_far: Descent, number: int) -> Step[Descent]:
        if self._frames[number] is TRUNCATED:
            return Step(so_far)
        so_far, is_entry = descend(so_far, self._frames[number])
        return Step(so_far, [number], is_entry)

    def _shown_step(self, so_far: Descent | None, number: int) -> Step[Descent | None]:
        if so_far is None or self._frames[number] is TRUNCATED:
            return Step(None, [number], so_far is not None)
        return Step(*self._entry_step(so_far, number))

    def _unmarked_step(self, _: None, number: int) -> Step[None]:
        return Step(None, () if self._frames[number] is TRUNCATED else [number])

    def _whole_step(self, so_far: bool, number: int) -> Step[bool]:
        return Step(so_far and self._frames[number] is not TRUNCATED)

    def down_to_entry(self, stacks: Column) -> Column:
        """As the function of that name, whether or not they are complete. No marker is kept."""
        return self._to_entry(stacks)

    def shown(self, stacks: Column) -> Column:
        """As a view has them: down to the entry, or else whole with the marker. None is empty."""
        return self._to_shown(stacks)

    def keys(self, stacks: Column, key: Callable[[Frame], Hashable]) -> Column:
        """Numbers that are equal where the frames have equal keys, down to the entry."""
        keys: Numbering[Hashable] = Numbering()

        def step(so_far: Descent, number: int) -> Step[Descent]:
            so_far, numbers, is_entry = self._entry_step(so_far, number)
            return Step(so_far, [keys[key(self.frame(each))] for each in numbers], is_entry)

        return Rewriting(self.tree, Tree(), OUTSIDE, step)(stacks)

    def fold(
        self, stacks: Column, first: State, step: Callable[[State, Frame], State]
    ) -> tuple[Column, list[State]]:
        """Reduces each from its outermost frame in. Gives indexes into the distinct results."""
        folding = Rewriting(self.tree, Tree(), first, lambda it, n: Step(step(it, self.frame(n))))
        return folding.run(stacks)[1], folding.states

    def frames_in(self, stacks: Column) -> list[Frame]:
        """Each that is in any of them, once."""
        found: list[Frame] = []
        self.fold(stacks, None, lambda _, frame: found.append(frame))
        return found

    def only(self, stacks: Column, is_kept: Callable[[Frame], bool]) -> Column:
        def step(_: None, number: int) -> Step[None]:
            return Step(None, [number] if is_kept(self.frame(number)) else ())

        return Rewriting(self.tree, self.tree, None, step)(stacks)

    def unmarked(self, stacks: Column) -> Column:
        """Without the marker of a cut."""
        return self._unmarked(stacks)

    def complete(self, stacks: Column) -> Column:
        """For each, 1 if it reaches its thread's root, and else 0."""
        which = self._is_whole.run(stacks)[1]
        return bulk.take(self._is_whole.states, which)
