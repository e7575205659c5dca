"""What every view of CPU time starts with, and the ways in which its rows are written."""

from __future__ import annotations

from forktail.analysis.hotspots import module_name
from forktail.analysis.names import REMAINDERS, function_name
from forktail.analysis.selection import Selection
from forktail.lines.page import Page, Piece
from forktail.model.frames import Frame
from forktail.recording import Recording
from forktail.wording.frames import brief_name
from forktail.wording.numbers import counted, duration, percent

_AGENT_ADVICE_SHARE = 0.05
_CAUSES = {
    "system": "this user may not sample the kernel; see forktail doctor",
    "lost": "the collector fell behind",
    "unsampled": "short processes, and time between samples",
    "agent": "recording the heap and events",
}


def function_label(frame: Frame, room: int) -> list[Piece]:
    """Its name, shortened to `room` by dropping parameters, and then its module."""
    module = module_name(frame)
    if frame.kind == "syscall":
        return [function_name(frame).strip("[]")]
    if not frame.function:
        return [function_name(frame)]
    fits = len(frame.function) + len(module) + 2 <= room
    return [frame.function if fits else brief_name(frame), (f"  {module}", "dim")]


def remainder_rows(selection: Selection) -> list[tuple[int, list[Piece]]]:
    return [
        (ns, [(function_name(REMAINDERS[kind]), "warning"), (f"  {_CAUSES[kind]}", "dim")])
        for kind, ns in selection.by_kind().most_common()
    ]


def add_heading(page: Page, recording: Recording, selection: Selection) -> None:
    samples, sampler = selection.samples, recording.sampler
    if selection.off_cpu:
        title, facts = "Waiting: ", f" in {counted(selection.thread_count, 'thread')}"
    else:
        how = f" at {sampler.frequency} Hz by {sampler.name}" if sampler else ""
        title, facts = "CPU time: ", f", {counted(samples, 'sample')}{how}"
    for quality in ("inferred", "truncated"):
        if part := selection.by_quality()[quality]:
            facts += f", {percent(part, selection.total_ns)} {quality}"
    page.add((title, "bold"), duration(selection.total_ns), facts)


def add_agent_advice(page: Page, selection: Selection) -> None:
    if (ns := selection.by_kind()["agent"]) > _AGENT_ADVICE_SHARE * selection.total_ns:
        text = f"forktail's agent took {percent(ns, selection.total_ns)} of the CPU time"
        page.add(f"  {text}; for a true profile, record with --cpu alone")
