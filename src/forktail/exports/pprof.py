"""pprof's gzipped profile.proto. Its field numbers are named in the comments."""

from __future__ import annotations

import gzip
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import BinaryIO

from forktail import bulk
from forktail.analysis.names import distinct_name, function_name
from forktail.analysis.views import Unit, View, Weights
from forktail.exports.job import Job
from forktail.exports.wire import message, messages, number, text, varint, varints
from forktail.model.frames import Frame
from forktail.model.processes import process_or_none
from forktail.output.exported import Exported
from forktail.output.memo import Memo
from forktail.recording import Recording, Selectors
from forktail.recording.stacks.table import StackTable
from forktail.wording.text import printable

_ALL_RESOLVED = b"".join(number(field, 1) for field in (7, 8, 9, 10))  # has_functions and so on
UNITS: dict[Unit, str] = {"ns": "nanoseconds", "bytes": "bytes"}
ValueType = tuple[str, str]
"""A name and its unit."""


class Profile:
    """Its bytes are those of `samples`, and then `parts` once it has its header."""

    def __init__(self, recording: Recording, process: Selectors = None) -> None:
        self.parts: list[bytes] = [text(6, "")]  # string_table
        self._strings: Memo[str, int] = Memo(self._add_string)
        self._mappings: Memo[str, int] = Memo(self._add_mapping)
        self._functions: Memo[tuple[str, str, str], int] = Memo(self._add_function)
        self._locations: Memo[Frame, bytes] = Memo(self._add_location)
        if program := next((each.exe for each in recording.tree(process) if each.exe), ""):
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

    def labels(self, labels: Mapping[str, str | None]) -> bytes:
        pairs = [(key, value) for key, value in labels.items() if value]
        return b"".join(message(3, self._string(1, k), self._string(2, v)) for k, v in pairs)

    def samples(
        self,
        table: StackTable,
        stacks: bulk.Column,
        values: Iterable[Iterable[int]],
        labels: Iterable[bytes],
    ) -> Iterator[bytes]:
        """`values` has a column for each of the header's types."""
        spelled = table.spelled(stacks, table.by_frame(self._locations.__getitem__))
        # location_id, value and label.
        return messages(2, messages(1, spelled), messages(2, *map(varints, values)), labels)

    def add_header(
        self,
        types: Sequence[ValueType],
        span: tuple[int, int],
        period_type: ValueType,
        period: int | None,
        notes: Sequence[str],
    ) -> None:
        def value_type(field: int, type: ValueType) -> bytes:
            return message(field, *map(self._string, (1, 2), type))

        begin, end = span
        fields = [
            *(value_type(1, each) for each in types),  # sample_type
            number(9, begin),  # time_nanos
            number(10, max(end - begin, 0)),  # duration_nanos
            value_type(11, period_type),
            number(12, period) if period else b"",
            *(self._string(13, note) for note in notes),  # comment
        ]
        self.parts += fields


def sample_types(view: View) -> list[ValueType]:
    counted, weighed = view.definition.pprof_types
    return [*([(counted, "count")] if counted else []), (weighed, UNITS[view.unit])]


def period_of(recording: Recording, view: View) -> tuple[ValueType, int | None]:
    """What one sample stands for."""
    if view.unit == "bytes":
        return ("space", "bytes"), recording.heap_sample_bytes or 1
    period = 10**9 // recording.sampler.frequency if recording.sampler else 1
    return sample_types(view)[-1], None if view.definition.timeline == "waits" else period


def _labels(job: Job, rows: Weights, row: int) -> dict[str, str | None]:
    id, thread = process_or_none(rows.process[row]), rows.threads[rows.thread[row]]
    return {
        "process": id,
        "name": job.process_name(rows.process[row]),
        "thread": thread.name if thread else None,
        "kind": rows.kinds[rows.kind[row]],
        "pid": id and str(job.recording.process(id).pid),
    }


def _samples(job: Job, view: View, profile: Profile) -> Iterator[bytes]:
    rows = view.rows
    alike = bulk.grouped(rows.process, rows.thread, rows.kind)
    labels = [profile.labels(_labels(job, rows, row)) for row in alike.first_rows]
    values: list[Iterable[int]] = [job.watch(rows.value, "Writing stacks")]
    values[:0] = [rows.number] if view.definition.pprof_types[0] else []
    return profile.samples(rows.stacks, view.shown, values, map(labels.__getitem__, alike.of_row))


def write(job: Job, file: BinaryIO) -> Exported:
    recording = job.recording
    view, profile = job.view(), Profile(recording, job.process)
    begin = max(job.begin_ns or 0, recording.start_ns)
    end = min(job.end_ns or recording.end_ns, recording.end_ns)
    # With no name and no time in its header, the same recording gives the same bytes.
    with io.BufferedWriter(gzip.GzipFile("", "wb", 3, file, mtime=0), 1 << 20) as packed:
        packed.writelines(_samples(job, view, profile))
        exported = job.exported(view)
        period = period_of(recording, view)
        profile.add_header(sample_types(view), (begin, end), *period, exported.notes)
        packed.writelines(profile.parts)
    return exported
