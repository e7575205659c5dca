"""What the results of SARIF are made of."""

from __future__ import annotations

import json
import os
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from forktail.analysis.names import function_name
from forktail.exports.job import Job
from forktail.model.frames import TRUNCATED, Frame
from forktail.wording.text import printable

Json = dict[str, Any]


class Rule(NamedTuple):
    """Code scanning asks for all three."""

    title: str
    meaning: str
    remedy: str


ROOT = "%SRCROOT%"
WIDTH = 100
# Viewers take [text](target) for a link, and {0} for an argument.
_MARKUP = str.maketrans({"[": "\\[", "]": "\\]", "\\": "\\\\", "{": "{{", "}": "}}"})


def message(text: str) -> Json:
    return {"text": printable(text).translate(_MARKUP)}


@lru_cache(maxsize=1)
def top_of(folder: str) -> str:
    """Of the checkout that the folder is in, or else the folder. It ends in a slash."""
    tops = (each for each in (Path(folder), *Path(folder).parents) if os.path.exists(each / ".git"))
    return os.path.join(next(tops, folder), "")


def _artifact(path: str) -> Json:
    """Code scanning takes a relative path to start at the top of the repository."""
    uri = quote(os.fsencode(os.path.normpath(path).removeprefix(top_of(os.getcwd()))))
    return {"uri": f"file://{uri}"} if uri.startswith("/") else {"uri": uri, "uriBaseId": ROOT}


def location(frame: Frame) -> Json:
    found: Json = {"logicalLocations": [{"fullyQualifiedName": printable(function_name(frame))}]}
    if frame.file and frame.line:
        region = {"startLine": frame.line}
        found["physicalLocation"] = {"artifactLocation": _artifact(frame.file), "region": region}
    elif frame.module:
        found["physicalLocation"] = {"artifactLocation": _artifact(frame.module)}
    return found


def dumps(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def stack_frame(frame: Frame) -> Json:
    """As a stack has it, and a code flow, which is what code scanning shows."""
    return {"location": location(frame) | {"message": message(function_name(frame))}}


def encoded_frame(frame: Frame) -> bytes:
    if frame is TRUNCATED:
        return b""
    return b"," + dumps(stack_frame(frame))


def program(job: Job, process: str | None) -> list[Json]:
    """Code scanning refuses a result that has no place."""
    path = job.recording.process(process).exe if process else None
    return [{"physicalLocation": {"artifactLocation": _artifact(path or job.recording.path)}}]
