"""The debug sections of one file. Those that are not compressed are read a piece at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from forktail.symbols.dwarf.encoding import DwarfError, string_end
from forktail.symbols.elf import Elf, Section

Result = TypeVar("Result")

MAX_PIECE = 1 << 30
"""Of one unit, line table or list."""


class Part(NamedTuple):
    """A section, or one unit's share of it."""

    fetch: Callable[[int, int], bytes]
    start: int
    size: int

    def read(self, offset: int, length: int) -> bytes:
        """Fewer bytes at the end."""
        length = min(length, self.size - offset)
        if length > MAX_PIECE or offset < 0:
            raise DwarfError("an impossible size")
        return self.fetch(self.start + offset, length) if length > 0 else b""

    def share(self, offset: int, size: int) -> Part:
        return Part(self.fetch, self.start + offset, min(size, self.size - offset))

    def parsed(self, offset: int, parse: Callable[[bytes], Result]) -> Result:
        """For something whose length shows only once it is parsed."""
        length = 256
        while True:
            data = self.read(offset, length)
            try:
                return parse(data)
            except IndexError:
                if len(data) < length or length >= 1 << 24:
                    raise
                length *= 16

    def string(self, offset: int) -> bytes:
        return self.parsed(offset, lambda data: data[: string_end(data, 0)])


def part_of(elf: Elf, section: Section | None) -> Part:
    if section is None:
        return Part(elf.read, 0, 0)
    if not elf.is_compressed(section):
        return Part(elf.read, section.offset, section.size)
    data = elf.contents(section)
    return Part(lambda offset, length: data[offset : offset + length], 0, len(data))


class Sections(dict[str, Part]):
    """By a name such as "info". One that is absent is empty."""

    def __init__(self, elf: Elf, suffix: str = "") -> None:
        self.elf, self._suffix = elf, suffix

    def __missing__(self, name: str) -> Part:
        elf, end = self.elf, f"debug_{name}{self._suffix}"
        self[name] = part_of(elf, elf.section(f".{end}") or elf.section(f".z{end}"))
        return self[name]
