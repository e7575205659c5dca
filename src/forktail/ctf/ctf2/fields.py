"""CTF 2's field classes, as model types."""

from __future__ import annotations

from forktail.ctf.ctf2.properties import Properties
from forktail.ctf.model import (
    MAX_DEPTH,
    TOO_DEEP,
    UTF8,
    Array,
    BitMap,
    Boolean,
    Encoding,
    Enum,
    FieldPath,
    Float,
    Integer,
    LimitError,
    Member,
    Number,
    Optional,
    Role,
    Scope,
    String,
    Struct,
    Type,
    Variant,
)

_MAX_FLAGS = 4096
_BIG_ENDIAN = {"big-endian": True, "little-endian": False}
_LAST_TO_FIRST = {"last-to-first": True, "first-to-last": False}
_EXPONENT_BITS = {16: 5, 32: 8, 64: 11}
_ENCODINGS = {
    "utf-8": UTF8,
    "utf-16be": Encoding(2, big_endian=True),
    "utf-16le": Encoding(2),
    "utf-32be": Encoding(4, big_endian=True),
    "utf-32le": Encoding(4),
}
_ORIGINS = {
    "packet-header": Scope.PACKET_HEADER,
    "packet-context": Scope.PACKET_CONTEXT,
    "event-record-header": Scope.EVENT_HEADER,
    "event-record-common-context": Scope.COMMON_CONTEXT,
    "event-record-specific-context": Scope.EVENT_CONTEXT,
    "event-record-payload": Scope.PAYLOAD,
}
_ROLES = {
    "packet-magic-number": Role.MAGIC,
    "data-stream-class-id": Role.STREAM_CLASS,
    "data-stream-id": Role.STREAM_INSTANCE,
    "default-clock-timestamp": Role.CLOCK,
    "packet-end-default-clock-timestamp": Role.END_TIME,
    "packet-content-length": Role.CONTENT_SIZE,
    "packet-total-length": Role.PACKET_SIZE,
    "packet-sequence-number": Role.SEQUENCE,
    "discarded-event-record-counter-snapshot": Role.DISCARDED,
    "event-record-class-id": Role.EVENT_ID,
}
_BYTE = Integer(8, 8, False)


class FieldClasses:
    def __init__(self) -> None:
        self.aliases: dict[str, Type] = {}

    def read(self, owner: Properties, name: str, nesting: int = 1) -> Type:
        """The field class in the property `name`."""
        value = owner.get(name)
        if isinstance(value, str):
            if value not in self.aliases:
                raise owner.error(f"the alias {value[:80]!r} is not declared")
            return self.aliases[value]
        if nesting <= MAX_DEPTH:
            type = self._type(Properties(value, owner.place, owner.line), nesting + 1)
            if type.depth <= MAX_DEPTH:
                return type
        raise LimitError(TOO_DEEP, owner.line)

    def _type(self, field: Properties, nesting: int) -> Type:
        kind = field.text("type")
        match kind.split("-", 2):
            case ["fixed" | "variable" as size, "length", "signed-integer" | "unsigned-integer"]:
                return _integer(field, size == "variable", "unsigned" not in kind)
            case ["fixed", "length", "bit-array"]:
                bits = Integer(*_layout(field))
                bits.base = 16
                return _ordered(field, bits)
            case ["fixed", "length", "bit-map"]:
                return _bit_map(field)
            case ["fixed", "length", "boolean"]:
                return _ordered(field, Boolean(*_layout(field)))
            case ["fixed", "length", "floating-point-number"]:
                return _float(field)
            case ["null", "terminated", "string"]:
                return String(field.choice("encoding", _ENCODINGS, "utf-8"))
            case ["static" | "dynamic" as size, "length", "string" | "blob" | "array" as content]:
                length = field.count("length") if size == "static" else _path(field, "length")
                if content != "array":
                    return _bytes(field, length, content == "blob")
                element = self.read(field, "element-field-class", nesting)
                return Array(element, length, field.alignment("minimum-alignment"))
            case ["structure"]:
                return self._struct(field, nesting)
            case ["variant"]:
                return self._variant(field, nesting)
            case ["optional"]:
                by_range = "selector-field-ranges" in field
                ranges = field.ranges("selector-field-ranges") if by_range else None
                held = self.read(field, "field-class", nesting)
                return Optional(held, _path(field, "selector"), ranges)
            case [_, "length", "signed-enumeration" | "unsigned-enumeration"]:
                raise field.draft_error(repr(kind[:80]))
        raise field.error(f"{kind[:80]!r} is not a known type of field class")

    def _struct(self, field: Properties, nesting: int) -> Struct:
        members: dict[str, Member] = {}
        for values in field.get("member-classes", list, []):
            name = field.inner(values, "a member").text("name")
            if name in members:
                raise field.error(f"the field {name[:80]!r} is declared twice")
            member = field.inner(values, f"field {name[:80]!r}")
            members[name] = Member(name, name, self.read(member, "field-class", nesting))
        return Struct([*members.values()], field.alignment("minimum-alignment"))

    def _variant(self, field: Properties, nesting: int) -> Variant:
        options, ranges = [], []
        for index, values in enumerate(field.get("options", list)):
            option = field.inner(values, f"option {index}")
            type = self.read(option, "field-class", nesting)
            options.append(Member("", option.text("name", ""), type))
            ranges += [(index, *pair) for pair in option.ranges("selector-field-ranges")]
        if not options:
            raise field.error("the variant has no options")
        return Variant(options, _path(field, "selector"), ranges)


