"""What `--focus` and `--hide` do to the stacks of a table. Every output gets them from here."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import NamedTuple

from forktail import bulk
from forktail.bulk import Column
from forktail.errors import InputError
from forktail.model.frames import Frame, marker
from forktail.model.spellings import spellings
from forktail.recording.stacks.table import StackTable
from forktail.recording.stacks.tree import ROOT, Rewriting, Step

HIDDEN = marker("[hidden]")
"""Takes the place of a stack that is hidden whole, and so has no caller to charge."""

_SUGGESTIONS = 3


class Filters(NamedTuple):
    focus: str | None = None
    hide: tuple[str, ...] = ()

    @classmethod
    def of(cls, focus: str | None, hide: str | Iterable[str]) -> Filters:
        return cls(focus, (hide,) if isinstance(hide, str) else tuple(hide))

    def __bool__(self) -> bool:
        return self.focus is not None or bool(self.hide)


def _module_names(frame: Frame) -> set[str]:
    return {frame.module, os.path.basename(frame.module)} if frame.module else set()


def fits(pattern: str, names: Iterable[str]) -> bool:
    """As it is written too, since `operator[]` and `[kernel]` are no globs."""
    return any(name == pattern or fnmatchcase(name, pattern) for name in names)


def _no_match(option: str, pattern: str, what: str, names: set[str]) -> InputError:
    from difflib import get_close_matches

    lowered = pattern.lower()
    near = sorted((n for n in names if lowered in n.lower()), key=lambda name: (len(name), name))
    near = near[:_SUGGESTIONS] or get_close_matches(pattern, sorted(names), _SUGGESTIONS)
    advice = (
        f"did you mean {' or '.join(map(repr, near))}?" if near else "try a glob such as '*parse*'"
    )
    return InputError(f"{option} {pattern!r} matches no {what} in this recording; {advice}")


def require_matches(filters: Filters, frames: Iterable[Frame]) -> None:
    """A slip must not pass for a function that costs nothing. `frames` are all the recording's."""
    alike = {(it.function or it.entry or it.offset, it.symbol, it.module): it for it in frames}
    functions = {name for frame in alike.values() for name in spellings(frame)}
    if filters.focus is not None and not fits(filters.focus, functions):
        raise _no_match("--focus", filters.focus, "function", functions)
    both = functions.union(*map(_module_names, alike.values())) if filters.hide else functions
    for pattern in filters.hide:
        if not fits(pattern, both):
            raise _no_match("--hide", pattern, "function or module", both)


def require_function(option: str, pattern: str, frames: Iterable[Frame]) -> None:
    alike = {(it.function or it.entry or it.offset, it.symbol, it.module): it for it in frames}
    if not fits(pattern, names := {name for it in alike.values() for name in spellings(it)}):
        raise _no_match(option, pattern, "sampled function", names)


def require_unfolded(filters: Filters, frames: Iterable[Frame]) -> None:
    """A focus on what is folded away would silently find only the interpreter's start."""
    if (focus := filters.focus) is None:
        return
    alike = {(it.function or it.entry or it.offset, it.module): it for it in frames}
    if all(it.in_interpreter for it in alike.values() if fits(focus, spellings(it))):
        raise InputError(
            f"--focus {focus!r} matches only the interpreter's own frames; add --interpreter-frames"
        )


class Narrowed(NamedTuple):
    rows: Column
    """Those of the given stacks that are kept, in order."""
    stacks: Column
    """What they have become."""


class Narrowing:
    """The focus is found first, and its outermost call is never hidden."""

    def __init__(self, table: StackTable, filters: Filters) -> None:
        self._table = table.as_recorded
        self.filters = filters
        self._judged = cache(self._judge)
        self._rewriting = Rewriting(table.tree, table.tree, filters.focus is None, self._step)

    def _judge(self, number: int) -> tuple[bool, bool]:
        """Whether a frame is the focus, and whether it is hidden."""
        frame, (focus, hide) = self._table.frame(number), self.filters
        if frame.kind == "marker":
            return False, False
        names = spellings(frame)
        is_hidden = any(fits(each, names | _module_names(frame)) for each in hide)
        return focus is not None and fits(focus, names), is_hidden

    def _step(self, is_inside: bool, number: int) -> Step[bool]:
        is_focus, is_hidden = self._judged(number)
        is_kept = not is_hidden if is_inside else is_focus
        labels: Sequence[int] = [number] if is_kept else ()
        return Step(is_inside or is_focus, labels)

    def __call__(self, stacks: Column) -> Narrowed:
        written, states = self._rewriting.run(stacks)
        rows = bulk.nonzero(bulk.take(self._rewriting.states, states))
        written = bulk.wide(bulk.take(written, rows))
        empty = bulk.among(written, [ROOT])
        emptied = bulk.take(empty, bulk.nonzero(bulk.take(stacks, bulk.take(rows, empty))))
        bulk.put(written, emptied, bulk.repeated(self._table.marked(HIDDEN), len(emptied)))
        return Narrowed(rows, written)
