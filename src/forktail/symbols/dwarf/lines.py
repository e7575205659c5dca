"""A unit's line table: its files, and the program that gives each address a line."""

from __future__ import annotations

import os
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice

from forktail.symbols.dwarf.codes import Attribute, Form
from forktail.symbols.dwarf.encoding import DwarfError, initial_length, string_end, unsigned
from forktail.symbols.dwarf.units import NoSharedFile, Unit

_PATH, _FOLDER_INDEX = 1, 2
_END_SEQUENCE, _SET_ADDRESS = 1, 2
_NEVER = 1 << 80


def _rest(first: int, code: Iterator[int], is_signed: bool = False) -> int:
    """Of a number in LEB128."""
    value, byte, shift = first & 0x7F, first, 7
    while byte > 0x7F and shift < 140:
        byte = next(code)
        value |= (byte & 0x7F) << shift
        shift += 7
    return value - (1 << shift) if is_signed and byte & 0x40 else value


@lru_cache(16)
def _special_opcodes(first: int, step: int, least: int, span: int) -> tuple[list[int], list[int]]:
    """By opcode, how far it moves the address and the line."""
    moves = [divmod(opcode - first, span) for opcode in range(256)]
    return [step * each for each, _ in moves], [least + each for _, each in moves]


class LineTable:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self.lacks_folder = False
        part, offset = unit.sections["line"], unit.setting(Attribute.LINE_TABLE)
        at, end, width = initial_length(part.read(offset, 12), 0, unit.file.order)
        self._data = data = part.read(offset, end)
        version = unit.encoding.number(data, at, 2)
        self._encoding = unit.encoding._replace(version=version, offset_size=width)
        at += 4 if version >= 5 else 2
        self._program = at + width + self._encoding.number(data, at, width)
        step = data[at + width]
        at += width + (3 if version >= 4 else 2)
        least, span, self._first_special = data[at] - (data[at] >> 7 << 8), *data[at + 1 : at + 3]
        if not (2 <= version <= 5 and span and len(data) == end):
            raise DwarfError("an impossible line table")
        self._moves = _special_opcodes(self._first_special, step, least, span)
        self._step, self._arguments = step, data[at + 2 : at + 2 + self._first_special]
        self._folders: list[tuple[int, int, int]] = []
        self._files: list[tuple[int, int, int]] = []
        """The form and the number of a name, and its folder."""
        self._paths: dict[int, str] = {}
        at += 2 + self._first_special
        if version >= 5:
            self._read_entries(self._files, self._read_entries(self._folders, at))
        else:
            self._read_old_entries(self._files, self._read_old_entries(self._folders, at, 0), 3)

    def _read_entries(self, entries: list[tuple[int, int, int]], at: int) -> int:
        data, columns, at = self._data, [], at + 1
        for _ in range(data[at - 1]):
            content, at = unsigned(data, at)
            form, at = unsigned(data, at)
            columns.append((content, form))
        count, at = unsigned(data, at)
        if count > len(data):
            raise DwarfError("too many files")
        for _ in range(count):
            row = {_FOLDER_INDEX: (0, 0)}
            for content, form in columns:
                form, number, at = self._encoding.value(form, data, at)
                row[content] = form, number
            entries.append((*row[_PATH], row[_FOLDER_INDEX][1]))
        return at

    def _read_old_entries(self, entries: list[tuple[int, int, int]], at: int, numbers: int) -> int:
        """They count from 1."""
        data = self._data
        entries.append((0, 0, 0))
        while data[start := at]:
            at, row = string_end(data, at) + 1, [0] * (numbers + 1)
            for index in range(numbers):
                row[index], at = unsigned(data, at)
            entries.append((Form.STRING, start, row[0]))
        return at + 1

    def _name(self, form: int, number: int) -> bytes:
        return self._unit.text(form, number, self._data) if form else b""

    def _home(self) -> bytes:
        try:
            return self._unit.root.text(Attribute.FOLDER)
        except NoSharedFile:
            self.lacks_folder = True
            return b""

    def path(self, file: int) -> str:
        if file not in self._paths:
            form, number, folder = self._files[file]
            # Folder 0 is where the compiler ran, and the others may be relative to that.
            folders = [self._name(*self._folders[each][:2]) for each in (0, folder)]
            home = folders[0] if self._folders[0][0] else self._home()
            if (name := self._name(form, number)) and folder:
                name = os.path.join(folders[1], name)
            whole = os.path.normpath(os.path.join(home, name)) if name else b""
            self._paths[file] = os.fsdecode(whole)
        return self._paths[file]

    def lines_at(self, addresses: Sequence[int], floor: int) -> dict[int, tuple[int, int]]:
        """The file and line of each of the sorted `addresses` that has one.

        A sequence that starts below `floor` is of code that the linker left out. This loop
        takes most of the time, so its opcodes are literals, the commonest first.
        """
        found: dict[int, tuple[int, int]] = {}
        wanted, first_special = [*addresses, _NEVER], self._first_special
        strides, steps = self._moves
        code, order = iter(self._data[self._program :]), self._encoding.order
        address = row_line = row_file = index = 0
        file = line = 1
        upcoming, is_new = _NEVER, True
        try:
            for opcode in code:
                if opcode >= first_special:
                    address += strides[opcode]
                    line += steps[opcode]
                elif opcode == 5:  # DW_LNS_set_column
                    while next(code) > 0x7F:
                        pass
                    continue
                elif opcode == 6:  # DW_LNS_negate_stmt
                    continue
                elif opcode == 1:  # DW_LNS_copy
                    pass
                elif opcode == 3:  # DW_LNS_advance_line
                    byte = next(code)
                    if byte < 0x80:
                        line += byte if byte < 0x40 else byte - 0x80
                    elif (high := next(code)) < 0x80:
                        line += byte - 0x80 + (high << 7 if high < 0x40 else high - 0x80 << 7)
                    else:
                        line += byte - 0x80 + (_rest(high, code, True) << 7)
                    continue
                elif opcode == 4:  # DW_LNS_set_file
                    byte = next(code)
                    file = byte if byte < 0x80 else _rest(byte, code)
                    continue
                elif opcode == 8:  # DW_LNS_const_add_pc
                    address += strides[255]
                    continue
                elif opcode == 2:  # DW_LNS_advance_pc
                    address += self._step * _rest(next(code), code)
                    continue
                elif not opcode:
                    if (byte := next(code)) == 2:  # a discriminator
                        next(code), next(code)
                        continue
                    kind, *operand = islice(code, _rest(byte, code))
                    if kind == _SET_ADDRESS:
                        address = int.from_bytes(operand, order)
                        if is_new and address >= floor:
                            index = bisect_left(wanted, address)
                            upcoming = wanted[index]
                        is_new = False
                    if kind != _END_SEQUENCE:
                        continue
                elif opcode == 9:  # DW_LNS_fixed_advance_pc
                    address += int.from_bytes(islice(code, 2), order)
                    continue
                else:
                    for _ in range(self._arguments[opcode]):
                        _rest(next(code), code)
                    continue

                # A row ends the one before it.
                while address > upcoming:
                    if row_line:
                        found.setdefault(upcoming, (row_file, row_line))
                    if len(found) == len(addresses):
                        return found
                    index += 1
                    upcoming = wanted[index]
                row_file, row_line = file, line
                if not opcode:
                    address, file, line, row_line, upcoming, is_new = 0, 1, 1, 0, _NEVER, True
        except StopIteration:
            raise DwarfError("a line table is cut") from None
        return found
