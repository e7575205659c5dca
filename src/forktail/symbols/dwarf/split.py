"""The other half of a unit that was compiled with -gsplit-dwarf, in a .dwo or a .dwp file."""

from __future__ import annotations

import struct

from forktail.symbols.dwarf.sections import Sections, part_of
from forktail.symbols.dwarf.units import DebugFile, Unit
from forktail.symbols.elf import Elf

_COLUMNS = {1: "info", 3: "abbrev", 6: "str_offsets"}
_RANGE_LISTS = 8


def in_object(elf: Elf, skeleton: Unit) -> Unit | None:
    """None if it is of another build. Each type unit has a section of the same name."""
    for section in elf.sections_named(".debug_info.dwo") + elf.sections_named(".zdebug_info.dwo"):
        sections = Sections(elf, ".dwo")
        sections["info"] = part_of(elf, section)
        file = DebugFile(sections)
        for offset in file.unit_offsets():
            if (unit := Unit(file, offset, skeleton)).split_id == skeleton.split_id:
                return unit
    return None


class Package:
    """A .dwp file. Its index gives each unit a share of each section."""

    def __init__(self, elf: Elf) -> None:
        self._whole = Sections(elf, ".dwo")
        index = Sections(elf)["cu_index"]
        self._index = data = index.read(0, index.size)
        version, self._width, self._count, slots = struct.unpack_from(f"{elf.order}4I", data)
        ids = struct.unpack_from(f"{elf.order}{slots}Q", data, 16)
        rows = struct.unpack_from(f"{elf.order}{slots}I", data, 16 + 8 * slots)
        self._rows = {id: row for id, row in zip(ids, rows, strict=True) if row}
        self._tables = 16 + 12 * slots
        self._names = _COLUMNS if version == 2 else _COLUMNS | {_RANGE_LISTS: "rnglists"}

    def _row(self, number: int) -> tuple[int, ...]:
        at = self._tables + 4 * self._width * number
        return struct.unpack_from(f"{self._whole.elf.order}{self._width}I", self._index, at)

    def unit(self, skeleton: Unit) -> Unit | None:
        if not (row := self._rows.get(skeleton.split_id or 0)):
            return None
        sections = Sections(self._whole.elf, ".dwo")
        sections["str"] = self._whole["str"]
        shares = zip(self._row(0), self._row(row), self._row(self._count + row), strict=True)
        for column, offset, size in shares:
            if name := self._names.get(column):
                sections[name] = self._whole[name].share(offset, size)
        unit = Unit(DebugFile(sections), 0, skeleton)
        return unit if unit.split_id == skeleton.split_id else None
