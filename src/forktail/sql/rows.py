"""A recording's rows, as values in the order of the schema's columns.

DuckDB spreads out the two kinds that are many: a row here holds all of a stack's frames, or all
of a hotspot's samples, as lists.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from typing import Any

from forktail.analysis.frame_map import FrameMap
from forktail.analysis.hotspots import TRUNCATED
from forktail.analysis.names import function_name, stable_name
from forktail.analysis.views import view
from forktail.model.frames import Frame, Stack, down_to_entry
from forktail.model.processes import End
from forktail.output.memo import Memo
from forktail.output.sources import Source
from forktail.recording import Recording
from forktail.sql.schema import TABLES
from forktail.sql.view_tables import VIEW_TABLES
from forktail.wording.notes import NO_EVENTS, why_empty

Rows = Iterator[tuple[Any, ...]]


def _digest(text: str) -> bytes:
    return hashlib.blake2s(text.encode(errors="backslashreplace"), digest_size=8).digest()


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
    if source.recording and table in VIEW_TABLES and TABLES[table].needs in source.parts:
        return why_empty(source.recording, view(source.recording, VIEW_TABLES[table][1].name))
    return None


class RecordingRows:
    """`stacks` comes after the tables that refer to stacks, and `places` after that."""

    def __init__(self, source: Source, recording: Recording) -> None:
        self._recording = recording
        self._salt = _digest(f"{source.host}/{source.name}/{source.uuid}")
        self._places: Memo[Frame, int] = Memo(self._add_place)
        self._numbers = FrameMap(self._places.__getitem__)
        self._digests = [b""]
        self._names = [""]
        """These two are by a place's number."""
        self._ids: dict[tuple[int, bool], int] = {}
        self._stacks: dict[int, tuple[Stack, list[int], bool]] = {}

    def _add_place(self, frame: Frame, number: int) -> int:
        self._digests.append(_digest(ascii(frame)))
        self._names.append(stable_name(frame))
        return number

    def _id(self, stack: Stack, complete: bool) -> int:
        """From its frames, so that it does not depend on which tables are read, and from the
        recording, so that a join on it alone is right across many."""
        if (found := self._ids.get((id(stack), complete))) is None:
            places = self._numbers(stack or (TRUNCATED,))
            content = b"".join([self._salt, *map(self._digests.__getitem__, places)])
            digest = hashlib.blake2b(content + bytes([complete]), digest_size=8).digest()
            found = self._ids[id(stack), complete] = int.from_bytes(digest) >> 1
            self._stacks.setdefault(found, (stack, places, complete))
        return found

    def of_table(self, name: str) -> Rows:
        if name in VIEW_TABLES:
            return VIEW_TABLES[name][0].rows(self._recording, self._id)
        rows: Rows = getattr(self, name)()
        return rows

    def processes(self) -> Rows:
        has_heap = "heap" in self._recording.recorded
        peaks = {
            each.process: (each.peak_bytes, each.peak_rss_bytes)
            for each in (self._recording.usage() if has_heap else ())
        }
        scans = self._recording.scans() if has_heap else ()
        scanned = {scan.process: scan.time_ns for scan in scans if scan.stands}
        for p in self._recording.tree():
            end = p.end or End()
            who = p.id, p.parent, p.pid, p.name, p.exe, p.argv, p.names
            life = p.origin, p.start_ns, p.end_ns, end.code, end.signal, end.exec
            yield *who, *life, p.heap, *peaks.get(p.id, (None, None)), scanned.get(p.id)

    def memory(self) -> Rows:
        for usage in self._recording.usage():
            for each in usage.timeline:
                yield (
                    usage.process,
                    each.time_ns,
                    each.heap_bytes,
                    each.mapped_bytes,
                    each.rss_bytes,
                )

    def stacks(self) -> Rows:
        """Each has the numbers of its `places`, where the table has the names of its functions."""
        for id, (stack, places, complete) in self._stacks.items():
            own = places[: len(down_to_entry(stack))] if complete else places
            names = "\n".join(map(self._names.__getitem__, own)) + "\n[truncated]" * (not complete)
            yield id, _digest(names).hex(), places, complete

    def places(self) -> Rows:
        for f, number in self._places.items():
            address = f.offset - (1 << 64) if f.offset and f.offset >> 63 else f.offset
            yield number, function_name(f), f.file, f.line, f.module, address, f.inlined, f.symbol
