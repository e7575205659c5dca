"""An error's stacks as a person reads them: from the program's own call, and with no repeats."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from forktail.analysis.blame import at_fault, blamed
from forktail.model.errors import ErrorThread, ProgramError
from forktail.model.frames import Frame, Stack, down_to_entry, is_runtime

_LONGEST_CYCLE = 32
_LEAST_TURNS = 3


class Call(NamedTuple):
    frame: Frame
    is_culprit: bool


class Repeat(NamedTuple):
    """The `length` calls before it come so many `times` more."""

    length: int
    times: int
    is_cut: bool = False
    """The stack was cut within them."""


class Cut(NamedTuple):
    frames: int


def in_runtime(stack: Stack) -> int:
    """How many of the innermost frames are libc's or libstdc++'s; 0 if that is all of them."""
    return next((index for index, it in enumerate(stack) if not is_runtime(it.module)), 0)


def cycle_at(stack: Stack, start: int) -> Repeat | None:
    """The recursion that begins there and accounts for the most frames."""
    best = None
    for length in range(1, min(_LONGEST_CYCLE, (len(stack) - start) // _LEAST_TURNS) + 1):
        end = start + length
        while end < len(stack) and stack[end] == stack[end - length]:
            end += 1
        turns = (end - start) // length
        if turns >= _LEAST_TURNS and (not best or length * turns > best.length * (best.times + 1)):
            best = Repeat(length, turns - 1)
            if len(stack) - end < _LONGEST_CYCLE:
                break
    return best


def outline(
    stack: Stack,
    complete: bool,
    limit: int,
    *,
    allocates: bool = False,
    is_cut_inside: bool = False,
) -> Iterator[Call | Repeat | Cut]:
    """About `limit` calls. Of the runtime's frames on top, only the one that was called stays."""
    frames = down_to_entry(stack) if complete else stack
    frames = frames[max(in_runtime(frames) - 1, 0) :]
    culprit = (blamed if allocates else at_fault)(frames)
    index, room = 0, max(limit, culprit + 3)
    while index < len(frames) and room > 0:
        cycle = cycle_at(frames, index)
        shown = range(index, index + (cycle.length if cycle else 1))
        yield from (Call(frames[each], each == culprit) for each in shown)
        index, room = shown.stop, room - len(shown)
        if cycle:
            index += cycle.length * cycle.times
            is_last = not complete and len(frames) - index < cycle.length
            yield cycle._replace(is_cut=is_last or (is_cut_inside and not shown.start))
    if index < len(frames):
        yield Cut(len(frames) - index)


def to_fix(error: ProgramError) -> Stack:
    """From the line to look at, outwards. If the mistake itself was not seen, that is where its
    block was allocated."""
    if error.is_late and (stack := error.allocated_stack):
        return down_to_entry(stack)[blamed(stack) :]
    return down_to_entry(error.stack)[at_fault(error.stack) :]


def alike(threads: Sequence[ErrorThread]) -> list[list[ErrorThread]]:
    """Those at the same place together. Rare places come first, since pools are mostly idle."""
    groups: dict[object, list[ErrorThread]] = {}
    for thread in threads:
        groups.setdefault((thread.stack, thread.complete), []).append(thread)
    return sorted(groups.values(), key=len)
