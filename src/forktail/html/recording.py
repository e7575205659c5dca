"""The page of a recording."""

from __future__ import annotations

from bisect import bisect_right
from contextlib import suppress
from functools import cache

from forktail import bulk
from forktail.analysis import gate, views
from forktail.analysis.blame import is_own_source
from forktail.analysis.selection import narrowed_check
from forktail.analysis.suppressing import DEFAULT_RULES, Rules
from forktail.errors import InputError
from forktail.html import cpu, events, heap, instructions, leak_roots, outline
from forktail.html.document import Written, report
from forktail.html.holders import holder_list
from forktail.html.limits import USUAL, Limits
from forktail.html.payload import Data, column
from forktail.html.plain_view import plain_view
from forktail.html.sources import excerpts, staleness
from forktail.html.stacks import Stacks
from forktail.html.threads import Threads
from forktail.masking import Mask
from forktail.model.processes import NOBODY, Process, process_index
from forktail.recording import Recording
from forktail.recording.masked import MaskedRecording, for_sharing
from forktail.recording.stacks.tree import ROOT
from forktail.wording.numbers import counted, duration

_NOTABLE_STEP_NS = 100_000
_TIMELINES = {"samples": "cpu", "waits": "waits"}
"""Where the scripts look for each."""


def _event_table(
    recording: MaskedRecording,
    stacks: Stacks,
    threads: Threads,
    limits: Limits,
    progress: events.Progress,
) -> Data | None:
    if not (trace := recording.event_trace):
        return None
    thinned = events.read(trace, lambda event: event.context["pid"], limits.events, progress)
    if not (rows := events.masked_rows(trace, thinned, recording.mask)):
        return None
    by_pid: dict[object, list[Process]] = {}
    for process in recording.tree():
        by_pid.setdefault(process.pid, []).append(process)

    def owner(row: events.Row) -> int:
        if not (images := by_pid.get(row.lane)):
            return NOBODY
        after = bisect_right(images, row.kept.time_ns, key=lambda process: process.start_ns)
        return process_index(images[max(after - 1, 0)].id)

    counters = [each.name for each in recording.tracepoints() if each.kind == "counter"]
    owners = list(map(owner, rows))
    table = events.table(trace, rows, owners, threads, recording.start_ns, counters, limits)

    @cache
    def stack(id: int | None) -> int:
        with suppress(InputError):  # it was in a damaged packet
            if id is not None:
                return int(stacks.shown(bulk.column([recording.event_stack_number(id)]))[0])
        return ROOT

    fields = (row.kept.event.fields for row in rows)
    table["stack"] = column(stack(events.first_integer(each, (events.STACK,))) for each in fields)
    return stacks.table("events", "events", table, table["weight"])


def _coarsened(data: Data) -> dict[str, str]:
    found = {}
    for name, what in (("cpu", "CPU samples"), ("waits", "waits")):
        if name in data and (step := data[name]["samples"]["step"]) > _NOTABLE_STEP_NS:
            found[f"{name} times"] = f"the times of {what} only to {duration(step)}"
    strides = [data["sites"][name]["stride"] for name in ("counts", "levels") if "sites" in data]
    if max(strides, default=1) > 1:
        found["steps"] = f"only one in {max(strides)} of the heap's readings"
    return {key: f"To keep the page small, it has {text}." for key, text in found.items()}


def recording_page(
    whole: Recording,
    *,
    rules: Rules = DEFAULT_RULES,
    with_source: bool = True,
    keep_secrets: bool = False,
    progress: events.Progress = lambda *_: None,
    limits: Limits = USUAL,
) -> Written:
    recording = for_sharing(whole, Mask(keep_secrets), is_own_source if with_source else None)
    usage = recording.usage() if "heap" in recording.recorded else []
    data: Data = {}
    names = [*(process.name for process in recording.tree()), "[unseen processes]"]
    stacks = Stacks(recording.stack_table, names)
    threads = Threads(limits.threads)
    if "heap" in recording.recorded:
        progress("Adding up the heap", 0, 0)
        # First, since it needs much memory for a moment, and the leaks keep theirs.
        data["sites"] = heap.site_table(recording, stacks, limits)
        check = narrowed_check(recording, gate.check(recording, rules=rules))
        data["leaks"] = heap.leak_table(check, stacks)
        data["growth"] = heap.growth_table(recording, stacks, limits, data["sites"])
        data["scans"] = heap.scan_list(recording)
        data["memory"] = heap.memory_table(recording, usage)
        data["memoryNotes"] = heap.memory_notes(recording, usage)
        data["estimated"] = bool(recording.heap_sample_bytes)
        data["suppressed"] = leak_roots.suppressed(check)
        data["crashed"] = [process_index(gap.process) for gap in check.crashed]
        data["leakNotes"] = list(map(recording.mask.path, outline.leak_notes(check)))
        if recording.tells_of_holders:
            data["holders"] = holder_list(recording, with_source, limits.holders)
    if errors := gate.notable_errors(recording, rules):
        from forktail.html.errors import error_list

        data["errors"] = error_list(recording, errors, with_source, limits.errors)
    if recording.tells_of_locks and (locks := recording.locks()):
        from forktail.html.locks import lock_list

        data["locks"] = lock_list(recording, locks)
    progress("Adding up samples", 0, 0)
    data["views"] = {}
    for each in views.available(recording):
        if each.timeline:
            timed = cpu.time_view(recording, each, stacks, threads, limits)
            data[_TIMELINES[each.timeline]] = timed
        elif not each.has_own_panels:
            leaks = check.rows if each.of_verdicts else None
            view = views.view(recording, each.name, leaks=leaks)
            data["views"][each.name] = plain_view(view, stacks)
    if with_source and recording.sampler:
        data["instructions"] = instructions.listings(recording)
    if "trace" in recording.recorded:
        data["events"] = _event_table(recording, stacks, threads, limits, progress)
    progress("Writing the page", 0, 0)
    data |= outline.outline(recording, usage)  # with any damage that reading the events has met
    tree, data["pruned"] = stacks.finish(limits.nodes)
    data["pruned"] |= _coarsened(data) | threads.notes()
    data["threads"] = threads.data()
    data |= tree | outline.absences(recording, data)
    if with_source:
        data["sources"], left_out = excerpts(recording, stacks.frames, limits.source_bytes)
        data["notices"] += staleness(recording, stacks.frames)
        if left_out:
            files = counted(left_out, "file")
            data["pruned"]["source"] = f"To keep the page small, the source of {files} is left out."
    return report(data, recording.mask)
