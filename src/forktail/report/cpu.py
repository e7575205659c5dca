"""What every view of CPU time starts with, and the ways in which its rows are written."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from forktail.analysis.hotspots import module_name
from forktail.model.cpu import SYSCALL, Hotspot, Remainder
from forktail.model.frames import Frame
from forktail.recording import Recording
from forktail.report.labels import brief_name
from forktail.report.page import Page, Piece, counted, duration

_AGENT_ADVICE_SHARE = 0.05
_REMAINDERS = {
    "system": ("[system time]", "this user may not sample the kernel; see forktail doctor"),
    "lost": ("[lost samples]", "the collector fell behind"),
    "unsampled": ("[unsampled]", "short processes, and time between samples"),
    "agent": ("[forktail agent]", "recording the heap and events"),
}


@dataclass(frozen=True)
class Selection:
    """The time that a view divides up."""

    hotspots: Sequence[Hotspot]
    remainders: Sequence[Remainder] = ()
    off_cpu: bool = False

    @property
    def total_ns(self) -> int:
        return sum(h.cpu_ns for h in self.hotspots) + sum(r.cpu_ns for r in self.remainders)

    def by_process(self) -> Counter[str | None]:
        sums: Counter[str | None] = Counter()
        for hotspot in self.hotspots:
            sums[hotspot.process] += hotspot.cpu_ns
        for remainder in self.remainders:
            sums[remainder.process] += remainder.cpu_ns
        return sums

    def by_kind(self) -> Counter[str]:
        sums: Counter[str] = Counter()
        for remainder in self.remainders:
            sums[remainder.kind] += remainder.cpu_ns
        return sums


def percent(part: int, whole: int) -> str:
    if not part or not whole:
        return "-"
    return f"{100 * part / whole:.1f}%" if part * 2000 >= whole else "<0.1%"


def function_label(frame: Frame, room: int) -> list[Piece]:
    """Its name, shortened to `room` by dropping parameters, and then its module."""
    module = module_name(frame)
    if frame.module == SYSCALL:
        return [f"system call {frame.function or frame.offset}"]
    if not frame.function:
        start = frame.offset if frame.entry is None else frame.entry
        return ["[lost]" if start is None else f"{module}+{start:#x}"]
    fits = len(frame.function) + len(module) + 2 <= room
    return [frame.function if fits else brief_name(frame), (f"  {module}", "dim")]


def remainder_rows(selection: Selection) -> list[tuple[int, list[Piece]]]:
    return [
        (ns, [(_REMAINDERS[kind][0], "warning"), (f"  {_REMAINDERS[kind][1]}", "dim")])
        for kind, ns in selection.by_kind().most_common()
    ]


def add_heading(page: Page, recording: Recording, selection: Selection) -> None:
    samples = sum(hotspot.samples for hotspot in selection.hotspots)
    sampler = recording.sampler
    if selection.off_cpu:
        threads = len({(hotspot.process, hotspot.tid) for hotspot in selection.hotspots})
        title, facts = "Waiting: ", f" in {counted(threads, 'thread')}"
    else:
        how = f" at {sampler.frequency} Hz by {sampler.name}" if sampler else ""
        title, facts = "CPU time: ", f", {counted(samples, 'sample')}{how}"
    for quality in ("inferred", "truncated"):
        if part := sum(each.cpu_ns for each in selection.hotspots if each.quality == quality):
            facts += f", {percent(part, selection.total_ns)} {quality}"
    page.add((title, "bold"), duration(selection.total_ns), facts)


def add_agent_advice(page: Page, selection: Selection) -> None:
    if (ns := selection.by_kind()["agent"]) > _AGENT_ADVICE_SHARE * selection.total_ns:
        text = f"forktail's agent took {percent(ns, selection.total_ns)} of the CPU time"
        page.add(f"  {text}; for a true profile, record with --cpu alone")
