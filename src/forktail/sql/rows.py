"""The rows of the small tables, as values in the order of the schema's columns."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from forktail.analysis.views import view
from forktail.model.processes import End, process_id
from forktail.output.sources import Source
from forktail.recording import Recording
from forktail.sql.schema import LOCK_TABLES, TABLES
from forktail.sql.view_tables import VIEW_TABLES
from forktail.wording.notes import NO_EVENTS, why_empty

Rows = Iterator[tuple[Any, ...]]


def recordings(source: Source) -> Rows:
    if not (it := source.recording):
        start = source.events.start_ns if source.events else None
        yield source.uuid, source.path, [], start, None, None, None, [*source.parts], *source.state
        return
    run = it.command, it.start_ns, it.end_ns, it.status, it.ended_by
    yield source.uuid, source.path, *run, it.recorded, *source.state


def gaps(source: Source) -> Rows:
    return ((g.process, g.what, g.code, g.count, g.reason, g.remedy) for g in source.gaps())


def why_none(source: Source, table: str) -> str | None:
    """For a table with no rows, if it is one of measurements that were asked for."""
    if table == "events" and "trace" in source.parts:
        return NO_EVENTS if source.recording else "the trace has no events"
    if source.recording and table == "errors" and "heap" in source.parts:
        from forktail.analysis.error_gate import blindness

        causes = [it for it in blindness(source.recording) if it.code != "sampled"]
        return (
            f"{causes[0].reason}; {causes[0].remedy}" if causes else None
        )  # queries tell the rest
    if source.recording and table in LOCK_TABLES and "off-cpu" in source.parts:
        is_old = not source.recording.tells_of_locks
        return "it is from a release that did not record locks; record again" if is_old else None
    if source.recording and table in VIEW_TABLES and TABLES[table].needs in source.parts:
        return why_empty(source.recording, view(source.recording, VIEW_TABLES[table][1].name))
    return None


def processes(recording: Recording) -> Rows:
    has_heap = "heap" in recording.recorded
    usage, scans = (recording.usage(), recording.scans()) if has_heap else ([], [])
    peaks = {each.process: (each.peak_bytes, each.peak_rss_bytes) for each in usage}
    scanned = {scan.process: scan.time_ns for scan in scans if scan.stands}
    for p in recording.tree():
        end = p.end or End()
        who = p.id, p.parent, p.pid, p.name, p.exe, p.argv, p.names
        life = p.origin, p.start_ns, p.end_ns, end.code, end.signal, end.exec
        yield *who, *life, p.heap, *peaks.get(p.id, (None, None)), scanned.get(p.id)


def instructions(recording: Recording) -> Rows:
    for it in recording.instruction_rows():
        frame, code = it.frame, it.instruction
        who = process_id(it.process), it.function, frame.module, (code or frame).offset
        what = code and code.text, code and code.target_name
        source = frame.function if frame.inlined else None, frame.file, frame.line
        yield *who, *what, *source, it.samples, it.cpu_ns, it.problem


def memory(recording: Recording) -> Rows:
    for usage in recording.usage():
        for each in usage.timeline:
            rss = each.rss_bytes, each.private_bytes, each.shared_bytes, each.file_bytes
            yield usage.process, each.time_ns, each.heap_bytes, each.mapped_bytes, *rss


def readings(recording: Recording) -> Rows:
    timeline = recording.site_timeline()
    for index, pace in timeline.paces.items():
        for at, allocations in zip(*pace, strict=True):
            yield process_id(index), at + timeline.epoch_ns, allocations
