"""The process tree as text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from forktail.model.processes import Process
from forktail.recording import Recording
from forktail.report.labels import command, ending
from forktail.report.page import Page, duration, size

_DEEPEST_INDENT = 24


def add_tree(page: Page, recording: Recording, processes: Sequence[Process]) -> None:
    peaks = {usage.process: usage.peak_bytes for usage in recording.usage()}
    lost: Counter[str] = Counter()
    for leak in recording.leaks(kinds=["lost", "indirect"]):
        lost[leak.process] += leak.bytes
    unjudged = {gap.process for gap in recording.gaps() if gap.may_hide_leaks}

    chosen = {process.id for process in processes}
    children: dict[str | None, list[Process]] = {}
    for process in processes:
        children.setdefault(process.parent if process.parent in chosen else None, []).append(
            process
        )

    heading = f"{'ID':<6}{'PID':>8} {'TIME':>8} {'PEAK HEAP':>10} {'LOST':>10}  {'END':<11} COMMAND"
    page.add((heading, "bold"))
    pending = [(process, 0) for process in reversed(children.get(None, []))]
    while pending:
        process, depth = pending.pop()
        below = children.get(process.id, [])
        # The moment between a fork and its exec is of no interest unless it has something to show.
        is_passage = (
            process.origin == "fork" and process.end and process.end.exec and len(below) == 1
        )
        if is_passage and not lost[process.id] and process.id not in unjudged:
            pending.append((below[0], depth))
            continue
        pending += [(child, depth + 1) for child in reversed(below)]

        lasted = duration(max((process.end_ns or recording.end_ns) - process.start_ns, 0))
        peak = size(peaks.get(process.id, 0)) if process.heap == "recorded" else process.heap
        leaked = (
            size(lost[process.id]) if lost[process.id] else "?" if process.id in unjudged else "-"
        )
        page.add(
            f"{process.id:<6}{process.pid:>8} {lasted:>8} {peak:>10} ",
            (f"{leaked:>10}", "bad" if lost[process.id] else "plain"),
            f"  {ending(process):<11} {'  ' * min(depth, _DEEPEST_INDENT)}",
            ("fork of " if process.origin == "fork" else "", "dim"),
            command(process),
        )
