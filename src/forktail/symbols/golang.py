"""Names and lines from `.gopclntab`, which even a stripped Go program has. For Go 1.18 on."""

from __future__ import annotations

import struct
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import pairwise

from forktail.symbols.dwarf.encoding import DwarfError, unsigned
from forktail.symbols.elf import Elf, ElfError, string_at

Call = tuple[str, str, int]
"""A function, a file and a line. The last two may be empty and 0."""

_MAGIC_1_18, _MAGIC_1_20 = 0xFFFFFFF0, 0xFFFFFFF1
_GO_SECTIONS = ".go.buildinfo", ".note.go.buildid", ".gopclntab"
_MAX_TABLE = 1 << 29
_MAX_INLINED = 100
# Indexes into a function's two lists, and into the words of the runtime's moduledata.
_INLINE_INDEX, _INLINE_TREE = 2, 3
_FUNCTIONS, _TEXT, _FUNCTION_DATA_1_18, _FUNCTION_DATA_1_20 = 13, 22, 38, 40
_DAMAGE = (ElfError, DwarfError, struct.error, IndexError, OverflowError)


def is_go(files: Sequence[Elf]) -> bool:
    return any(each.section(name) for each in files for name in _GO_SECTIONS)


def go_extents(elf: Elf, addresses: Sequence[int]) -> dict[int, range]:
    """Of the functions at those that are in Go's code."""
    with suppress(*_DAMAGE):
        tables = _Tables(elf, _module(elf))
        return {at: extent for at in addresses if at in (extent := tables.extent_at(at))}
    return {}


def go_calls_at(elf: Elf, addresses: Sequence[int]) -> dict[int, list[Call]]:
    """For those that are in Go's code: the inlined calls, innermost first, then the real one."""
    calls: dict[int, list[Call]] = {}
    with suppress(*_DAMAGE):
        tables = _Tables(elf, _module(elf))
        for address in addresses:
            with suppress(*_DAMAGE):
                if found := tables.calls_at(address):
                    calls[address] = found
    return calls


def _module(elf: Elf) -> Sequence[int]:
    """The moduledata leads to the tables, which a C linker may have merged into another section.

    It starts with their address, and that of their first part.
    """
    section = elf.section(".go.module") or elf.section(".noptrdata")
    if not section or section.size > _MAX_TABLE:
        raise ElfError("not a Go program")
    data = bytearray(elf.contents(section))
    relocations = elf.section(".rela.dyn") or elf.section(".rela")
    if relocations and elf.is_64:  # some linkers leave the pointers to these alone
        rows = struct.iter_unpack(elf.order + "QQQ", elf.contents(relocations))
        for address, info, addend in rows:
            if not info >> 32 and 0 <= address - section.address <= len(data) - 8:
                struct.pack_into(elf.order + "Q", data, address - section.address, addend)
    word = struct.Struct(elf.order + ("Q" if elf.is_64 else "I"))
    words = [it for (it,) in word.iter_unpack(data[: len(data) - len(data) % word.size])]
    for index, (tables, names) in enumerate(pairwise(words)):
        if 0 < names - tables <= 256:
            with suppress(ElfError):
                (magic,) = struct.unpack(elf.order + "I", elf.read(elf.file_offset(tables), 4))
                if magic in (_MAGIC_1_18, _MAGIC_1_20):
                    return words[index : index + _FUNCTION_DATA_1_20 + 1]
    raise ElfError("an unknown version of Go")


class _Tables:
    def __init__(self, elf: Elf, module: Sequence[int]) -> None:
        self._elf = elf
        size = module[_FUNCTIONS] + module[_FUNCTIONS + 1] - module[0]
        self._data = elf.read(elf.file_offset(module[0]), min(max(size, 0), _MAX_TABLE))
        magic, self._quantum = self._read("I2xB", 0)
        self._is_old = magic == _MAGIC_1_18
        count, _, _, self._names, self._units, self._files, self._values, self._functions = (
            self._read("8Q" if elf.is_64 else "8I", 8)
        )
        self._text = module[_TEXT]
        self._function_data = module[_FUNCTION_DATA_1_18 if self._is_old else _FUNCTION_DATA_1_20]
        rows = self._read(f"{2 * count + 1}I", self._functions)
        self._entries, self._records = rows[::2], rows[1::2]
        self._runs = cache(self._decode)

    def _read(self, layout: str, offset: int) -> tuple[int, ...]:
        return struct.unpack_from(self._elf.order + layout, self._data, offset)

    def _string(self, table: int, offset: int) -> str:
        if offset and self._data[table + offset - 1]:
            raise ElfError("not the start of a string")
        return string_at(self._data, table + offset).decode(errors="replace")

    def _numbers(self, at: int) -> Iterator[int]:
        while True:
            number, at = unsigned(self._data, at)
            yield number

    def _decode(self, table: int) -> tuple[list[int], list[int]]:
        """Pairs of a change in the value, zigzag-coded, and the length for which it then holds."""
        ends, values, numbers = [0], [-1], self._numbers(self._values + table)
        while table and ((change := next(numbers)) or len(ends) == 1):
            values.append(values[-1] + (~(change >> 1) if change & 1 else change >> 1))
            ends.append(ends[-1] + next(numbers) * self._quantum)
        return ends, [*values, -1]

    def _value(self, table: int, into: int) -> int:
        ends, values = self._runs(table)
        return values[bisect_right(ends, into)]

    def _inlined(self, tree: int, index: int) -> tuple[str, int]:
        """Its name, and a place that has the line of its call."""
        layout = struct.Struct(self._elf.order + ("12xII" if self._is_old else "4xII4x"))
        offset = self._elf.file_offset(self._function_data + tree + index * layout.size)
        name, parent = layout.unpack(self._elf.read(offset, layout.size))
        return self._string(self._names, name), parent

    def extent_at(self, address: int) -> range:
        """A function's table of lines covers it, but not the padding that follows."""
        row = bisect_right(self._entries, address - self._text) - 1
        if not 0 <= row < len(self._records):
            return range(0)
        (lines,) = self._read("24xI", self._functions + self._records[row])
        start = self._text + self._entries[row]
        return range(start, start + self._runs(lines)[0][-1])

    def calls_at(self, address: int) -> list[Call]:
        row = bisect_right(self._entries, address - self._text) - 1
        if not 0 <= row < len(self._records):
            return []
        into = address - self._text - self._entries[row]
        record = self._functions + self._records[row]
        name, files, lines, by_place, unit = self._read("4xI12xIIII", record)
        lists = record + (40 if self._is_old else 44)
        function = self._string(self._names, name)
        if self._value(lines, into) < 0:  # between functions, where the linker may put C
            return []

        def call(name: str, into: int) -> Call:
            (file,) = self._read("I", self._units + 4 * (unit + self._value(files, into)))
            return name, self._string(self._files, file), max(self._value(lines, into), 0)

        with suppress(*_DAMAGE):
            calls: list[Call] = []
            has_tree = by_place > _INLINE_INDEX and self._data[lists - 1] > _INLINE_TREE
            (indexes,) = self._read("I", lists + 4 * _INLINE_INDEX) if has_tree else (0,)
            while len(calls) < _MAX_INLINED:
                if (index := self._value(indexes, into)) < 0:
                    return [*calls, call(function, into)]
                (tree,) = self._read("I", lists + 4 * (by_place + _INLINE_TREE))
                inlined, parent = self._inlined(tree, index)
                calls.append(call(inlined, into))
                into = parent
        return [(function, "", 0)]  # the line may be another function's
