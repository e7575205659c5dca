"""What a recording's page says in words: its heading, processes, gaps, and why a part is empty."""

from __future__ import annotations

from forktail.analysis.gate import Checked
from forktail.analysis.selection import Selection
from forktail.html.frames import text
from forktail.html.payload import Data
from forktail.html.trace import date
from forktail.lines import notes
from forktail.lines.cpu import add_heading
from forktail.lines.hangs import Waits
from forktail.lines.page import Page
from forktail.lines.selection import add_filters
from forktail.lines.suppressions import add_suppressions
from forktail.model.gaps import Gap
from forktail.model.processes import Process, process_index
from forktail.model.usage import Usage
from forktail.recording import Recording
from forktail.recording.masked import MaskedRecording
from forktail.wording import gaps
from forktail.wording.numbers import counted, duration, size
from forktail.wording.processes import ending, quoted
from forktail.wording.recordings import headline_facts, subject

_LONGEST_COMMAND = 1000

_MOST_DEADLOCKS = 5


def _figures(usage: Usage, reachable: int) -> Data:
    return {
        "peak": usage.peak_bytes,
        "rss": usage.peak_rss_bytes or 0,
        "reachable": reachable,
    }


def _process(recording: Recording, process: Process) -> Data:
    end = process.end
    return {
        "id": process.id,
        "pid": process.pid,
        "parent": process_index(process.parent),
        "name": text(process.name),
        "command": text(quoted(process.argv), _LONGEST_COMMAND),
        "arguments": text(quoted(process.argv[1:]), 200),
        "start": max(process.start_ns - recording.start_ns, 0),
        "end": max((process.end_ns or recording.end_ns) - recording.start_ns, 0),
        "ending": ending(process),
        "failed": bool(end and (end.code or end.signal)),
        "forked": process.origin == "fork",
        "running": process.end_ns is None,
        "execs": bool(end and end.exec),
        "heap": process.heap,
    }


def _gaps(recording: Recording) -> list[Data]:
    """The same gap in many processes is one entry."""
    groups: dict[tuple[str, str], list[Gap]] = {}
    for gap in sorted(recording.gaps(), key=lambda gap: not gap.may_hide_leaks):
        groups.setdefault((gaps.headline(gap), gap.reason), []).append(gap)
    return [
        {
            "title": title,
            "reason": text(reason),
            "remedy": text(group[0].remedy),
            "hidesLeaks": group[0].may_hide_leaks,
            "processes": [process_index(gap.process) for gap in group if gap.process],
            "counts": [gaps.shown_count(gap) for gap in group if gap.process],
        }
        for (title, reason), group in groups.items()
    ]


def outline(recording: MaskedRecording, usage: list[Usage]) -> Data:
    facts = headline_facts(recording, usage)
    if sampler := recording.sampler:
        facts.append(f"sampled at {sampler.frequency} Hz")
    host = recording.host and text(f"on {recording.host}", 100)
    reachable = recording.held_by_process("reachable") if usage else {}
    figures = {each.process: _figures(each, reachable[each.process]) for each in usage}
    return {
        "subject": "recording",
        "title": text(subject(recording), _LONGEST_COMMAND) or text(recording.path),
        "facts": list(filter(None, [*facts, date(recording.start_ns), host])),
        "duration": recording.end_ns - recording.start_ns,
        "processes": [
            _process(recording, each) | figures.get(each.id, {}) for each in recording.tree()
        ],
        "gaps": _gaps(recording),
        "sampling": _sampling(recording),
        "notices": _notices(recording),
    }


def _sampling(recording: Recording) -> list[str]:
    """The text report's heading, which says how much is inferred or truncated."""
    page = Page(width=1000)
    if recording.sampler:
        add_heading(page, recording, Selection(recording.hotspot_rows(), recording.remainders()))
    if recording.flight_bytes:
        page.add(
            f"The flight recorder kept only the latest {size(recording.flight_bytes)} of events"
        )
    return page.lines


def _notices(recording: Recording) -> list[str]:
    """What bears on every figure, in the text reports' own words."""
    notes.add_notes(page := Page(width=1000), recording)
    add_filters(page, recording)
    if "heap" in recording.recorded:
        notes.add_scans(page, recording, None)
    if deadlocks := recording.deadlocks():
        waits = Waits(recording, recording.threads())
        for tids in deadlocks[:_MOST_DEADLOCKS]:
            waits.add_deadlock(page, tids, with_source=False)
    return [line.strip() for line in page.lines if line]


def leak_notes(check: Checked) -> list[str]:
    add_suppressions(page := Page(width=1000), check, limit=5)
    return page.lines


def _why_no_heap(recording: Recording) -> str:
    states = {process.heap for process in recording.tree()}
    if "recorded" in states and recording.focus is not None:
        return "No allocation has a stack through the focus."
    if "recorded" in states:
        return "No process that was recorded allocated any memory."
    if states == {"skipped"}:
        return "No heap was recorded: --only or --skip left every process out."
    return "No heap could be recorded; the gaps say why."


def absences(recording: Recording, data: Data) -> Data:
    """Of each part that was asked for and has nothing, why; and whether that is all of them."""
    absent = {}
    if "sites" in data and not len(data["sites"]["process"]):
        absent["heap"] = _why_no_heap(recording)
    if recording.sampler and not len(data["cpu"]["samples"]["time"]):
        period = duration(10**9 // recording.sampler.frequency)
        absent["cpu"] = (
            f"No CPU sample was taken: one is due after each {period} on a CPU. Raise -F for a "
            "short program, or add --off-cpu for one that waits."
        )
    if "cpu" in absent and recording.focus is not None:
        absent["cpu"] = "No CPU sample has a stack through the focus."
    if "waits" in data and not len(data["waits"]["samples"]["time"]):
        absent["off-cpu"] = "No thread was seen waiting."
    if "trace" in recording.recorded and not data["events"]:
        absent["trace"] = "No tracepoint fired; forktail events --list shows those of a binary."
    empty = len(absent) == len(recording.recorded) and not data.get("errors", {}).get("rows")
    if empty and recording.ended_by is None:
        state = "is still being made" if recording.in_progress else "was cut short"
        absent = {"start": f"It {state}, and has {counted(len(recording.tree()), 'process')}."}
    return {"absent": absent, "empty": empty}
