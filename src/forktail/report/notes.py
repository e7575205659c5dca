"""What a reader must know before trusting the figures of a recording."""

from __future__ import annotations

from forktail.model.heap import Scan
from forktail.recording import Recording
from forktail.recording.recording import Selectors
from forktail.report.page import Page, counted, duration, size


def about(recording: Recording) -> str:
    """The mark before a heap figure that is an estimate."""
    return "~" if recording.heap_sample_bytes else ""


def heap_size(recording: Recording, count: int) -> str:
    return about(recording) + size(count)


def moment(recording: Recording, time_ns: int) -> str:
    return f"+{duration(max(time_ns - recording.start_ns, 0))}"


def add_progress(page: Page, recording: Recording) -> None:
    if recording.in_progress:
        lasted = duration(recording.end_ns - recording.start_ns)
        page.add((f"The recording is in progress: this is its first {lasted}", "dim"))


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
    if mean := recording.heap_sample_bytes:
        text = f"Heap figures (~) are estimates, from one sample in every {size(mean)} allocated"
        page.add((text, "warning"), cut=False)
    _add_staleness(page, recording)
    if recording.attached:
        pause = recording.attach_pause_ns
        cost = "" if pause is None else f"; the longest pause to attach was {duration(pause)}"
        page.add((f"Blocks from before the attach are not counted{cost}", "dim"), cut=False)


def _describe(recording: Recording, scans: list[Scan]) -> str:
    first, last = min(scan.time_ns for scan in scans), max(scan.time_ns for scan in scans)
    start, end = moment(recording, first), moment(recording, last)
    when = f"at {end}" if start == end else f"between {start} and {end}"
    pause = duration(max(scan.pause_ns for scan in scans))
    if scans[1:]:
        who = counted(len(scans), "process")
        return f"{who} were scanned while running {when}; each paused {pause} at most"
    return f"{scans[0].process} was scanned while running {when}; paused {pause}"


def add_scans(page: Page, recording: Recording, process: Selectors) -> None:
    """Which verdicts are those of a moment, and not of an exit."""
    if standing := [scan for scan in recording.scans(process) if scan.stands]:
        page.add((_describe(recording, standing), "dim"), cut=False)
