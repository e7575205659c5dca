"""Units, and the tree of entries that each has."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache, partial

from forktail.symbols.dwarf.codes import Attribute, Form, Tag
from forktail.symbols.dwarf.encoding import (
    Abbreviation,
    Abbreviations,
    DwarfError,
    Encoding,
    Order,
    Values,
    initial_length,
    string_end,
    unsigned,
)
from forktail.symbols.dwarf.sections import Part, Sections

_SKELETON, _SPLIT, _TYPE_UNITS = 4, 5, (2, 6)
_UNITS_KEPT = 256
_LISTED = frozenset(
    {Tag.NAMESPACE, Tag.MODULE, Tag.CLASS, Tag.STRUCTURE, Tag.UNION, Tag.ENUMERATION, Tag.TYPEDEF}
    | {Tag.FUNCTION, Tag.INLINED, Tag.BLOCK, Tag.TRY, Tag.CATCH}
    | {Tag.PARAMETER, Tag.PARAMETER_PACK, Tag.ELLIPSIS, Tag.SUBRANGE}
    | {Tag.TEMPLATE_TYPE, Tag.TEMPLATE_VALUE, Tag.TEMPLATE_PACK}
)
"""Nothing that is looked for is another kind of entry, or inside one."""
Children = dict[int, Abbreviation]
"""By offset, in order."""


class NoSharedFile(Exception):
    """What is wanted is in the file that dwz made for several binaries, and that is not here."""


class DebugFile:
    """`shared` finds dwz's file."""

    def __init__(
        self, sections: Sections, shared: Callable[[], DebugFile | None] = lambda: None
    ) -> None:
        self.sections = sections
        self.order: Order = "little" if sections.elf.order == "<" else "big"
        self._shared = shared
        self._starts = [0]
        self.referred_to: dict[int, Unit] = {}
        """They refer back to this, and the commands run without Python's collector of cycles."""

    @property
    def shared(self) -> DebugFile:
        if (file := self._shared()) is None:
            raise NoSharedFile
        return file

    @cached_property
    def abbreviations(self) -> Callable[[int, Encoding], Abbreviations]:
        part = self.sections["abbrev"]
        return lru_cache(64)(partial(Abbreviations, part.read(0, part.size)))

    def _after(self, start: int) -> int:
        return start + initial_length(self.sections["info"].read(start, 12), 0, self.order)[1]

    def unit_offsets(self) -> Iterator[int]:
        start = 0
        while start < self.sections["info"].size:
            yield start
            start = self._after(start)

    def entry(self, offset: int) -> Entry:
        while self._starts[-1] <= offset:
            self._starts.append(self._after(self._starts[-1]))
        start = self._starts[bisect_right(self._starts, offset) - 1]
        if start not in self.referred_to:
            if len(self.referred_to) == _UNITS_KEPT:
                del self.referred_to[next(iter(self.referred_to))]
            self.referred_to[start] = Unit(self, start)
        return self.referred_to[start].entry(offset - start)