def _layout(field: Properties) -> tuple[int, int, bool]:
    bits = field.count("length")
    if not 1 <= bits <= 64:
        raise field.error(f"the length is {bits} bits, and only 1 to 64 are supported")
    return bits, field.alignment("alignment"), field.choice("byte-order", _BIG_ENDIAN)


def _ordered(field: Properties, number: Number) -> Number:
    if "bit-order" in field:
        number.reversed = field.choice("bit-order", _LAST_TO_FIRST) != number.big_endian
    return number


def _integer(field: Properties, variable: bool, signed: bool) -> Integer:
    if variable:
        integer = Integer(64, 8, False)
        integer.variable, integer.min_bits = True, 8
    else:
        integer = Integer(*_layout(field))
        _ordered(field, integer)
    integer.signed = signed
    integer.base = field.count("preferred-display-base", 10)
    if integer.base not in (2, 8, 10, 16):
        raise field.error(f"{integer.base} is not a display base")
    for role in field.get("roles", list, []):
        if signed or not isinstance(role, str) or role not in _ROLES:
            raise field.error(f"{str(role)[:80]!r} is not a role of this integer")
        integer.roles |= _ROLES[role]
    mappings = field.part("mappings")
    ranges = [(label, *pair) for label in mappings.values for pair in mappings.ranges(label)]
    return Enum(integer, ranges) if ranges else integer


def _bit_map(field: Properties) -> BitMap:
    flags = field.part("flags")
    if len(flags.values) > _MAX_FLAGS:
        raise field.error(f"a bit map has more than {_MAX_FLAGS:,} flags", LimitError)
    number = _ordered(field, Number(*_layout(field)))
    masks = dict.fromkeys(flags.values, 0)
    for name in masks:
        for low, high in flags.ranges(name):
            if low < 0 or high >= number.bits:
                raise field.error(f"the flag {name[:80]!r} is outside the bit map")
            masks[name] |= (2 << high) - (1 << low)
    return BitMap(number, masks)


def _float(field: Properties) -> Number:
    if field.count("length") not in _EXPONENT_BITS:
        raise field.error("only floating point numbers of 16, 32 and 64 bits are supported")
    number = Float(*_layout(field))
    number.exponent_bits = _EXPONENT_BITS[number.bits]
    return _ordered(field, number)


def _bytes(field: Properties, length: int | FieldPath, is_blob: bool) -> Array:
    array = Array(_BYTE, length)
    array.is_blob = is_blob
    if not is_blob:
        array.encoding = field.choice("encoding", _ENCODINGS, "utf-8")
    elif "metadata-stream-uuid" in field.get("roles", list, []):
        if length != 16:
            raise field.error("a UUID is not 16 bytes long")
        array.roles = Role.UUID
    return array


def _path(field: Properties, purpose: str) -> FieldPath:
    name = f"{purpose}-field-location"
    if isinstance(field.get(name), list):
        raise field.draft_error(f"an array for {name!r}")
    location = field.inner(field.get(name), name)
    keys = location.get("path", list)
    if not keys or keys[-1] is None or not all(key is None or type(key) is str for key in keys):
        raise location.error("'path' is not an array of names and nulls that ends in a name")
    origin = location.choice("origin", _ORIGINS) if "origin" in location else None
    return FieldPath(origin, keys, field.line)
