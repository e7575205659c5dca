"""Which type each event becomes.

A type's field is filled from the event's field of the same name, or has its default if an earlier
release did not write that. The event's other fields are passed over. The types' modules do not
postpone their annotations: `reader` looks at them, and a NamedTuple would compile each one.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from forktail.ctf import Trace
from forktail.model.sampler import Sampler
from forktail.recording.load import counts, cpu, heap, python, tasks
from forktail.recording.load.binaries import BinaryFile
from forktail.recording.load.options import Options, parse_rules

Fields = dict[str, Any]
Value = TypeVar("Value", bound=NamedTuple)

PREFIX = "forktail:"
_BY_EXEC, _BY_ATTACH = 1, 2
_CONVERTERS: dict[object, Callable[[Any], object]] = {bool: bool, tuple[str, ...]: tuple}


def reader(kind: type[Value], **derived: Callable[[Fields], object]) -> Callable[[Fields], Value]:
    """`derived` makes the fields that the event does not have as they are wanted."""
    names, defaults = kind._fields, kind._field_defaults
    converters = [
        (names.index(name), _CONVERTERS[annotation])
        for name, annotation in kind.__annotations__.items()
        if annotation in _CONVERTERS
    ]

    def read(fields: Fields) -> Value:
        if defaults:
            fields = defaults | fields
        if derived:
            fields = fields | {name: make(fields) for name, make in derived.items()}
        values = [fields[name] for name in names]
        for index, convert in converters:
            values[index] = convert(values[index])
        return tuple.__new__(kind, values)

    return read


def _existing(path: str) -> str:
    return path.removesuffix(" (deleted)")


NOTICES: dict[str, Callable[[Fields], tasks.Notice]] = {
    "task_fork": reader(tasks.Fork),
    "task_exec": reader(tasks.Exec),
    "task_binary": reader(tasks.Executable, exe=lambda fields: _existing(fields["path"])),
    "task_name": reader(tasks.Rename),
    "task_title": reader(tasks.Retitle),
    "task_exit": reader(tasks.Exit),
    "task_status": reader(tasks.Status),
    "task_reaped": reader(tasks.Reaping),
    "task_children": reader(tasks.Children),
    "task_adopted": reader(tasks.Adoption),
    "task_unrecorded": reader(tasks.Unrecorded),
    "exec_attempt": reader(tasks.ExecAttempt),
    "exec_failure": reader(tasks.ExecFailure),
}
HEAP_EVENTS: dict[str, Callable[[Fields], heap.HeapEvent]] = {
    "stacks": reader(heap.StackBatch),
    "totals": reader(heap.TotalsBatch),
    "wide_totals": reader(heap.TotalsBatch),
    "moved_totals": reader(heap.LargeMove),
    "counts": reader(heap.Counts),
    "wide_counts": reader(heap.Counts),
    "shared_memory": reader(heap.SharedMemory),
    "heap_behind": reader(heap.Behind),
    "levels": reader(heap.Levels),
    "memory": reader(heap.Memory),
    "verdicts": reader(heap.VerdictBatch),
    "holders": reader(heap.HolderBatch),
    "heap_scan": reader(heap.LiveScan),
    "heap_unknown": reader(heap.Unknown),
    "program_rules": reader(heap.ProgramRules),
    "image_end": reader(heap.ImageEnd),
}

image_start = reader(
    tasks.ImageStart,
    exe=lambda fields: _existing(fields["exe"]),
    by_exec=lambda fields: fields["by_exec"] == _BY_EXEC,
    by_attach=lambda fields: fields["by_exec"] == _BY_ATTACH,
)
sighting = reader(tasks.Sighting)
attach = reader(tasks.Attach)
sample_batch = reader(cpu.SampleBatch)
cpu_time = reader(cpu.CpuTime)
thread_state = reader(cpu.ThreadState)
tracepoint_totals = reader(counts.TracepointTotals)
loss = reader(counts.Loss, amount=lambda fields: fields["count"])
binary = reader(BinaryFile)
python_function = reader(python.PythonFunction)
interpreter = reader(python.Interpreter)
options = reader(
    Options,
    command=lambda fields: fields["argv"],
    cpu=lambda fields: fields["sampler"],
    sampler=lambda fields: Sampler(
        fields["sampler"], fields["frequency"], bool(fields["samples_system_time"])
    ),
    rules=lambda fields: parse_rules(fields["rules"], fields["rules_by_default"]),
)


def binaries_of(trace: Trace) -> dict[int, BinaryFile]:
    return {event.fields["id"]: binary(event.fields) for event in trace.events(PREFIX + "binary")}
