"""Compares the recording of one test with its limits."""

from __future__ import annotations

import os
import shlex
from collections import defaultdict
from typing import NamedTuple

from forktail.analysis.blame import is_own_source
from forktail.limits.own_heap import is_overhead
from forktail.lines.gaps import add_gaps
from forktail.lines.page import Page
from forktail.lines.stacks import add_stack
from forktail.masking import Mask
from forktail.model.frames import Stack
from forktail.model.gaps import Gap
from forktail.model.heap import Leak, LeakKind
from forktail.recording import Recording
from forktail.recording.masked import for_sharing, masked_gaps
from forktail.wording.numbers import counted, size

_ROWS = 3
_FRAMES = 12
_RUNNERS = ("/_pytest/", "/pluggy/", "/unittest/case.py")


class Limits(NamedTuple):
    peak: int | None
    leaked: int | None
    kinds: tuple[LeakKind, ...]


def _is_import(stack: Stack) -> bool:
    return any("importlib._bootstrap" in (frame.file or "") for frame in stack)


def _python_line(stack: Stack) -> object:
    lines = ((frame.file, frame.line) for frame in stack if frame.kind == "python")
    return next(lines, stack)


def _lines_over(recording: Recording, process: str, limits: Limits) -> list[list[Leak]]:
    """The leaks of each line that has left too much, largest first."""
    if limits.leaked is None:
        return []
    by_line = defaultdict(list)
    for leak in recording.leaks(process, kinds=limits.kinds):
        if not is_overhead(leak.stack) and not _is_import(leak.stack):
            by_line[_python_line(leak.stack)].append(leak)
    over = [leaks for leaks in by_line.values() if _bytes(leaks) > limits.leaked]
    return sorted(over, key=_bytes, reverse=True)


def _bytes(leaks: list[Leak]) -> int:
    return sum(leak.bytes for leak in leaks)


def _add_test_stack(page: Page, recording: Recording, stack: Stack) -> None:
    """Down to the test's function."""
    files = [frame.file or "" for frame in stack]
    ends = (i for i, file in enumerate(files) if i and any(part in file for part in _RUNNERS))
    add_stack(page, recording, stack[: next(ends, None)], True, _FRAMES)


def _add_peak(page: Page, recording: Recording, process: str, peak: int, limit: int) -> None:
    page.add(f"The test's heap peaked at {size(peak)}, above its limit of {size(limit)}")
    for site in recording.heap(process, top=_ROWS):
        if site.peak_bytes * 100 >= peak:
            page.space()
            page.add(f"{size(site.peak_bytes)} at the peak")
            _add_test_stack(page, recording, site.stack)
    page.space()


def _add_leaks(page: Page, recording: Recording, lines: list[list[Leak]], limit: int) -> None:
    page.add(f"{counted(len(lines), 'line')} left more than the limit of {size(limit)} allocated")
    for leaks in lines[:_ROWS]:
        largest = max(leaks, key=lambda leak: leak.bytes)
        blocks = counted(sum(leak.blocks for leak in leaks), "block")
        kinds = ", ".join(sorted({leak.kind for leak in leaks}))
        page.space()
        page.add(f"{size(_bytes(leaks))} in {blocks} ({kinds})")
        _add_test_stack(page, recording, largest.stack)
    page.space()


def _gaps(recording: Recording, process: str, limits: Limits) -> list[Gap]:
    gaps = [gap for gap in recording.gaps(process) if gap.may_hide_leaks]
    return [gap for gap in gaps if gap.what != "leak-scan" or limits.leaked is not None]


def complaint(recording: Recording, limits: Limits) -> str | None:
    """None if this process is known to have kept to the limits."""
    process = str(os.getpid())
    usage, gaps = recording.usage(process), _gaps(recording, process, limits)
    peak = max((each.peak_bytes for each in usage), default=0)
    is_high = limits.peak is not None and peak > limits.peak
    if usage and not (gaps or is_high or _lines_over(recording, process, limits)):
        return None

    mask, page = Mask(False), Page()
    shown = for_sharing(recording, mask, is_own_source)
    if is_high:
        _add_peak(page, shown, process, peak, limits.peak or 0)
    if lines := _lines_over(shown, process, limits):
        _add_leaks(page, shown, lines, limits.leaked or 0)
    if gaps or not usage:
        page.add("The test's memory could not be measured in full")
        add_gaps(page, shown, masked_gaps(gaps, mask))
    page.add("For more: forktail report ", shlex.quote(shown.path), cut=False)
    return page.text()
