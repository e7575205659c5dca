"""A rule, and whether it covers a leak or an error."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from operator import or_
from typing import Literal

from forktail.analysis.suppressions.frame_texts import LoaderNames
from forktail.analysis.suppressions.index import Finding, Index, IndexedStack
from forktail.analysis.suppressions.patterns import Pattern

Step = Pattern | None
"""The pattern for one frame, or None for any number of frames."""
About = Literal["leak", "free", "access", "block", "crash"]


def _passing_over(places: int, optional: int) -> int:
    while skipped := (places & optional) << 1 & ~places:
        places |= skipped
    return places


class Rule:
    """One suppression. `line` is where its name stands in `file`."""

    __slots__ = ("_kinds", "_needed", "_steps", "about", "file", "index", "line", "name")

    def __init__(
        self,
        name: str,
        file: str,
        line: int,
        kinds: Iterable[str],
        steps: Iterable[Step],
        index: Index,
        about: About = "leak",
    ) -> None:
        self.name = name
        self.file = file
        self.line = line
        self.about = about
        # An unfreed block has no verdict, so no list of kinds can rule it out.
        self._kinds = frozenset({*kinds, "unfreed"} if about == "leak" else kinds)
        self._steps = tuple(0 if step is None else index.add(step) for step in steps)
        self._needed = reduce(or_, self._steps, 0)
        self.index = index

    def __repr__(self) -> str:
        return f"<Rule {self.name!r} at {self.file}:{self.line}>"

    def may_match(self, kind: str, satisfied: int) -> bool:
        """Whether a stack has all the patterns that are needed, in whatever order."""
        return kind in self._kinds and satisfied & self._needed == self._needed

    def matches(self, leak: Finding, names: LoaderNames | None = None) -> bool:
        stack = self.index.indexed(leak, names or {})
        return self.may_match(leak.kind, stack.satisfied) and self._fits(stack)

    def _fits(self, stack: IndexedStack) -> bool:
        """Follows every alignment at once, so the cost is at most steps times frames."""
        count = len(stack.frames)
        # Bit N says that the next step may be tried on frame N.
        candidates, optional = stack.starts, stack.optional
        if self._needed & stack.by_python:  # it was written from the folded stack
            optional |= stack.interpreter
            candidates = _passing_over(candidates, stack.interpreter)
        for step in self._steps:
            if not step:
                candidates = (2 << count) - (candidates & -candidates)
                continue
            reached = 0
            while candidates:
                place = candidates & -candidates
                candidates ^= place
                number = place.bit_length() - 1
                if number < count and stack.frames[number] & step:
                    reached |= place << 1
            if not reached:
                return False
            candidates = _passing_over(reached, optional)
        return True
