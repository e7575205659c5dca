"""Names of functions and variables from `.symtab`, `.dynsym` and MiniDebugInfo."""

from __future__ import annotations

import re
import struct
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from forktail.symbols.elf import Elf, ElfError, Section, string_at
from forktail.symbols.linkage import dynamic_symbols

CODE = frozenset((0, 2, 10))  # STT_NOTYPE (from assembly), STT_FUNC, STT_GNU_IFUNC
DATA = frozenset((0, 1))  # STT_NOTYPE, STT_OBJECT
THREAD_LOCAL = frozenset((6,))  # STT_TLS
_MAPPING_SYMBOL = re.compile(rb"\$([atxd])[.\0]")
_STT_FUNC = 2
_STB_LOCAL = 0
_STB_WEAK = 2
_EM_ARM = 40
_MAX_MINI_DEBUG_INFO = 1 << 28

# Start, size, st_info, the offset of the name, and the string table that holds it.
_Symbol = tuple[int, int, int, int, bytes]


class Extent(NamedTuple):
    start: int
    size: int
    names: tuple[str, ...]
    """The best known first."""


def names_at(files: Sequence[Elf], addresses: Sequence[int]) -> dict[int, tuple[str, ...]]:
    """The symbols of the function at each of the sorted `addresses`."""
    return {at: found.names for at, found in symbols_at(files, addresses, CODE).items()}


def symbols_at(
    files: Sequence[Elf], addresses: Sequence[int], types: frozenset[int]
) -> dict[int, Extent]:
    """What covers each of the sorted `addresses`.

    The table is neither sorted nor indexed: each symbol is looked for among the addresses, and
    only the names of those that cover one are read.
    """
    aliases: dict[tuple[int, int], set[tuple[bytes, int]]] = {}
    count = len(addresses)
    for elf, table, string_table in _tables(files):
        with suppress(ElfError):
            for start, size, info, name_offset, strings in _symbols(
                elf, table, string_table, types
            ):
                first = bisect_left(addresses, start)
                if first == count or addresses[first] >= start + size:
                    continue
                if name := string_at(strings, name_offset):
                    aliases.setdefault((size, start), set()).add((name, info >> 4))

    extents: dict[int, Extent] = {}
    # Largest first, so that a symbol nested in another has the last word.
    for size, start in sorted(aliases, reverse=True):
        ranked = sorted(aliases[size, start], key=lambda alias: _obscurity(*alias))
        found = Extent(start, size, tuple(name.decode(errors="replace") for name, _ in ranked))
        for index in range(bisect_left(addresses, start), bisect_left(addresses, start + size)):
            extents[addresses[index]] = found
    return extents


def arm_marks(files: Sequence[Elf]) -> tuple[dict[int, str], dict[int, str]]:
    """By address, the letters of the mapping symbols, such as `$t` where Thumb code or `$d` where
    data begins. And the same for the functions of a 32-bit file, by their symbols' low bits."""
    regions, functions = {}, {}
    for elf, table, string_table in _tables(files):
        with suppress(ElfError):
            strings, rows = _rows(elf, table, string_table)
            for name, info, home, start, _ in rows:
                if home and info & 0xF == _STT_FUNC:
                    functions[start & ~1] = "at"[start & 1]
                elif home and (mark := _MAPPING_SYMBOL.match(strings, name)):
                    regions[start] = mark[1].decode()
    return regions, functions


def _obscurity(name: bytes, binding: int) -> tuple[bool, int, bool, int, bool, bytes]:
    """Orders the aliases of one function: the name that a programmer writes comes first."""
    bare, at_sign, version = name.partition(b"@")
    underscores = len(bare) - len(bare.lstrip(b"_"))
    superseded = bool(at_sign) and not version.startswith(b"@")
    return binding == _STB_LOCAL, underscores, superseded, len(bare), binding == _STB_WEAK, name


def _tables(files: Sequence[Elf]) -> Iterator[tuple[Elf, Section, Section | None]]:
    """With each, its string table, unless that is the section that it links to."""
    for elf in files:
        if table := elf.section(".symtab"):
            yield elf, table, None
        elif (mini := _mini_debug_info(elf)) and (table := mini.section(".symtab")):
            yield mini, table, None
        # MiniDebugInfo leaves out the exports, and a partly stripped .symtab may too.
        if table := elf.section(".dynsym"):
            yield elf, table, None
        elif not elf.sections and (tables := dynamic_symbols(elf)):
            yield elf, *tables


def _rows(
    elf: Elf, table: Section, string_table: Section | None
) -> tuple[bytes, Iterator[tuple[int, ...]]]:
    """The string table; and each symbol's name, st_info, section, value and size."""
    if not string_table and table.link >= len(elf.sections):
        raise ElfError("symbol table without names")
    strings = elf.contents(string_table or elf.sections[table.link])
    data = elf.contents(table)
    row = struct.Struct(elf.order + ("IBxHQQ" if elf.is_64 else "IIIBxH"))
    rows = row.iter_unpack(data[: len(data) - len(data) % row.size])
    if not elf.is_64:
        rows = ((name, info, home, start, size) for name, start, size, info, home in rows)
    return strings, rows


def _symbols(
    elf: Elf, table: Section, string_table: Section | None, types: frozenset[int]
) -> list[_Symbol]:
    strings, rows = _rows(elf, table, string_table)
    if elf.machine == _EM_ARM and types == CODE:  # The low bit marks Thumb code.
        rows = ((name, info, home, start & ~1, size) for name, info, home, start, size in rows)
    return [
        (start, size, info, name, strings)
        for name, info, home, start, size in rows
        if size and home and info & 0xF in types
    ]


def _mini_debug_info(elf: Elf) -> Elf | None:
    section = elf.section(".gnu_debugdata")
    if section is None:
        return None
    try:
        import lzma
    except ImportError:  # Python can be built without it.
        return None
    try:
        image = lzma.LZMADecompressor().decompress(elf.contents(section), _MAX_MINI_DEBUG_INFO)
        mini = Elf.from_bytes(image)
    except (lzma.LZMAError, ElfError):
        return None
    return mini if mini.build_id in ("", elf.build_id) else None
