"""A stack as lines, with the source of the frame that is to blame."""

from __future__ import annotations

from itertools import takewhile

from forktail.analysis.blame import blamed
from forktail.lines.page import Page
from forktail.model.frames import Frame, Stack, down_to_entry
from forktail.model.python import is_importing
from forktail.recording import Recording
from forktail.wording.frames import brief_name, from_blamed, one_line, place, source_line
from forktail.wording.numbers import counted

_MOST_BETWEEN = 16
"""Frames shown past the limit on the way to a Python line, which may be hundreds away."""


def add_chain(page: Page, before: str, stack: Stack) -> None:
    """A stack in one line. Callers are left out to make it fit, but no name is cut."""
    page.shows(from_blamed(stack)[:1])
    page.add(before, one_line(stack, page.width - len(before)), cut=False)


def add_frame(page: Page, recording: Recording, frame: Frame, is_culprit: bool) -> None:
    where = place(frame) + (" (inlined)" if frame.inlined else "")
    name = frame.function or "?"
    room = max(page.width - len(where) - 6, 30)
    name = name if len(name) <= room else brief_name(frame)
    page.shows([frame])
    page.add("    ", (name, "bold" if is_culprit else "plain"), "  ", (where, "dim"), cut=False)
    if is_culprit and (line := source_line(recording, frame)):
        page.add("        ", line)


def add_stack(page: Page, recording: Recording, stack: Stack, complete: bool, limit: int) -> None:
    frames = down_to_entry(stack) if complete else stack
    culprit = blamed(stack)
    index = lines = 0
    while index < len(frames) and (lines < limit or index < culprit + 3):
        run = sum(1 for _ in takewhile(is_importing, frames[index:]))
        between = culprit - 2 - index
        if lines >= limit and between > _MOST_BETWEEN and stack[culprit].kind == "python":
            page.add("    ", (f"... {between} more frames", "dim"))
            index += between
        elif run > 1 and index not in (0, culprit):
            page.add("    ", (f"... {run} frames of importlib", "dim"))
            index += run
        else:
            add_frame(page, recording, frames[index], index == culprit)
            index += 1
        lines += 1
    if rest := len(frames) - index:
        page.add("    ", (f"... {counted(rest, 'more frame')} (--json has all)", "dim"))
    if not complete:
        page.add("    ", ("[truncated]", "warning"))
