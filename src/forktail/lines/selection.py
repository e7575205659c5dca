"""What a report says of the part of a recording that it is about."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from forktail.lines.notes import add_notes
from forktail.lines.page import Page
from forktail.wording.numbers import duration, percent
from forktail.wording.selection import count_notes, end_notes, filter_notes, peak_notes
from forktail.wording.text import capitalized

if TYPE_CHECKING:
    from forktail.analysis.selection import Selection
    from forktail.model.usage import Period
    from forktail.recording import Recording


def add_filters(page: Page, recording: Recording) -> None:
    for note in filter_notes(recording):
        page.add((capitalized(note), "dim"), cut=False)


def add_share(page: Page, focused: Selection, whole: Selection) -> None:
    """A truncated stack may have lost the very frame that the focus is on."""
    if not focused.total_ns:
        page.add((f"None of the {duration(whole.total_ns)} here has such a stack", "dim"))
    else:
        part = percent(focused.total_ns, whole.total_ns)
        page.add((f"They are {part} of {duration(whole.total_ns)}", "dim"))
    if cut := whole.by_quality()["truncated"]:
        text = f"Truncated stacks have {percent(cut, whole.total_ns)} of the whole"
        page.add((f"{text}; any that was cut below the focus is left out", "warning"), cut=False)


def add_heap_heading(page: Page, recording: Recording, *, has_whole_processes: bool = True) -> None:
    add_notes(page, recording)
    add_filters(page, recording)
    if has_whole_processes and recording.focus is not None:
        page.add(("A process's heap, mappings and RSS are still those of all its stacks", "dim"))


def add_edges(page: Page, periods: Sequence[Period], *, with_levels: bool) -> None:
    levels = peak_notes(periods) + end_notes(periods) if with_levels else []
    for note in count_notes(periods) + levels:
        page.add((capitalized(note), "dim"), cut=False)
