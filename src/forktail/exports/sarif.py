"""Leaks as SARIF 2.1.0, for code scanning: each is an alert on the line to fix."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple
from urllib.parse import quote

from forktail import __version__
from forktail.analysis.blame import blame_all
from forktail.analysis.leak_groups import by_id
from forktail.analysis.names import function_name
from forktail.analysis.views.leaks import VIEW as LEAKS
from forktail.exports.findings import unchecked
from forktail.exports.job import Job
from forktail.model.frames import TRUNCATED, Frame
from forktail.model.heap import LEAK_KINDS
from forktail.model.processes import process_id
from forktail.output.exported import Exported
from forktail.wording.frames import CHAIN_FRAMES, call_chain
from forktail.wording.leaks import amount_of
from forktail.wording.processes import commands
from forktail.wording.recordings import about
from forktail.wording.text import printable

Json = dict[str, Any]


class _Rule(NamedTuple):
    """Code scanning asks for all three."""

    title: str
    meaning: str
    remedy: str


_RULES = {
    "lost": _Rule(
        "Memory that nothing points to any more",
        "The program allocated this memory and then lost its last pointer to it.",
        "Free it before its last pointer is overwritten or goes out of scope. If it is leaked on "
        "purpose, mark it with FORKTAIL_IGNORE, or add a rule to a file for --suppressions.",
    ),
    "indirect": _Rule(
        "Memory that only lost memory points to",
        "The only pointers to this memory are in other memory that is lost.",
        "Fix the leak/lost alerts first. Free this memory together with the block that holds it.",
    ),
    "possible": _Rule(
        "Memory that is pointed to only by its middle",
        "The only pointers to this memory lead into its middle, or are tagged or unaligned.",
        "If the program cannot get back to the block's start, free it earlier. If it can, add a "
        "rule to a file for --suppressions.",
    ),
    "reachable": _Rule(
        "Memory that was still in use at the end",
        "The program still had a pointer to this memory when it was scanned.",
        "This matters only if the amount keeps growing, which forktail heap --growth shows.",
    ),
    "unfreed": _Rule(
        "Memory that was not freed, in a process that could not be scanned",
        "This memory was not freed. Without a scan, it is unknown whether it was still in use.",
        "Run forktail leaks on the recording, to see why there was no scan and how to get one.",
    ),
    "unchecked": _Rule(
        "Something could not be checked for leaks",
        "Part of the program was not checked, so it may have leaks that are not reported.",
        "Follow the remedy in the alert's message, or leave the process out with --skip.",
    ),
}
_ROOT = "%SRCROOT%"
_WIDTH = 100
# Viewers take [text](target) for a link, and {0} for an argument.
_MARKUP = str.maketrans({"[": "\\[", "]": "\\]", "\\": "\\\\", "{": "{{", "}": "}}"})


def _message(text: str) -> Json:
    return {"text": printable(text).translate(_MARKUP)}


@lru_cache(maxsize=1)
def _top_of(folder: str) -> str:
    """Of the checkout that the folder is in, or else the folder. It ends in a slash."""
    tops = (each for each in (Path(folder), *Path(folder).parents) if os.path.exists(each / ".git"))
    return os.path.join(next(tops, folder), "")


def _artifact(path: str) -> Json:
    """Code scanning takes a relative path to start at the top of the repository."""
    uri = quote(os.fsencode(os.path.normpath(path).removeprefix(_top_of(os.getcwd()))))
    return {"uri": f"file://{uri}"} if uri.startswith("/") else {"uri": uri, "uriBaseId": _ROOT}


def _location(frame: Frame) -> Json:
    location: Json = {"logicalLocations": [{"fullyQualifiedName": printable(function_name(frame))}]}
    if frame.file and frame.line:
        region = {"startLine": frame.line}
        location["physicalLocation"] = {"artifactLocation": _artifact(frame.file), "region": region}
    elif frame.module:
        location["physicalLocation"] = {"artifactLocation": _artifact(frame.module)}
    return location


def _dumps(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _frame(frame: Frame) -> bytes:
    """As a stack has it, and a code flow, which is what code scanning shows."""
    if frame is TRUNCATED:
        return b""
    location = _location(frame) | {"message": _message(function_name(frame))}
    return b"," + _dumps({"location": location})


def _program(job: Job, process: str | None) -> list[Json]:
    """Code scanning refuses a result that has no place."""
    path = job.recording.process(process).exe if process else None
    return [{"physicalLocation": {"artifactLocation": _artifact(path or job.recording.path)}}]


def _description(
    job: Job,
    step: Callable[[int], bytes],
    kind: int,
    size: int,
    blocks: int,
    indexes: tuple[int, ...],
    blamed: tuple[int, ...],
) -> bytes:
    """A result that is left open, for its stack and its id. `blamed` is from that frame out."""
    name, processes = LEAK_KINDS[kind], list(map(process_id, indexes))
    frames = tuple(map(job.recording.stack_table.frame, blamed))
    amount = amount_of({name: size}, blocks, about(job.recording))[0]
    text = f"{amount}, from {call_chain(frames)}, by {commands(job.recording, processes, _WIDTH)}"
    place = _location(frames[0]) if frames else {}
    result = {
        "ruleId": f"leak/{name}",
        "level": "error" if name in job.check.kinds else "note",
        "message": _message(text),
        "locations": [place] if "physicalLocation" in place else _program(job, processes[0]),
        "properties": {"bytes": size, "blocks": blocks, "processes": processes},
    }
    steps = b"".join(map(step, reversed(blamed)))[1:]
    flows = b',"codeFlows":[{"threadFlows":[{"locations":[%b]}]}]' % steps if steps else b""
    return _dumps(result)[:-1] + flows


def _leak_results(job: Job) -> Iterator[bytes]:
    groups, table = by_id(job.check.rows), job.recording.stack_table
    leaks = groups.rows.take(groups.first_rows)
    culprits = blame_all(table, leaks.stack)[0]
    blamed = table.tree.heads(culprits, CHAIN_FRAMES)
    kinds = job.watch(leaks.kind, "Writing leaks")
    facts = kinds, groups.bytes, groups.blocks(), groups.processes(), blamed

    @cache
    def step(number: int) -> bytes:
        return _frame(frame) if (frame := table.frame(number)).file and frame.line else b""

    descriptions = map(lru_cache(1 << 14)(partial(_description, job, step)), *facts)
    stacks = table.spelled(table.shown(leaks.stack), table.by_frame(_frame))
    pattern = b'%b,"stacks":[{"frames":[%b]}],"partialFingerprints":{"forktailLeakId/v1":"%b"}}'
    for description, stack, id in zip(descriptions, stacks, leaks.ids(), strict=True):
        yield pattern % (description, memoryview(stack)[1:], id.encode())


def _unchecked_results(job: Job) -> list[Json]:
    """As results, since few viewers show a tool's notifications."""
    groups: dict[str, list[str]] = {}
    for process, reason in unchecked(job):
        groups.setdefault(reason, []).extend([process] if process else [])
    return [
        {
            "ruleId": "leak/unchecked",
            "level": "error",
            "message": _message(
                f"{commands(job.recording, ids, _WIDTH) if ids else 'The recording'} could not be "
                f"checked: {reason}"
            ),
            "locations": _program(job, ids[0] if ids else None),
        }
        for reason, ids in groups.items()
    ]


