"""The JSON that `--json` prints. Its fields are those of the model's classes."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from forktail.analysis.gate import Checked
from forktail.analysis.selection import Selection
from forktail.bulk import Rows
from forktail.model.frames import TRUNCATED, Frame, Stack
from forktail.model.gaps import Gap
from forktail.model.processes import End
from forktail.recording import Recording

if TYPE_CHECKING:
    from forktail.analysis.error_gate import CheckedErrors
    from forktail.analysis.suppressions import Rule

SCHEMA = 1
_ROWS_AT_ONCE = 20_000

Document = dict[str, Any]


def document(recording: Recording | None, gaps: Sequence[Gap], **content: Any) -> Document:
    head: Document = {"schema": SCHEMA}
    if recording:
        head["recorded"] = recording.recorded
        head["attached"] = recording.attached
        head["heap_sample_bytes"] = recording.heap_sample_bytes
        head["in_progress"] = recording.in_progress
        if recording.filters:
            head |= recording.filters._asdict()
    return {**head, "gaps": gaps, **content}


def _rule(rule: Rule) -> Document:
    return {"name": rule.name, "file": rule.file, "line": rule.line}


def leak_fields(check: Checked, top: int | None) -> Document:
    return {
        "leaks": check.rows[:top],
        "suppressed": check.suppressed_rows,
        "used_suppressions": check.used_rules,
        "unread_suppressions": check.unread_rules,
        "unused_suppressions": list(map(_rule, check.unused_rules)),
        "crashed": [gap.process for gap in check.crashed],
        "passed": check.passed,
    }


def error_fields(check: CheckedErrors, top: int | None) -> Document:
    uses: dict[Rule, list[str]] = {}
    for error, rule in check.suppressed:
        uses.setdefault(rule, []).append(error.id)
    return {
        "errors": check.errors[:top],
        "suppressed": [error for error, _ in check.suppressed],
        "used_suppressions": [_rule(rule) | {"errors": ids} for rule, ids in uses.items()],
        "unused_suppressions": list(map(_rule, check.unused_rules)),
        "guarding": check.guarding,
        "passed": check.passed,
    }


def cpu_fields(recording: Recording, selection: Selection, top: int | None) -> Document:
    return {
        "view": "off-cpu" if selection.off_cpu else "cpu",
        "sampler": recording.sampler,
        "samples": selection.samples,
        "cpu_ns": selection.total_ns,
        "stacks": selection.hotspots[:top],
        "remainders": selection.remainders,
    }


def summary(recording: Recording, check: Checked | None, errors: CheckedErrors) -> Document:
    parts: Document = {"errors": errors.errors, "error_check": error_fields(errors, 0)}
    parts["error_check"]["unchecked"] = errors.unchecked
    del parts["error_check"]["errors"]
    if check:
        parts |= {
            "usage": recording.usage(),
            **leak_fields(check, None),
            "scans": recording.scans(),
        }
    if "trace" in recording.recorded:
        parts["tracepoints"] = recording.tracepoints()
        parts["event_filters"] = list(recording.event_filters)
    if recording.tells_of_locks:
        parts["locks"] = recording.locks()
    if recording.sampler:
        parts |= cpu_fields(
            recording, Selection(recording.hotspot_rows(), recording.remainders()), None
        )
    if "off-cpu" in recording.recorded:
        parts |= {"deadlocks": recording.deadlocks(), "threads": recording.threads()}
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


_encode = json.JSONEncoder(default=_fields, separators=(",", ":")).encode


def _with_stack(value: Any, frames: str) -> str:
    fields = _fields(value)
    del fields["stack"]
    return f'{_encode(fields)[:-1]},"stack":[{frames}]}}'


def _objects(values: list[Any]) -> Iterator[str]:
    frame = cache(_encode)
    for each in values:
        has_stack = hasattr(each, "stack")
        yield _with_stack(each, ",".join(map(frame, each.stack))) if has_stack else _encode(each)


def _frame(frame: Frame) -> bytes:
    return b"" if frame is TRUNCATED else f",{_encode(frame)}".encode()


def _rows(rows: Any) -> Iterator[str]:
    """Of sites, leaks or hotspots. Their stacks go from the table to text."""
    stacks = rows.stacks.spelled(rows.stack, rows.stacks.by_frame(_frame))
    for begin in range(0, len(rows), _ROWS_AT_ONCE):
        for each in rows[begin : begin + _ROWS_AT_ONCE].objects(with_stacks=False):
            yield _with_stack(each, next(stacks)[1:].decode())


def encode_stack(stack: Stack) -> str:
    return _encode(stack)


def encode(content: Document) -> Iterator[str]:
    """In pieces, with each row of a list on a line of its own."""
    for number, (name, value) in enumerate(content.items()):
        yield f'{"," if number else "{"}\n "{name}": '
        if not isinstance(value, list | Rows):
            yield _encode(value)
            continue
        for index, row in enumerate(_objects(value) if isinstance(value, list) else _rows(value)):
            yield f"{',' if index else '['}\n  {row}"
        yield "\n ]" if value else "[]"
    yield "\n}\n"
