"""Which addresses an entry or a unit covers."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from functools import partial

from forktail.symbols.dwarf.codes import Attribute, Form
from forktail.symbols.dwarf.encoding import DwarfError, initial_length, unsigned
from forktail.symbols.dwarf.units import DebugFile, Entry, Unit

Range = tuple[int, int]

_BASE_INDEX, _INDEXES, _INDEX_LENGTH, _OFFSETS, _BASE, _ADDRESSES, _ADDRESS_LENGTH = range(1, 8)


def _address(entry: Entry, attribute: int) -> int:
    form, number = entry.values.get(attribute, (0, 0))
    return entry.unit.address(number) if form in Form.ADDRESS_INDEXES else number


def _base(unit: Unit) -> int:
    return _address((unit.skeleton or unit).root, Attribute.LOW_PC)


def _old_list(unit: Unit, data: bytes) -> list[Range]:
    found: list[Range] = []
    base, at = _base(unit), 0
    while True:
        begin, at = unit.encoding.address(data, at)
        end, at = unit.encoding.address(data, at)
        if not (begin or end):
            return found
        if begin + 1 == 1 << 8 * unit.encoding.address_size:
            base = end or 1 << 64  # the linker writes 0 for code that it left out
        else:
            found.append((base + begin, base + end))


def _new_list(unit: Unit, data: bytes) -> list[Range]:
    found: list[Range] = []
    address, base, at = unit.encoding.address, None, 0
    while kind := data[at]:
        if kind > _ADDRESS_LENGTH:
            raise DwarfError("an unknown kind of range")
        first, at = (address if kind >= _BASE else unsigned)(data, at + 1)
        first = unit.address(first) if kind < _OFFSETS else first
        if kind in (_BASE, _BASE_INDEX):
            base = first or 1 << 64
            continue
        second, at = (address if kind == _ADDRESSES else unsigned)(data, at)
        if kind == _OFFSETS:
            base = _base(unit) if base is None else base
            found.append((base + first, base + second))
        elif kind in (_INDEX_LENGTH, _ADDRESS_LENGTH):
            found.append((first, first + second))
        else:
            found.append((first, unit.address(second) if kind == _INDEXES else second))
    return found


def ranges_of(entry: Entry) -> list[Range]:
    unit, values = entry.unit, entry.values
    if Attribute.RANGES not in values:
        if Attribute.HIGH_PC not in values:
            return []
        low, (form, length) = _address(entry, Attribute.LOW_PC), values[Attribute.HIGH_PC]
        is_address = form == Form.ADDRESS or form in Form.ADDRESS_INDEXES
        return [(low, _address(entry, Attribute.HIGH_PC) if is_address else low + length)]
    form, offset = values[Attribute.RANGES]
    if unit.encoding.version < 5:
        offset += unit.skeleton.setting(Attribute.GNU_RANGES_BASE) if unit.skeleton else 0
        return (unit.skeleton or unit).sections["ranges"].parsed(offset, partial(_old_list, unit))
    lists, size = unit.sections["rnglists"], unit.encoding.offset_size
    if form == Form.RANGE_LIST_INDEX:
        base = unit.setting(Attribute.RANGE_LISTS_BASE, 2 * size + 4)
        offset = base + unit.indexed(lists, base + offset * size, size)
    return lists.parsed(offset, partial(_new_list, unit))


def listed_units(file: DebugFile) -> Iterator[tuple[int, list[Range]]]:
    """The offsets of those that are in `.debug_aranges`, which clang and Go do not write."""
    part, start = file.sections["aranges"], 0
    data, order = part.read(0, part.size), file.sections.elf.order
    while start < len(data):
        at, end, width = initial_length(data, start, file.order)
        unit, size = int.from_bytes(data[at + 2 : at + 2 + width], file.order), data[at + 2 + width]
        pair = struct.Struct(order + {4: "II", 8: "QQ"}[size])
        at += 4 + width
        at += (start - at) % pair.size
        yield unit, [(low, low + length) for low, length in pair.iter_unpack(data[at:end])]
        start = end
