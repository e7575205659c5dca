"""pprof's gzipped profile.proto. Its field numbers are named in the comments."""

from __future__ import annotations

import gzip
import io
from collections.abc import Iterator
from typing import BinaryIO

from forktail import bulk
from forktail.analysis.names import distinct_name, function_name
from forktail.analysis.views import View, Weights
from forktail.exports.job import Job
from forktail.exports.wire import message, messages, number, text, varint, varints
from forktail.model.frames import Frame
from forktail.model.processes import process_or_none
from forktail.output.exported import Exported
from forktail.output.memo import Memo
from forktail.wording.text import printable

_ALL_RESOLVED = b"".join(number(field, 1) for field in (7, 8, 9, 10))  # has_functions and so on


class _Profile:
    def __init__(self, job: Job) -> None:
        self._job = job
        self.parts: list[bytes] = [text(6, "")]  # string_table
        self._strings: Memo[str, int] = Memo(self._add_string)
        self._mappings: Memo[str, int] = Memo(self._add_mapping)
        self._functions: Memo[tuple[str, str, str], int] = Memo(self._add_function)
        self._locations: Memo[Frame, bytes] = Memo(self._add_location)
        if program := next((each.exe for each in job.recording.tree(job.process) if each.exe), ""):
            self._mappings[program]  # the first is taken for the main binary

    def _string(self, field: int, value: str) -> bytes:
        return number(field, self._strings[value] if value else 0)

    def _add_string(self, value: str, id: int) -> int:
        self.parts.append(text(6, printable(value)))  # pprof prints them as they are
        return id

    def _add_mapping(self, module: str, id: int) -> int:
        # id, memory_limit, filename. With names marked as resolved, pprof seeks no binary.
        fields = number(1, id), number(3, -1), self._string(5, module), _ALL_RESOLVED
        self.parts.append(message(3, *fields))
        return id

    def _add_function(self, names: tuple[str, str, str], id: int) -> int:
        # id, then name, system_name and filename.
        self.parts.append(message(5, number(1, id), *map(self._string, (2, 3, 4), names)))
        return id

    def _add_location(self, frame: Frame, id: int) -> bytes:
        # Were the two names equal, pprof would demangle again, and cut "[a (b)]" or "<T as U>".
        # It adds up by name, which would make one function of every `<module>`.
        name = (distinct_name if (frame.function or "").startswith("<") else function_name)(frame)
        function = self._functions[name, frame.symbol or "", frame.file or ""]
        mapping = number(2, self._mappings[frame.module]) if frame.module else b""
        line = message(4, number(1, function), number(2, frame.line or 0))
        self.parts.append(message(4, number(1, id), mapping, number(3, frame.offset or 0), line))
        return varint(id)

    def _labels(self, rows: Weights, row: int) -> bytes:
        id, thread = process_or_none(rows.process[row]), rows.threads[rows.thread[row]]
        labels = {
            "process": id,
            "name": self._job.process_name(rows.process[row]),
            "thread": thread.name if thread else None,
            "kind": rows.kinds[rows.kind[row]],
            "pid": id and str(self._job.recording.process(id).pid),
        }
        pairs = [(key, value) for key, value in labels.items() if value]
        return b"".join(message(3, self._string(1, k), self._string(2, v)) for k, v in pairs)

    def samples(self, view: View) -> Iterator[bytes]:
        rows, table = view.rows, view.rows.stacks
        alike = bulk.grouped(rows.process, rows.thread, rows.kind)
        labels = [self._labels(rows, row) for row in alike.first_rows]
        stacks = table.spelled(view.shown, table.by_frame(self._locations.__getitem__))
        values = [varints(self._job.watch(rows.value, "Writing stacks"))]
        values[:0] = [varints(rows.number)] if view.definition.pprof_types[0] else []
        # location_id, value and label.
        fields = messages(1, stacks), messages(2, *values), map(labels.__getitem__, alike.of_row)
        return messages(2, *fields)

    def add_header(self, view: View, notes: list[str]) -> None:
        def value_type(field: int, type: str, unit: str) -> bytes:
            return message(field, self._string(1, type), self._string(2, unit))

        recording, (counted, weighed) = self._job.recording, view.definition.pprof_types
        unit = "nanoseconds" if view.unit == "ns" else "bytes"
        begin = max(self._job.begin_ns or 0, recording.start_ns)
        end = min(self._job.end_ns or recording.end_ns, recording.end_ns)
        period = recording.heap_sample_bytes or 1
        if view.unit == "ns" and recording.sampler:
            period = 10**9 // recording.sampler.frequency
        fields = [
            value_type(1, counted, "count") if counted else b"",  # sample_type
            value_type(1, weighed, unit),
            number(9, begin),  # time_nanos
            number(10, max(end - begin, 0)),  # duration_nanos
            value_type(11, weighed if view.unit == "ns" else "space", unit),  # period_type
            number(12, period) if view.definition.timeline != "waits" else b"",
            *(self._string(13, note) for note in notes),  # comment
        ]
        self.parts += fields


def write(job: Job, file: BinaryIO) -> Exported:
    view, profile = job.view(), _Profile(job)
    # With no name and no time in its header, the same recording gives the same bytes.
    with io.BufferedWriter(gzip.GzipFile("", "wb", 3, file, mtime=0), 1 << 20) as packed:
        packed.writelines(profile.samples(view))
        exported = job.exported(view)
        profile.add_header(view, exported.notes)
        packed.writelines(profile.parts)
    return exported
