"""What a view adds up to, and what must be said beside its figures."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from forktail.analysis.views import View
from forktail.model.gaps import Gap
from forktail.model.views import Unit
from forktail.recording import Recording
from forktail.report.notes import add_scans
from forktail.report.page import Page, counted, duration, size

TITLES = {
    "cpu": "CPU time",
    "off-cpu": "Waiting",
    "allocated": "Allocated",
    "peak": "Peak heap",
    "leaks": "Leaks",
}
NO_EVENTS = "no tracepoint that --trace chose was reached"
BEFORE_ATTACH = "blocks from before the attach are not counted"


def amount(value: int, unit: Unit, estimated: bool = False) -> str:
    return "~" * estimated + (size(value) if unit == "bytes" else duration(value))


def why_empty(recording: Recording, view: View) -> str | None:
    """None if it is not. Having no leaks is only said where everything was checked."""
    if view.rows:
        return None
    lasted = duration(recording.end_ns - recording.start_ns)
    blind = [gap for gap in view.gaps if gap.may_hide_leaks or gap.what == "cpu"]
    if view.unit != "ns" and all(process.heap == "skipped" for process in recording.tree()):
        cause = "--only or --skip left every process out"
    elif blind:
        cause = f"not everything could be recorded ({blind[0].reason}; {blind[0].remedy})"
    elif view.unit == "ns":
        state = "ran" if view.name == "cpu" else "waited"
        cause = f"no chosen thread {state} long enough to be sampled in a recording of {lasted}"
    elif view.estimated:
        cause = "no sampled block belongs in it; record with a smaller --heap-sample"
    elif view.name == "leaks":
        cause = "nothing leaked, or all that did is suppressed"
    else:
        cause = "the chosen processes allocated nothing"
    return cause


def gap_notes(gaps: Sequence[Gap]) -> list[str]:
    """One for each cause, however many processes have it."""
    processes: Counter[tuple[str, str]] = Counter()
    for gap in gaps:
        processes[gap.reason, gap.remedy] += bool(gap.process)
    return [
        f"gap{' in ' + counted(count, 'process') if count else ''}: {reason}; {remedy}"
        for (reason, remedy), count in processes.items()
    ]


def notes(recording: Recording, views: Sequence[View]) -> list[str]:
    causes = ((view.name, why_empty(recording, view)) for view in views)
    found = [f"the {name} view is empty: {cause}" for name, cause in causes if cause]
    if any(view.estimated for view in views):
        mean = size(recording.heap_sample_bytes)
        found.append(f"heap figures are estimates, from one sample in every {mean} allocated")
    if recording.attached and any(view.unit == "bytes" for view in views):
        found.append(BEFORE_ATTACH)
    if any(view.name == "leaks" for view in views):
        add_scans(page := Page(width=1000), recording, None)
        found += page.lines
    if recording.in_progress:
        lasted = duration(recording.end_ns - recording.start_ns)
        found.append(f"the recording is in progress: this is its first {lasted}")
    return found
