"""All that is told of one error, in order, for the terminal and the page alike."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, NamedTuple

from forktail.analysis.error_stacks import Call, Cut, Repeat, alike, outline
from forktail.model.errors import ProgramError
from forktail.wording.errors import lateness, thread_names
from forktail.wording.numbers import counted

_FRAMES, _FRAMES_OF_A_THREAD = 16, 8


class Part(NamedTuple):
    """One stack."""

    role: Literal["own", "block", "thread"]
    title: str
    """Empty for where it happened."""
    steps: list[Call | Repeat | Cut]
    complete: bool


def omission(step: Repeat | Cut) -> str:
    if isinstance(step, Cut):
        return f"... {counted(step.frames, 'more frame')}"
    what = "that call" if step.length == 1 else f"those {step.length} calls"
    return f"... {what} {'at least ' * step.is_cut}{counted(step.times, 'more time')}"


def parts(error: ProgramError) -> Iterator[Part]:
    if error.stack:
        late = lateness(error)
        steps = outline(error.stack, error.complete, _FRAMES)
        yield Part("own", f"{late}, at" if late else "", list(steps), error.complete)
    if far_end := error.outermost_stack:
        steps = outline(far_end, True, _FRAMES, is_cut_inside=True)
        yield Part("block", "The recursion began at", list(steps), True)
    for verb, stack in (("freed", error.freed_stack), ("allocated", error.allocated_stack)):
        if stack:
            steps = outline(stack, True, _FRAMES, allocates=verb == "allocated")
            yield Part("block", f"The block was {verb} at", list(steps), True)
    for group in alike(error.threads):
        steps = outline(group[0].stack, group[0].complete, _FRAMES_OF_A_THREAD)
        yield Part("thread", thread_names(group), list(steps), group[0].complete)
