"""Which patterns match which frames of a leak, worked out once for all the rules.

Each distinct pattern has one bit. A text, a frame and a whole stack each reduce to the bits of
the patterns that they satisfy, so most rules dismiss a leak with a single AND.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Protocol

from forktail.analysis.suppressions import frame_texts
from forktail.analysis.suppressions.names import in_libc
from forktail.analysis.suppressions.patterns import Pattern
from forktail.model.frames import Frame, Stack


class Finding(Protocol):
    """What a rule looks at in a leak or an error. An empty `allocator` puts no frame on top."""

    @property
    def kind(self) -> str: ...
    @property
    def allocator(self) -> str: ...
    @property
    def stack(self) -> Stack: ...


@dataclass(slots=True)
class IndexedStack:
    """A stack with the allocator on top. In `starts` and `optional`, bit N is frame N."""

    leak: Finding
    satisfied: int
    frames: list[int]
    starts: int
    optional: int
    by_python: int
    """The patterns that name one of its Python frames."""
    interpreter: int
    """As `optional`: the frames that a rule with such a pattern may pass over too."""


@dataclass(slots=True)
class _IndexedFrame:
    satisfied: int
    optional: bool
    main: bool
    libc: bool
    wrapper: str | None


class Index:
    """Every pattern must be added before the first stack is looked up."""

    def __init__(self) -> None:
        self._bits: dict[Pattern, int] = {}
        self._literals: dict[frame_texts.Text, int] = defaultdict(int)
        self._wildcards: dict[frame_texts.Field, list[tuple[str, re.Pattern[str], int]]] = {}
        self._texts: dict[frame_texts.Text, int] = {}
        self._allocators: dict[str, list[int]] = {}
        self._frames: dict[Frame, _IndexedFrame] = {}
        self._latest: IndexedStack | None = None

    def add(self, pattern: Pattern) -> int:
        """Returns the pattern's bit."""
        if pattern not in self._bits:
            bit = self._bits[pattern] = 1 << len(self._bits)
            for glob in pattern:
                pieces = glob.pieces()
                if len(pieces) == 1:
                    self._literals[glob] |= bit
                else:
                    entry = (max(pieces, key=len), glob.compile(), bit)
                    self._wildcards.setdefault(glob.field, []).append(entry)
        return self._bits[pattern]

    def _allocator_frames(self, allocator: str) -> list[int]:
        if allocator not in self._allocators:
            top = frame_texts.allocator_frames(allocator) if allocator else []
            self._allocators[allocator] = [self._satisfied(texts) for texts in top]
        return self._allocators[allocator]

    def at_most_by_frame(self, frame: Frame, names: frame_texts.LoaderNames) -> int:
        """All that a frame can add to a stack's `satisfied`, whatever its neighbours are."""
        it = self._frames.get(frame) or self._index_frame(frame, names)
        beside = [frame_texts.BELOW_MAIN] * it.main
        beside += frame_texts.replaced_frame(it.wrapper) if it.wrapper else []
        return it.satisfied | self._satisfied(beside)

    def at_most_by_allocator(self, allocator: str) -> int:
        """All that a stack can have in `satisfied` that is not from one of its frames."""
        unknown = self.at_most_by_frame(frame_texts.UNKNOWN_FRAME, {})
        return reduce(or_, self._allocator_frames(allocator), unknown)

    def indexed(self, leak: Finding, names: frame_texts.LoaderNames) -> IndexedStack:
        """Rules ask about one leak in turn, so the latest answer is kept."""
        if self._latest and self._latest.leak is leak:
            return self._latest
        frames = self._allocator_frames(leak.allocator).copy()
        starts = (1 << max(len(frames), 1)) - 1
        optional = starts & ~1
        callee, by_python, interpreter = None, 0, 0
        for frame in leak.stack or (frame_texts.UNKNOWN_FRAME,):
            caller = self._frames.get(frame) or self._index_frame(frame, names)
            if callee and callee.wrapper and not caller.libc:
                optional |= 1 << len(frames)
                frames.append(self._satisfied(frame_texts.replaced_frame(callee.wrapper)))
            if caller.optional:
                optional |= 1 << len(frames)
            if frame.kind == "python":
                by_python |= caller.satisfied
            interpreter |= frame.in_interpreter << len(frames)
            frames.append(caller.satisfied)
            # In a stripped libc, only its place tells what main's caller is.
            if callee and callee.main and caller.libc:
                frames[-1] |= self._satisfied([frame_texts.BELOW_MAIN])
            callee = caller
        if by_python:  # a pattern such as `fun:*` names nothing
            by_python &= ~self.at_most_by_frame(frame_texts.UNKNOWN_FRAME, {})
        satisfied = reduce(or_, frames)
        self._latest = IndexedStack(
            leak, satisfied, frames, starts, optional, by_python, interpreter
        )
        return self._latest

    def _index_frame(self, frame: Frame, names: frame_texts.LoaderNames) -> _IndexedFrame:
        indexed = self._frames[frame] = _IndexedFrame(
            self._satisfied(frame_texts.frame_texts(frame, names)),
            frame_texts.is_optional(frame),
            frame_texts.is_main(frame),
            in_libc(frame.module),
            frame_texts.wrapper_of(frame),
        )
        return indexed

    def _satisfied(self, texts: Iterable[frame_texts.Text]) -> int:
        satisfied = 0
        for text in texts:
            bits = self._texts.get(text)
            if bits is None:
                field, value = text
                bits = self._literals.get(text, 0)
                for piece, expression, bit in self._wildcards.get(field, ()):
                    if piece in value and expression.fullmatch(value):
                        bits |= bit
                self._texts[text] = bits
            satisfied |= bits
        return satisfied