class Unit:
    """Offsets of entries count from its start. A split unit has a `skeleton` in the binary."""

    def __init__(self, file: DebugFile, offset: int, skeleton: Unit | None = None) -> None:
        self.file, self.offset, self.skeleton = file, offset, skeleton
        self.sections = file.sections
        self.split_id: int | None = None
        self._head, self._root = self.sections["info"].parsed(offset, self._read_head)
        self._children: dict[int, Children] = {}
        self._offsets: dict[int, list[int]] = {}
        self._ends: dict[int, int] = {}
        if Attribute.GNU_SPLIT_ID in self._root:
            self.split_id = self.setting(Attribute.GNU_SPLIT_ID)

    def _read_head(self, data: bytes) -> tuple[bytes, Values]:
        order = self.file.order
        at, self.size, width = initial_length(data, 0, order)
        version = int.from_bytes(data[at : at + 2], order)
        if not 2 <= version <= 5:
            raise DwarfError("an unknown version")
        is_new = version == 5
        kind, address_size = data[at + 2 : at + 4] if is_new else (0, data[at + 2 + width])
        if address_size not in (4, 8):
            raise DwarfError("an impossible size of address")
        self.encoding = encoding = Encoding(order, version, width, address_size)
        table = encoding.number(data, at + 2 + 2 * is_new, width)
        at += 3 + is_new + width
        if kind in (_SKELETON, _SPLIT):
            self.split_id, at = encoding.number(data, at, 8), at + 8
        self.root_offset = at + (8 + width) * (kind in _TYPE_UNITS)
        self._abbreviations = self.file.abbreviations(table, encoding)
        code, at = unsigned(data, self.root_offset)
        self._root_tag = self._abbreviations[code].tag
        return data, self._abbreviations[code].read(data, at)[0]

    @cached_property
    def _data(self) -> bytes:
        return self.sections["info"].read(self.offset, self.size)

    @property
    def root(self) -> Entry:
        return Entry(self, self.root_offset, self._root_tag, self._root, self._head)

    @cached_property
    def has_types(self) -> bool:
        """Not so with -g1 or -gline-tables-only."""
        self.children(self.root_offset)  # which reads the abbreviations
        return any(each.has_type for each in self._abbreviations.values())

    def setting(self, attribute: int, default: int = 0) -> int:
        """A number that the root has."""
        return self._root[attribute][1] if attribute in self._root else default

    def entry(self, offset: int) -> Entry:
        code, at = unsigned(data := self._data, offset)
        abbreviation = self._abbreviations[code]
        return Entry(self, offset, abbreviation.tag, abbreviation.read(data, at)[0], data)

    def children(self, offset: int) -> Children:
        if (found := self._children.get(offset)) is None:
            found = self._children[offset] = self._list_children(offset)
        return found

    def _list_children(self, offset: int) -> Children:
        data, abbreviations, order = self._data, self._abbreviations, self.file.order
        code, at = unsigned(data, offset)
        found: Children = {}
        if not abbreviations[code].has_children:
            return found
        at = abbreviations[code].skip(data, at)
        while code := data[start := at]:
            if code < 0x80:
                values = at + 1
            else:
                code, values = unsigned(data, at)
            it = abbreviations[code]
            at = values + it.size if it.size >= 0 else it.skip(data, values)
            if it.tag in _LISTED:
                found[start] = it
            if not it.has_children:
                continue
            if it.sibling_size:
                at = int.from_bytes(data[at - it.sibling_size : at], order)
            elif it.has_sibling:
                at = it.read(data, values)[0][Attribute.SIBLING][1]
            else:
                at = self._ends.get(start) or self._pass_children(start, at)
            if at <= start:
                raise DwarfError("a sibling that comes first")
        return found

    def _pass_children(self, parent: int, at: int) -> int:
        """The ends of the entries on the way are kept, so that no byte is passed twice."""
        data, abbreviations, ends, unended = self._data, self._abbreviations, self._ends, [parent]
        while True:
            code = data[at]
            if not code:
                at += 1
                ends[unended.pop()] = at
                if not unended:
                    return at
                continue
            if code < 0x80:
                values = at + 1
            else:
                code, values = unsigned(data, at)
            it = abbreviations[code]
            if it.has_children:
                unended.append(at)
            at = values + it.size if it.size >= 0 else it.skip(data, values)

    def ancestors(self, offset: int) -> list[int]:
        """The outermost first, without the root."""
        found: list[int] = []
        parent = self.root_offset
        while True:
            if (children := self._offsets.get(parent)) is None:
                children = self._offsets[parent] = list(self.children(parent))
            if not (index := bisect_right(children, offset)):
                raise DwarfError("a reference into an entry")
            if (parent := children[index - 1]) == offset:
                return found
            found.append(parent)

    def indexed(self, part: Part, offset: int, size: int) -> int:
        return self.encoding.number(part.read(offset, size), 0, size)

    def address(self, index: int) -> int:
        home, size = self.skeleton or self, self.encoding.address_size
        base = home.setting(Attribute.ADDRESS_BASE)
        return self.indexed(home.sections["addr"], base + index * size, size)

    def text(self, form: int, number: int, data: bytes) -> bytes:
        """`data` is what the value was read from."""
        if form == Form.STRING:
            return data[number : string_end(data, number)]
        if form == Form.LINE_STRING_OFFSET:
            return self.sections["line_str"].string(number)
        if form in Form.SHARED_STRINGS:
            return self.file.shared.sections["str"].string(number)
        if form in Form.STRING_INDEXES:
            size = self.encoding.offset_size
            header = 2 * size * (self.encoding.version == 5)
            base = self.setting(Attribute.STRING_OFFSETS_BASE, header)
            number = self.indexed(self.sections["str_offsets"], base + number * size, size)
        elif form != Form.STRING_OFFSET:
            raise DwarfError("a name that is no string")
        return self.sections["str"].string(number)


class Entry:
    """What the standard calls a debugging information entry."""

    __slots__ = ("_data", "offset", "tag", "unit", "values")

    def __init__(self, unit: Unit, offset: int, tag: int, values: Values, data: bytes) -> None:
        self.unit, self.offset, self.tag = unit, offset, tag
        self.values, self._data = values, data

    def number(self, attribute: int) -> int:
        return self.values[attribute][1] if attribute in self.values else 0

    def text(self, attribute: int) -> bytes:
        value = self.values.get(attribute)
        return self.unit.text(*value, self._data) if value else b""

    @property
    def name(self) -> str:
        return self.text(Attribute.NAME).decode(errors="replace")

    def target(self, attribute: int) -> Entry | None:
        """For a type that is in a type unit, an entry that has only that unit's id."""
        form, number = self.values.get(attribute, (0, 0))
        unit = self.unit
        if form in Form.UNIT_REFERENCES:
            return unit.entry(number)
        if form == Form.SECTION_REFERENCE:
            is_own = 0 <= number - unit.offset < unit.size
            return unit.entry(number - unit.offset) if is_own else unit.file.entry(number)
        if form == Form.TYPE_UNIT:
            return Entry(unit, 0, Tag.STRUCTURE, {Attribute.TYPE_UNIT: (form, number)}, b"")
        return unit.file.shared.entry(number) if form in Form.SHARED_REFERENCES else None

    def lineage(self) -> list[Entry]:
        """Itself, and the entries that it takes its attributes from. The last declares it."""
        found = [self]
        while len(found) < 16:
            last = found[-1]
            origin = last.target(Attribute.ABSTRACT_ORIGIN) or last.target(Attribute.SPECIFICATION)
            if origin is None:
                return found
            if origin.tag != self.tag and (self.tag, origin.tag) != (Tag.INLINED, Tag.FUNCTION):
                raise DwarfError("a copy of another kind of entry")
            found.append(origin)
        raise DwarfError("a ring of references")

    def children(self) -> Iterator[Entry]:
        return map(self.unit.entry, self.unit.children(self.offset))

    def ancestors(self) -> list[Entry]:
        return list(map(self.unit.entry, self.unit.ancestors(self.offset)))
