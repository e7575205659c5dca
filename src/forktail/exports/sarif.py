"""Leaks as SARIF 2.1.0, for code scanning: each is an alert on the line to fix."""

from __future__ import annotations

import json
import os
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote

from forktail import __version__
from forktail.analysis.blame import LeakGroup, blamed
from forktail.analysis.frame_map import FrameMap
from forktail.analysis.names import function_name
from forktail.analysis.views.leaks import VIEW as LEAKS
from forktail.exports.findings import by_id, unchecked
from forktail.exports.job import Job
from forktail.model.frames import Frame, down_to_entry
from forktail.output.exported import Exported
from forktail.wording.frames import one_line
from forktail.wording.leaks import amount
from forktail.wording.processes import commands
from forktail.wording.recordings import about
from forktail.wording.text import printable

Json = dict[str, Any]

_RULES = {
    "lost": "Memory that nothing points to any more",
    "indirect": "Memory that only lost memory points to",
    "possible": "Memory that is pointed to only by its middle",
    "reachable": "Memory that was still in use at the end",
    "unfreed": "Memory that was not freed, in a process that could not be scanned",
    "unchecked": "Something could not be checked for leaks",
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


def _frame(frame: Frame) -> Json:
    return {"location": _location(frame) | {"message": _message(function_name(frame))}}


def _program(job: Job, process: str | None) -> list[Json]:
    """Code scanning refuses a result that has no place."""
    path = job.recording.process(process).exe if process else None
    return [{"physicalLocation": {"artifactLocation": _artifact(path or job.recording.path)}}]


def _result(job: Job, group: LeakGroup, frames: FrameMap[Json]) -> Json:
    leak, who = group.leaks[0], commands(job.recording, group.processes, _WIDTH)
    place = _location(leak.stack[blamed(leak.stack)]) if leak.stack else {}
    text = f"{amount(group, about(job.recording))[0]}, from {one_line(leak.stack)}, by {who}"
    return {
        "ruleId": f"leak/{leak.kind}",
        "level": "error" if leak.kind in job.check.kinds else "note",
        "message": _message(text),
        "locations": [place] if "physicalLocation" in place else _program(job, leak.process),
        "stacks": [{"frames": frames(down_to_entry(leak.stack) if leak.complete else leak.stack)}],
        "partialFingerprints": {"forktailLeakId/v1": leak.id},
        "properties": {"bytes": group.bytes, "blocks": group.blocks, "processes": group.processes},
    }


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
    view, frames = job.view(LEAKS.name), FrameMap(_frame)
    rules = [
        {"id": f"leak/{kind}", "shortDescription": {"text": text}} for kind, text in _RULES.items()
    ]
    groups = job.watch(by_id(job.check.leaks), "Writing leaks")
    results = [_result(job, group, frames) for group in groups] + _unchecked_results(job)
    root, exported = _artifact_root(job), job.exported(view)
    notifications = [{"level": "note", "message": _message(note)} for note in exported.notes]
    run = {
        "tool": {"driver": {"name": "forktail", "version": __version__, "rules": rules}},
        "originalUriBaseIds": {_ROOT: {"uri": root}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "results": results,
        "properties": {
            "suppressedBytes": LeakGroup(job.check.suppressed).bytes,
            "builtinSuppressedBytes": job.check.suppressed_bytes("built-in"),
            "programSuppressedBytes": job.check.suppressed_bytes("program"),
            "maskedSecrets": exported.masked,
        },
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    file.write(json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}).encode() + b"\n")
    return exported


def _artifact_root(job: Job) -> str:
    folder = job.recording.mask.path(_top_of(os.getcwd()))
    return f"file://{quote(os.fsencode(folder))}"
