"""The JSON that `--json` prints. Its fields are those of the model's classes."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterator, Sequence
from typing import Any

from forktail.analysis.gate import LeakCheck
from forktail.analysis.selection import Selection
from forktail.model.frames import Frame, Stack
from forktail.model.gaps import Gap
from forktail.model.processes import End
from forktail.recording import Recording

SCHEMA = 1

Document = dict[str, Any]


def document(recording: Recording | None, gaps: Sequence[Gap], **content: Any) -> Document:
    head: Document = {"schema": SCHEMA}
    if recording:
        head["recorded"] = recording.recorded
        head["attached"] = recording.attached
        head["heap_sample_bytes"] = recording.heap_sample_bytes
        head["in_progress"] = recording.in_progress
    return {**head, "gaps": gaps, **content}


def leak_fields(check: LeakCheck, top: int | None) -> Document:
    rules = [{"name": r.name, "file": r.file, "line": r.line} for r in check.unused_rules]
    return {
        "leaks": check.leaks[:top],
        "suppressed": check.suppressed,
        "used_suppressions": check.used_rules,
        "unread_suppressions": check.unread_rules,
        "unused_suppressions": rules,
        "passed": check.passed,
    }


def cpu_fields(recording: Recording, selection: Selection, top: int | None) -> Document:
    return {
        "view": "off-cpu" if selection.off_cpu else "cpu",
        "sampler": recording.sampler,
        "samples": sum(hotspot.samples for hotspot in selection.hotspots),
        "cpu_ns": selection.total_ns,
        "stacks": selection.hotspots[:top],
        "remainders": selection.remainders,
    }


def summary(recording: Recording, check: LeakCheck | None) -> Document:
    parts: Document = {}
    if check:
        parts = {"usage": recording.usage(), **leak_fields(check, None), "scans": recording.scans()}
    if "trace" in recording.recorded:
        parts["tracepoints"] = recording.tracepoints()
    if recording.sampler:
        parts |= cpu_fields(
            recording, Selection(recording.hotspots(), recording.remainders()), None
        )
    return document(
        recording,
        recording.gaps(),
        path=recording.path,
        command=recording.command,
        status=recording.status,
        start_ns=recording.start_ns,
        end_ns=recording.end_ns,
        ended_by=recording.ended_by,
        attach_pause_ns=recording.attach_pause_ns,
        processes=recording.tree(),
        **parts,
    )


def _fields(value: Any) -> Document:
    fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, End):
        return {name: each for name, each in fields.items() if each is not None}
    return fields


class _Encoder:
    """A large recording has millions of frames but few distinct ones, so each is encoded once."""

    def __init__(self) -> None:
        self._encode = json.JSONEncoder(default=_fields, separators=(",", ":")).encode
        self._frames: dict[int, str] = {}

    def _frame(self, frame: Frame) -> str:
        text = self._frames.get(id(frame))
        if text is None:
            text = self._frames[id(frame)] = self._encode(frame)
        return text

    def value(self, value: Any) -> str:
        if not hasattr(value, "stack"):
            return self._encode(value)
        fields = _fields(value)
        stack = ",".join(map(self._frame, fields.pop("stack")))
        return f'{self._encode(fields)[:-1]},"stack":[{stack}]}}'


def encode_stack(stack: Stack) -> str:
    return _Encoder().value(stack)


def encode(content: Document) -> Iterator[str]:
    """In pieces, with each row of a list on a line of its own."""
    encoder = _Encoder()
    for number, (name, value) in enumerate(content.items()):
        yield f'{"," if number else "{"}\n "{name}": '
        if isinstance(value, list) and value:
            for index, row in enumerate(value):
                yield f"{',' if index else '['}\n  {encoder.value(row)}"
            yield "\n ]"
        else:
            yield encoder.value(value)
    yield "\n}\n"
