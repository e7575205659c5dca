"""The labels that name a series in Pyroscope."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping

from forktail.errors import InputError
from forktail.recording.masked import MaskedRecording
from forktail.wording.text import valid

PROCESS, PART = "process_name", "part"
# The server's defaults are 30 labels, and it and forktail add some.
_MOST, _LONGEST_KEY, _LONGEST_VALUE = 20, 1024, 2048


def parsed(pairs: Iterable[str]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for key, has_value, value in (each.partition("=") for each in pairs):
        if not has_value:
            raise InputError("a label has no =; write it as --label env=production")
        if labels.setdefault(key, value) != value:
            raise InputError(f"the label {key} has two values; give it once")
    return labels


def check(labels: Mapping[str, str]) -> None:
    """The server would refuse every chunk for these, and a chunk that is refused is dropped."""
    if len(labels) > _MOST:
        raise InputError(f"{len(labels)} labels are too many for Pyroscope; give {_MOST} at most")
    for key, value in labels.items():
        if not re.fullmatch(r"[a-zA-Z_][a-zA-Z0-9_]*", key) or len(key) > _LONGEST_KEY:
            raise InputError(
                f"{key[:80]!r} cannot name a label; use letters, digits and _, and no digit first"
            )
        if key.startswith("__") or key in (PROCESS, PART):
            raise InputError(f"the label {key} is reserved; choose another name")
        if not isinstance(value, str) or not 0 < len(valid(value).encode()) <= _LONGEST_VALUE:
            raise InputError(f"the label {key} needs a text of 1 to {_LONGEST_VALUE:,} bytes")


def _service(recording: MaskedRecording) -> str:
    if recording.command:
        return os.path.basename(recording.command[0])
    if recording.target == "pids":
        return next((each.name for each in recording.tree()), "")
    return os.path.basename(recording.target.rstrip("/"))


def of_chunk(recording: MaskedRecording, given: Mapping[str, str]) -> dict[str, str]:
    # The server takes profiles with one time and the same labels for copies, whoever sent them.
    usual = {"service_name": _service(recording) or "unknown", "hostname": recording.host}
    labels = usual | {
        key: recording.mask.path(f"{key}={value}").removeprefix(f"{key}=")  # the key may tell
        for key, value in given.items()
    }
    return {key: value for key, value in labels.items() if value}
