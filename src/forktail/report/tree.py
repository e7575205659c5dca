"""The process tree as text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from forktail import bulk
from forktail.analysis.selection import Selection
from forktail.analysis.suppressing import Suppressing
from forktail.analysis.tree_order import in_tree_order
from forktail.lines.notes import add_notes
from forktail.lines.page import Page
from forktail.model.processes import Process, process_id
from forktail.recording import Recording
from forktail.wording.numbers import counted, duration
from forktail.wording.processes import command, ending
from forktail.wording.recordings import heap_size

_DEEPEST_INDENT = 24
_NOTABLE_CPU_NS = 20_000_000


def _lost(recording: Recording) -> Counter[str]:
    leaks = recording.whole_leak_rows(kinds=["lost", "indirect"])
    leaks = leaks.without(bulk.column(Suppressing(recording).judge(leaks)))
    sums = bulk.sums_by(leaks.process, leaks.bytes)
    return Counter({process_id(index): total for index, total in sums.items()})


def add_tree(
    page: Page,
    recording: Recording,
    processes: Sequence[Process],
    begin_ns: int | None = None,
    end_ns: int | None = None,
) -> None:
    """The CPU time is that of the span."""
    has_heap, has_cpu = "heap" in recording.recorded, "cpu" in recording.recorded
    peaks = {usage.process: usage.peak_bytes for usage in recording.usage()} if has_heap else {}
    lost = _lost(recording) if has_heap else Counter()
    cpu: Counter[str | None] = Counter()
    if has_cpu:
        hotspots = recording.hotspot_rows(begin_ns=begin_ns, end_ns=end_ns)
        remainders = recording.remainders(begin_ns=begin_ns, end_ns=end_ns)
        cpu = Selection(hotspots, remainders).by_process()
    unjudged = {gap.process for gap in recording.gaps() if gap.may_hide_leaks}
    errors = Counter(id for error in recording.errors() for id in error.processes)

    def is_passage(process: Process, children: int) -> bool:
        """The moment between a fork and its exec is of no interest unless it has news."""
        has_news = cpu[process.id] >= _NOTABLE_CPU_NS or lost[process.id] or process.id in unjudged
        has_news = has_news or errors[process.id]
        execs = process.origin == "fork" and process.end and process.end.exec
        return bool(execs and children == 1 and not has_news)

    add_notes(page, recording)
    page.space()
    columns = f" {'CPU':>8}" * has_cpu + f" {'PEAK HEAP':>10} {'LOST':>10}" * has_heap
    page.add((f"{'ID':<6}{'PID':>8} {'TIME':>8}{columns}  {'END':<11} COMMAND", "bold"))
    for process, depth in in_tree_order(processes, is_passage):
        lasted = duration(max((process.end_ns or recording.end_ns) - process.start_ns, 0))
        peak = heap_size(recording, peaks.get(process.id, 0))
        peak = peak if process.heap == "recorded" else process.heap
        leaked = "?" if process.id in unjudged else "-"
        leaked = heap_size(recording, lost[process.id]) if lost[process.id] else leaked
        page.add(
            f"{process.id:<6}{process.pid:>8} {lasted:>8}",
            f" {duration(cpu[process.id]):>8}" * has_cpu,
            f" {peak:>10} " * has_heap,
            (f"{leaked:>10}" * has_heap, "bad" if lost[process.id] else "plain"),
            f"  {ending(process):<11} {'  ' * min(depth, _DEEPEST_INDENT)}",
            (f"[{counted(errors[process.id], 'error')}] " if errors[process.id] else "", "bad"),
            ("fork of " if process.origin == "fork" else "", "dim"),
            command(process),
            ("" if process.argv or not process.exe else " [arguments unknown]", "dim"),
        )
