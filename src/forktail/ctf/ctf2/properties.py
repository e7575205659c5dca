"""Reads a JSON object's properties, each checked for its type."""

from __future__ import annotations

from typing import Any

from forktail.ctf.model import MAX_INTEGER, MetadataError

_NAMES = {int: "an integer", str: "a string", list: "an array", dict: "an object"}


class Properties:
    """Unknown properties are never looked at. `place` names the object in errors."""

    def __init__(self, values: object, place: str, line: int) -> None:
        self.place = place
        self.line = line
        if not isinstance(values, dict):
            raise self.error("it is not an object")
        self.values: dict[str, Any] = values

    def __contains__(self, name: str) -> bool:
        return name in self.values

    def error(self, cause: str, kind: type[MetadataError] = MetadataError) -> MetadataError:
        return kind(f"{self.place}: {cause}", self.line)

    def draft_error(self, sign: str) -> MetadataError:
        return self.error(
            f"{sign} is from a draft of CTF 2, and only the final CTF-SPEC-2.0 can be read; "
            "record the trace with a newer tracer"
        )

    def inner(self, values: object, name: str) -> Properties:
        return Properties(values, f"{self.place}, {name}", self.line)

    def get(self, name: str, kind: type | None = None, default: object = None) -> Any:
        value = self.values.get(name, default)
        if value is None:
            raise self.error(f"{name[:80]!r} is missing")
        # Exactly, because True is an int.
        if kind and type(value) is not kind:
            raise self.error(f"{name[:80]!r} is not {_NAMES[kind]}")
        return value

    def text(self, name: str, default: str | None = None) -> str:
        return str(self.get(name, str, default))

    def count(self, name: str, default: int | None = None) -> int:
        value: int = self.get(name, int, default)
        if not 0 <= value <= MAX_INTEGER:
            raise self.error(f"{name!r} is negative, or does not fit in 64 bits")
        return value

    def part(self, name: str) -> Properties:
        """An object that may be absent."""
        return self.inner(self.get(name, dict, {}), name)

    def choice(self, name: str, choices: dict[str, Any], default: str | None = None) -> Any:
        value = self.text(name, default)
        if value not in choices:
            raise self.error(f"{value[:80]!r} is not a known {name}")
        return choices[value]

    def alignment(self, name: str) -> int:
        bits = self.count(name, 1)
        if bits.bit_count() != 1:
            raise self.error(f"the alignment {bits} is not a power of two")
        return bits

    def ranges(self, name: str) -> list[tuple[int, int]]:
        ranges = self.get(name, list)
        for pair in ranges:
            if type(pair) is not list or [*map(type, pair)] != [int, int] or pair[0] > pair[1]:
                raise self.error(f"{name[:80]!r} is not an array of [lowest, highest] pairs")
        return [(low, high) for low, high in ranges]
