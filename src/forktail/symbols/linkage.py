"""What the dynamic linker's tables say: the targets of PLT stubs, and where the exports are."""

from __future__ import annotations

import struct
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress

from forktail.symbols.elf import Elf, ElfError, Section, string_at

_PT_DYNAMIC = 2
_DT_STRTAB, _DT_SYMTAB, _DT_STRSZ = 5, 6, 10
_DT_TABLES = (4, _DT_STRTAB, 7, 23, 0x6FFFFEF5, 0x6FFFFFF0, 0x6FFFFFFC, 0x6FFFFFFE)
"""The tags of the other tables, one of which follows the symbols."""
_STUB_BYTES = 16
_PLT_HEADER_BYTES = {(3, False): 16, (62, True): 16, (183, True): 32}  # i386, x86-64 and aarch64
_ADDRESS_RELOCATIONS = 8, 37  # R_X86_64_RELATIVE and R_X86_64_IRELATIVE
_EM_ARM = 40
_THUMB_TO_ARM = 0x4778  # bx pc


def _targets(elf: Elf) -> dict[int, str]:
    """By their slots in the GOT, which is also the order of the stubs."""
    relocations = elf.section(".rela.plt" if elf.is_64 else ".rel.plt")
    symbols = elf.section(".dynsym")
    if not relocations or not symbols or symbols.link >= len(elf.sections):
        return {}
    row, shift, symbol_size = ("<QQ8x", 32, 24) if elf.is_64 else ("<II", 8, 16)
    try:
        table, strings = elf.contents(symbols), elf.contents(elf.sections[symbols.link])
        offsets = {
            slot: struct.unpack_from("<I", table, symbol_size * (info >> shift))[0]
            for slot, info in sorted(struct.iter_unpack(row, elf.contents(relocations)))
        }
    except (ElfError, struct.error):
        return {}
    return {slot: string_at(strings, at).decode(errors="replace") for slot, at in offsets.items()}


def _arm_stubs(elf: Elf, section: Section) -> list[tuple[int, int]]:
    """Where each starts, and its slot. Their sizes vary, but all add to pc in ip, and load pc."""
    try:
        code = elf.contents(section)
    except ElfError:
        return []
    stubs, start, slot, previous = [], 0, 0, 0
    for index, (word,) in enumerate(struct.iter_unpack("<I", code[: len(code) & ~3])):
        at = section.address + 4 * index
        if word >> 12 == 0xE28FC:
            start, slot = at - 4 * (previous & 0xFFFF == _THUMB_TO_ARM), at + 8
        if word >> 12 in (0xE28FC, 0xE28CC):
            slot += (word & 0xFF) * 0x1_0000_0001 >> 2 * (word >> 8 & 0xF)
        elif word >> 12 == 0xE5BCF:
            stubs.append((start, slot + (word & 0xFFF) & 0xFFFF_FFFF))
        previous = word
    return stubs


def _arm_stub_names(elf: Elf, addresses: Sequence[int]) -> dict[int, str]:
    section = elf.section(".plt")
    inside = [at for at in addresses if section and 0 <= at - section.address < section.size]
    if not section or not inside:
        return {}
    stubs, targets = [(0, 0), *_arm_stubs(elf, section)], _targets(elf)
    slots = (stubs[bisect_right(stubs, at, key=lambda stub: stub[0]) - 1][1] for at in inside)
    return {at: f"{targets.get(slot, '')}@plt" for at, slot in zip(inside, slots, strict=True)}


def stub_names(elf: Elf, addresses: Sequence[int]) -> dict[int, str]:
    if elf.machine == _EM_ARM:
        return _arm_stub_names(elf, addresses)
    names: dict[int, str] = {}
    header = _PLT_HEADER_BYTES.get((elf.machine, elf.is_64))
    for name, skipped in ((".plt", header), (".plt.sec", 0), (".plt.got", None)) if header else ():
        section = elf.section(name)
        inside = [at for at in addresses if section and 0 <= at - section.address < section.size]
        if not section or not inside:
            continue
        targets = list(_targets(elf).values())
        fits = skipped is not None and section.size == skipped + len(targets) * _STUB_BYTES
        for at in inside:
            index = (at - section.address - (skipped or 0)) // _STUB_BYTES
            names[at] = (
                f"{targets[index]}@plt" if fits and index >= 0 and targets[index] else "@plt"
            )
    return names


def slot_contents(elf: Elf, slots: set[int]) -> dict[int, str | int]:
    """What the loader puts into slots of a 64-bit file's GOT: a symbol, or an address."""
    found: dict[int, str | int] = {}
    symbols = elf.section(".dynsym")
    with suppress(ElfError, struct.error, IndexError):
        table = elf.contents(symbols) if symbols else b""
        strings = elf.contents(elf.sections[symbols.link]) if symbols else b""
        for got in filter(None, map(elf.section, (".got", ".got.plt"))):
            wanted = {at for at in slots if 0 <= at - got.address < got.size}
            for at in wanted:  # as the linker left it, if it has no relocation of its own
                found[at] = struct.unpack("<Q", elf.read(got.offset + at - got.address, 8))[0]
        for section in filter(None, map(elf.section, (".rela.dyn", ".rela.plt"))) if found else ():
            for slot, info, addend in struct.iter_unpack("<QQQ", elf.contents(section)):
                if slot in found and info >> 32:
                    (name,) = struct.unpack_from("<I", table, 24 * (info >> 32))
                    found[slot] = string_at(strings, name).decode(errors="replace")
                elif slot in found:
                    found[slot] = addend if info in _ADDRESS_RELOCATIONS else ""
    return found


def dynamic_symbols(elf: Elf) -> tuple[Section, Section] | None:
    """The symbol and string tables of a file without section headers, or copied from memory."""
    dynamic = next((each for each in elf.segments if each.type == _PT_DYNAMIC), None)
    if not dynamic:
        return None

    def section(address: int, size: int) -> Section:
        return Section(0, 0, 0, address, elf.file_offset(address), size, 0, 0, 0, 0)

    try:
        entry = elf.order + ("QQ" if elf.is_64 else "II")
        tags = dict(struct.iter_unpack(entry, elf.read(dynamic.offset, dynamic.size)))
        start = tags[_DT_SYMTAB]
        end = min(tags[tag] for tag in _DT_TABLES if tags.get(tag, 0) > start)
        return section(start, end - start), section(tags[_DT_STRTAB], tags[_DT_STRSZ])
    except (ElfError, KeyError, ValueError, struct.error):
        return None
