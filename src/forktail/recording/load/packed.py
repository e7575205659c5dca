"""Gives the events that have packed columns the fields that they had in format version 1."""

from array import array
from typing import Any

from forktail import _bulk
from forktail.errors import InputError

_OF_SAMPLES = (
    *("pid", "tid", "seen"),
    *("base", "kept", "fresh", "ending", "frames"),
    *("thread", "at", "weight_ns", "stack"),
)
_COLUMNS = {
    "samples": _OF_SAMPLES,
    "lock_samples": (*_OF_SAMPLES, "lock"),
    "locations": ("binary", "offset"),
    "functions": ("location", "distance"),
}
_ZEROS = tuple(array(code, [0]) for code in "BHIQ")


def unpacked(event: str, fields: dict[str, Any]) -> dict[str, Any]:
    """A later release may add columns at the end."""
    if not (names := _COLUMNS.get(event)):
        return fields
    columns = _bulk.unpacked(fields["packed"], _ZEROS)
    if columns is None or len(columns) < len(names):
        raise InputError(f"a {event} event of the recording cannot be unpacked; record again")
    return fields | dict(zip(names, columns, strict=False))
