"""What a reader must know before trusting the figures of a recording."""

from __future__ import annotations

from forktail.lines.page import Page
from forktail.recording import Recording, Selectors
from forktail.wording.notes import BEFORE_ATTACH, estimates, progress, scan_notes
from forktail.wording.numbers import duration
from forktail.wording.recordings import moment
from forktail.wording.text import capitalized


def add_progress(page: Page, recording: Recording) -> None:
    if recording.in_progress:
        page.add((capitalized(progress(recording)), "dim"))


def add_notes(page: Page, recording: Recording) -> None:
    add_progress(page, recording)
    add_heap_notes(page, recording)


def _add_staleness(page: Page, recording: Recording) -> None:
    if not (moments := recording.as_of_ns()):
        return
    stalest = min(moments, key=moments.__getitem__)
    latest, earliest = (moment(recording, each(moments.values())) for each in (max, min))
    text = f"Cut short: heap sizes hold up to {latest}"
    text += f", in {stalest} only up to {earliest}" if earliest != latest else ""
    page.add((f"{text}; counts of allocations may be older", "warning"), cut=False)


def add_heap_notes(page: Page, recording: Recording) -> None:
    if "heap" not in recording.recorded:
        return
    if recording.heap_sample_bytes:
        text = f"Heap figures (~) are {estimates(recording)}"
        page.add((text, "warning"), cut=False)
    _add_staleness(page, recording)
    if recording.attached:
        pause = recording.attach_pause_ns
        cost = "" if pause is None else f"; the longest pause to attach was {duration(pause)}"
        page.add((capitalized(BEFORE_ATTACH) + cost, "dim"), cut=False)


def add_scans(page: Page, recording: Recording, process: Selectors) -> None:
    for note in scan_notes(recording, process):
        page.add((note, "dim"), cut=False)
