"""What the dynamic linker's tables say: the targets of PLT stubs, and where the exports are."""

from __future__ import annotations

import struct
from collections.abc import Sequence

from forktail.symbols.elf import PT_LOAD, Elf, ElfError, Section, string_at

_PT_DYNAMIC = 2
_DT_STRTAB, _DT_SYMTAB, _DT_STRSZ = 5, 6, 10
_DT_TABLES = (4, _DT_STRTAB, 7, 23, 0x6FFFFEF5, 0x6FFFFFF0, 0x6FFFFFFC, 0x6FFFFFFE)
"""The tags of the other tables, one of which follows the symbols."""
_STUB_BYTES = 16
_PLT_HEADER_BYTES = {62: 16, 183: 32}  # x86-64 and aarch64


def _targets(elf: Elf) -> list[str]:
    """Stubs are in the order of their slots in the GOT."""
    relocations, symbols = elf.section(".rela.plt"), elf.section(".dynsym")
    if not relocations or not symbols or symbols.link >= len(elf.sections):
        return []
    table, strings = elf.contents(symbols), elf.contents(elf.sections[symbols.link])
    rows = sorted(struct.iter_unpack("<Q4xI8x", elf.contents(relocations)))
    offsets = (struct.unpack_from("<I", table, 24 * symbol)[0] for _, symbol in rows)
    return [string_at(strings, offset).decode(errors="replace") for offset in offsets]


def stub_names(elf: Elf, addresses: Sequence[int]) -> dict[int, str]:
    names: dict[int, str] = {}
    header = _PLT_HEADER_BYTES.get(elf.machine) if elf.is_64 else None
    for name, skipped in ((".plt", header), (".plt.sec", 0), (".plt.got", None)) if header else ():
        section = elf.section(name)
        inside = [at for at in addresses if section and 0 <= at - section.address < section.size]
        if not section or not inside:
            continue
        try:
            targets = _targets(elf)
        except (ElfError, struct.error):
            targets = []
        fits = skipped is not None and section.size == skipped + len(targets) * _STUB_BYTES
        for at in inside:
            index = (at - section.address - (skipped or 0)) // _STUB_BYTES
            names[at] = (
                f"{targets[index]}@plt" if fits and index >= 0 and targets[index] else "@plt"
            )
    return names


def dynamic_symbols(elf: Elf) -> tuple[Section, Section] | None:
    """The symbol and string tables of a file without section headers, or copied from memory."""
    dynamic = next((each for each in elf.segments if each.type == _PT_DYNAMIC), None)
    if not dynamic:
        return None

    def section(address: int, size: int) -> Section:
        for each in elf.segments:
            if each.type == PT_LOAD and 0 <= address - each.address < each.size:
                return Section(
                    0, 0, 0, address, address - each.address + each.offset, size, *[0] * 4
                )
        raise ElfError("a table outside the file")

    try:
        entry = elf.order + ("QQ" if elf.is_64 else "II")
        tags = dict(struct.iter_unpack(entry, elf.read(dynamic.offset, dynamic.size)))
        start = tags[_DT_SYMTAB]
        end = min(tags[tag] for tag in _DT_TABLES if tags.get(tag, 0) > start)
        return section(start, end - start), section(tags[_DT_STRTAB], tags[_DT_STRSZ])
    except (ElfError, KeyError, ValueError, struct.error):
        return None
