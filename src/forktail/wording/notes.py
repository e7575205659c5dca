"""What must be said beside a recording's figures."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from forktail.model.heap import Scan
from forktail.recording import Recording, Selectors
from forktail.wording.numbers import counted, duration, size
from forktail.wording.recordings import lasted, moment
from forktail.wording.selection import selection_notes, why_none_chosen

if TYPE_CHECKING:
    from forktail.analysis.views import View

NO_EVENTS = "no tracepoint that --trace chose was reached"
BEFORE_ATTACH = "blocks from before the attach are not counted"
UNCHECKED_BEFORE_ATTACH = "blocks from before the attach are not checked"


def why_empty(recording: Recording, view: View) -> str | None:
    """None if it is not. Having no leaks is only said where everything was checked."""
    if view.rows:
        return None
    blind = [gap for gap in view.gaps if gap.may_hide_leaks or gap.what == "cpu"]
    if view.definition.of_heap and all(process.heap == "skipped" for process in recording.tree()):
        cause = "--only or --skip left every process out"
    elif blind:
        cause = f"not everything could be recorded ({blind[0].reason}; {blind[0].remedy})"
    elif narrow := why_none_chosen(recording, view):
        cause = narrow
    elif view.estimated:
        cause = "no sampled block belongs in it; record with a smaller --heap-sample"
    else:
        cause = view.definition.empty.format(lasted=lasted(recording))
    return cause


def notes(recording: Recording, views: Sequence[View]) -> list[str]:
    causes = ((view.name, why_empty(recording, view)) for view in views)
    found = [f"the {name} view is empty: {cause}" for name, cause in causes if cause]
    found += selection_notes(recording, views)
    if any(view.estimated for view in views):
        found.append(f"heap figures are {estimates(recording)}")
    if recording.attached and any(view.definition.of_heap for view in views):
        found.append(BEFORE_ATTACH)
    if any(view.definition.of_verdicts for view in views):
        found += scan_notes(recording, None)
    if recording.in_progress:
        found.append(progress(recording))
    return found


def _describe_scans(recording: Recording, scans: list[Scan]) -> str:
    first, last = min(scan.time_ns for scan in scans), max(scan.time_ns for scan in scans)
    start, end = moment(recording, first), moment(recording, last)
    when = f"at {end}" if start == end else f"between {start} and {end}"
    pause = duration(max(scan.pause_ns for scan in scans))
    if scans[1:]:
        who = counted(len(scans), "process")
        return f"{who} were scanned while running {when}; each paused {pause} at most"
    return f"{scans[0].process} was scanned while running {when}; paused {pause}"


def scan_notes(recording: Recording, process: Selectors) -> list[str]:
    """Which verdicts are those of a moment, and not of an exit."""
    standing = [scan for scan in recording.scans(process) if scan.stands]
    return [_describe_scans(recording, standing)] if standing else []


def estimates(recording: Recording) -> str:
    return f"estimates, from one sample in every {size(recording.heap_sample_bytes)} allocated"


def progress(recording: Recording) -> str:
    return f"the recording is in progress: this is its first {lasted(recording)}"
