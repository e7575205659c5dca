"""The names of the LTTng-UST tracepoints that a binary defines."""

from __future__ import annotations

import struct
from collections.abc import Iterator

from forktail.symbols.elf import Elf, Section

_RELOCATIONS_WITH_ADDENDS = 4


def _records(elf: Elf, section: Section, words: int) -> Iterator[tuple[int, ...]]:
    record = struct.Struct(elf.order + ("Q" if elf.is_64 else "I") * words)
    contents = elf.contents(section)
    return record.iter_unpack(contents[: len(contents) - len(contents) % record.size])


def tracepoint_names(elf: Elf) -> set[str]:
    """Each has a structure whose first two pointers lead to its provider's name and its own."""
    table = elf.section("lttng_ust_tracepoints")
    strings = elf.section("lttng_ust_tracepoints_strings")
    if not (table and strings):
        return set()
    size = 8 if elf.is_64 else 4
    words = {table.address + size * i: word for i, (word,) in enumerate(_records(elf, table, 1))}
    if (relocations := elf.section(".rela.dyn")) and relocations.type == _RELOCATIONS_WITH_ADDENDS:
        words |= {place: word for place, _, word in _records(elf, relocations, 3) if place in words}
    text_at, address = {}, strings.address
    for piece in elf.contents(strings).split(b"\0"):
        text_at[address] = piece.decode(errors="replace")
        address += len(piece) + 1
    found = {place: text for place, word in words.items() if (text := text_at.get(word))}
    return {f"{text}:{found[at + size]}" for at, text in found.items() if at + size in found}