def write(job: Job, file: BinaryIO) -> Exported:
    view = job.view(LEAKS.name)
    rules = [
        {
            "id": f"leak/{kind}",
            "shortDescription": {"text": rule.title},
            "fullDescription": {"text": rule.meaning},
            "help": {"text": rule.remedy},
        }
        for kind, rule in _RULES.items()
    ]
    head = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0"}
    file.write(_dumps(head)[:-1] + b',"runs":[{"results":[')
    for number, result in enumerate(
        chain(_leak_results(job), map(_dumps, _unchecked_results(job)))
    ):
        file.write(b"," if number else b"")
        file.write(result)
    root, exported = _artifact_root(job), job.exported(view)
    notifications = [{"level": "note", "message": _message(note)} for note in exported.notes]
    run = {
        "tool": {"driver": {"name": "forktail", "version": __version__, "rules": rules}},
        "originalUriBaseIds": {_ROOT: {"uri": root}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "properties": {
            "suppressedBytes": sum(job.check.suppressed_rows.bytes),
            "builtinSuppressedBytes": job.check.suppressed_bytes("built-in"),
            "programSuppressedBytes": job.check.suppressed_bytes("program"),
            "maskedSecrets": exported.masked,
        },
    }
    file.write(b"],%b]}\n" % _dumps(run)[1:])
    return exported


def _artifact_root(job: Job) -> str:
    folder = job.recording.mask.path(_top_of(os.getcwd()))
    return f"file://{quote(os.fsencode(folder))}"
