"""How values are written, and the abbreviations that say which values an entry has."""

from __future__ import annotations

import re
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from forktail.symbols.dwarf.codes import EARLIER_ATTRIBUTES, Attribute, Form

Order = Literal["little", "big"]
Values = dict[int, tuple[int, int]]
"""By attribute, a form and a number. The number of a string or a block is where it starts."""

_WANTED = frozenset(value for name, value in vars(Attribute).items() if name.isupper())
_LEB = rb"[\x80-\xff]{0,9}[\0-\x7f]"
_NONZERO = rb"(?:[\1-\x7f]|[\x80-\xff]{1,9}[\0-\x7f])"
_FORM = rb"(?:\x21%b|(?!\x21)%b)" % (_LEB, _NONZERO)
_DECLARATION = re.compile(rb"%b(%b[\0\1](?:%b%b){0,999}\0\0)" % (_NONZERO, _LEB, _NONZERO, _FORM))


class DwarfError(Exception):
    """The debug information makes no sense. So does a LookupError from reading past its end."""


def unsigned(data: bytes, at: int) -> tuple[int, int]:
    """A number in LEB128, and where it ends."""
    value = data[at]
    if value < 0x80:
        return value, at + 1
    value &= 0x7F
    for shift in range(7, 133, 7):
        at += 1
        byte = data[at]
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, at + 1
    raise DwarfError("a number without end")


def signed(data: bytes, at: int) -> tuple[int, int]:
    value, end = unsigned(data, at)
    return value - ((data[end - 1] >> 6) << 7 * (end - at)), end


def string_end(data: bytes, at: int) -> int:
    if (end := data.find(0, at)) < 0:
        raise IndexError("a string without end")
    return end


def initial_length(data: bytes, at: int, order: Order) -> tuple[int, int, int]:
    """Where the rest of a unit or a table starts and ends, and the size of its offsets."""
    length = int.from_bytes(data[at : at + 4], order)
    if length == 0xFFFF_FFFF:
        return at + 12, at + 12 + int.from_bytes(data[at + 4 : at + 12], order), 8
    if not 0 < length < 0xFFFF_FFF0:
        raise DwarfError("an impossible length")
    return at + 4, at + 4 + length, 4


class Encoding(NamedTuple):
    order: Order
    version: int
    offset_size: int
    address_size: int

    def number(self, data: bytes, at: int, size: int) -> int:
        if at + size > len(data):
            raise IndexError("a number is cut")
        return int.from_bytes(data[at : at + size], self.order)

    def address(self, data: bytes, at: int) -> tuple[int, int]:
        return self.number(data, at, self.address_size), at + self.address_size

    def value(self, form: int, data: bytes, at: int) -> tuple[int, int, int]:
        """Its true form, its number, and where it ends."""
        if form in Form.NUMBERS:
            return form, *unsigned(data, at)
        if form == Form.STRING:
            return form, at, string_end(data, at) + 1
        if (size := Form.BLOCKS.get(form)) is not None:
            length, at = (self.number(data, at, size), at + size) if size else unsigned(data, at)
            return form, at, at + length
        if form == Form.INDIRECT:
            form, at = unsigned(data, at)
            return self.value(form, data, at)
        size = _sizes(self)[form]
        return form, self.number(data, at, size), at + size


@cache
def _sizes(encoding: Encoding) -> dict[int, int]:
    sizes = {form: size for size, forms in Form.BY_SIZE.items() for form in forms}
    sizes |= dict.fromkeys(Form.OFFSETS, encoding.offset_size)
    reference = encoding.address_size if encoding.version == 2 else encoding.offset_size
    return sizes | {Form.ADDRESS: encoding.address_size, Form.SECTION_REFERENCE: reference}


class Abbreviation:
    """Runs of values that are not wanted, and have fixed sizes, are passed in one step."""

    def __init__(self, declaration: bytes, encoding: Encoding) -> None:
        self._encoding = encoding
        self.tag, at = unsigned(declaration, 0)
        self.has_children = bool(declaration[at])
        self._constants: Values = {}
        self._steps: list[tuple[int, int, int, int]] = []
        self._skips: list[tuple[int, int]] = []
        self.sibling_size = 0
        """Of the reference to the next sibling, if it is last, as GCC has it."""
        sizes, names, unread, fixed, at = _sizes(encoding), set(), 0, 0, at + 1
        while declaration[at]:
            name, at = unsigned(declaration, at)
            form, at = unsigned(declaration, at)
            names.add(name := EARLIER_ATTRIBUTES.get(name, name))
            if (size := sizes.get(form, -1)) == 0:
                constant, at = signed(declaration, at) if form == Form.IMPLICIT else (1, at)
                self._constants[name] = form, constant
                continue
            if size < 0 or name in _WANTED:
                self._steps.append((unread, name, form, size))
                unread = 0
            else:
                unread += size
            if size < 0:
                self._skips.append((fixed, form))
            fixed = 0 if size < 0 else fixed + size
            is_sibling = name == Attribute.SIBLING and form in Form.UNIT_REFERENCES
            self.sibling_size = max(size, 0) * is_sibling
        self._tails = unread, fixed
        self.size = -1 if self._skips else fixed
        self.has_code = Attribute.HIGH_PC in names or Attribute.RANGES in names
        self.has_type = Attribute.TYPE in names or Attribute.BYTE_SIZE in names
        self.has_sibling = Attribute.SIBLING in names

    def skip(self, data: bytes, at: int) -> int:
        """Where the values that start at `at` end."""
        for fixed, form in self._skips:
            at += fixed
            if form == Form.STRING:
                at = string_end(data, at) + 1
            elif data[at] < 0x80 and form == 0x18:  # a short expression, the usual case
                at += data[at] + 1
            elif data[at] < 0x80 and form in Form.NUMBERS:
                at += 1
            else:
                at = self._encoding.value(form, data, at)[2]
        return at + self._tails[1]

    def read(self, data: bytes, at: int) -> tuple[Values, int]:
        values, order = self._constants.copy(), self._encoding.order
        for unread, name, form, size in self._steps:
            at += unread
            if size < 0:
                form, number, at = self._encoding.value(form, data, at)
                values[name] = form, number
            else:
                values[name] = form, int.from_bytes(data[at : at + size], order)
                at += size
        if (at := at + self._tails[0]) > len(data):
            raise IndexError("an entry is cut")
        return values, at


_abbreviation = lru_cache(1 << 14)(Abbreviation)  # most are the same in every unit


class Abbreviations(dict[int, Abbreviation]):
    """One table, by code. It is read only as far as the codes that are asked for."""

    def __init__(self, section: bytes, offset: int, encoding: Encoding) -> None:
        self._section, self._at, self._encoding = section, offset, encoding
        self._declarations: dict[int, bytes] = {}

    def __missing__(self, code: int) -> Abbreviation:
        while code not in self._declarations:
            if not (found := _DECLARATION.match(self._section, self._at)):
                raise DwarfError("an unknown abbreviation")
            self._declarations[unsigned(self._section, self._at)[0]] = found[1]
            self._at = found.end()
        self[code] = _abbreviation(self._declarations[code], self._encoding)
        return self[code]
