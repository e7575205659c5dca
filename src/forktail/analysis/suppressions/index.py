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

from forktail.analysis.suppressions import views
from forktail.analysis.suppressions.names import in_libc
from forktail.analysis.suppressions.patterns import Pattern
from forktail.model.frames import Frame
from forktail.model.heap import Leak


@dataclass(slots=True)
class IndexedStack:
    """A stack with the allocator on top. In `starts` and `optional`, bit N is frame N."""

    leak: Leak
    """Held so that no other object can take its id while it is a key."""
    satisfied: int
    frames: list[int]
    starts: int
    optional: int


@dataclass(slots=True)
class _IndexedFrame:
    frame: Frame
    satisfied: int
    optional: bool
    main: bool
    libc: bool
    wrapper: str | None


class Index:
    """Every pattern must be added before the first stack is looked up."""

    def __init__(self) -> None:
        self._bits: dict[Pattern, int] = {}
        self._literals: dict[views.Text, int] = defaultdict(int)
        self._wildcards: dict[views.Field, list[tuple[str, re.Pattern[str], int]]] = {}
        self._texts: dict[views.Text, int] = {}
        self._allocators: dict[str, list[int]] = {}
        # Keyed by identity: hashing a leak would hash its whole stack, once for every rule.
        self._frames: dict[int, _IndexedFrame] = {}
        self.stacks: dict[int, IndexedStack] = {}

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

    def index_stack(self, leak: Leak, names: views.LoaderNames) -> IndexedStack:
        """Also leaves the result in `stacks`, where rules look first to save a call."""
        if leak.allocator not in self._allocators:
            top = views.allocator_frames(leak.allocator)
            self._allocators[leak.allocator] = [self._satisfied(texts) for texts in top]
        frames = self._allocators[leak.allocator].copy()
        starts = (1 << len(frames)) - 1
        optional = starts & ~1
        callee = None
        for frame in leak.stack or (views.UNKNOWN_FRAME,):
            caller = self._frames.get(id(frame)) or self._index_frame(frame, names)
            if callee and callee.wrapper and not caller.libc:
                optional |= 1 << len(frames)
                frames.append(self._satisfied(views.replaced_frame(callee.wrapper)))
            if caller.optional:
                optional |= 1 << len(frames)
            frames.append(caller.satisfied)
            # In a stripped libc, only its place tells what main's caller is.
            if callee and callee.main and caller.libc:
                frames[-1] |= self._satisfied([views.BELOW_MAIN])
            callee = caller
        stack = IndexedStack(leak, reduce(or_, frames), frames, starts, optional)
        self.stacks[id(leak)] = stack
        return stack

    def _index_frame(self, frame: Frame, names: views.LoaderNames) -> _IndexedFrame:
        indexed = self._frames[id(frame)] = _IndexedFrame(
            frame,
            self._satisfied(views.frame_texts(frame, names)),
            views.is_optional(frame),
            views.is_main(frame),
            in_libc(frame.module),
            views.wrapper_of(frame),
        )
        return indexed

    def _satisfied(self, texts: Iterable[views.Text]) -> int:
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
