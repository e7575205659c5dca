"""Perfetto's protobuf trace: the tree, memory, samples, waits and events on one timeline."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import BinaryIO

from forktail.analysis.views import available, named
from forktail.bulk import column
from forktail.ctf import Trace
from forktail.exports.job import Job
from forktail.exports.perfetto import events, profile
from forktail.exports.perfetto.callstacks import Callstacks
from forktail.exports.perfetto.packets import Packets
from forktail.masking import Mask
from forktail.masking.events import EventMask, learn_events
from forktail.output.exported import Exported
from forktail.output.sources import trace_gaps
from forktail.recording.masked import masked_gaps
from forktail.wording.gaps import gap_notes
from forktail.wording.notes import NO_EVENTS
from forktail.wording.numbers import counted


def write(job: Job, file: BinaryIO) -> Exported:
    recording = job.recording
    chosen_views = [named(job.view_name)] if job.view_name else available(recording)
    processes = recording.tree(job.process)
    is_skipped = job.process and all(each.heap == "skipped" for each in processes)
    if not job.view_name and is_skipped:
        chosen_views = [each for each in chosen_views if not each.of_heap]
    if not job.view_name and (job.begin_ns, job.end_ns) != (None, None):
        chosen_views = [each for each in chosen_views if each.has_periods]
    if not job.view_name and job.thread:
        chosen_views = [each for each in chosen_views if each.timeline]
    views = [job.view(each.name) for each in chosen_views]
    packets = Packets(file, recording.start_ns)
    profile.add_processes(packets, job, views)
    callstacks = Callstacks(packets, recording.stack_table)
    profile.add_views(packets, callstacks, job, views)
    count = 0
    if "trace" in recording.recorded:
        pids = {each.pid for each in processes} if job.process else None
        begin, end = job.begin_ns or 0, job.end_ns or 1 << 64
        chosen = (
            event
            for event in recording.events()
            if begin <= (event.time_ns or 0) <= end and (not pids or event.context["pid"] in pids)
        )
        kinds = {each.name: each.kind for each in recording.tracepoints()}

        @cache
        def callstack(id: int) -> int:
            stack = column([recording.event_stack_number(id)])
            return callstacks.interned(recording.stack_table.unmarked(stack))[0]

        count = events.add_events(packets, chosen, kinds, callstack)

    exported = job.exported(*views, gaps=recording.gaps(job.process))
    if not views and not count and "trace" in recording.recorded:
        exported.notes.insert(0, f"the export is empty but for the processes: {NO_EVENTS}")
    if not job.view_name and not is_skipped:
        lacks = "threads" if job.thread else "periods"
        left_out = (each.name for each in available(recording) if each not in chosen_views)
        exported.notes.extend(f"the {it} view is left out: it has no {lacks}" for it in left_out)
    if count and (recording.filters or job.thread):
        exported.notes.append("events are chosen only by process and time, and keep whole stacks")
    packets.add_notes(exported.notes)
    parts = [counted(len(processes), "process"), exported.summary, counted(count, "event")]
    return replace(exported, summary=", ".join(filter(None, parts)))


def write_trace(
    trace: Trace, file: BinaryIO, begin_ns: int | None, end_ns: int | None, keep_secrets: bool
) -> Exported:
    """Of any CTF trace."""
    learn_events(mask := Mask(keep_secrets), trace)
    packets = Packets(file, max(trace.start_ns or 0, 0))
    chosen = EventMask(mask, trace)(trace.events(begin=begin_ns, end=end_ns))
    count = events.add_events(packets, chosen, {}, None)
    gaps = masked_gaps(trace_gaps(trace), mask)
    notes = ["the export is empty: the trace has no events here"] * (not count) + gap_notes(gaps)
    packets.add_notes(notes := mask.notes() + notes)
    return Exported(counted(count, "event"), {"events": count}, notes, gaps, len(mask.masked))
