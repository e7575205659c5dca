"""What a trace's metadata says, free of the language that said it.

These are plain classes because every recording starts by importing them, and a dataclass takes
half a millisecond to define.
"""

from __future__ import annotations

MAX_DEPTH = 64
MAX_FIELDS = 1_000_000
MAX_INTEGER = (1 << 64) - 1
GIGAHERTZ = 1_000_000_000
PACKET_MAGIC = 0xC1FC1FC1


class MetadataError(Exception):
    """The metadata cannot be used. The caller knows which file it came from."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause if line is None else f"line {line}: {cause}")


class Role:
    """What a field of a header or a packet context means. The first three are also in plan.h."""

    NONE, EVENT_ID, CLOCK = range(3)
    MAGIC, UUID, STREAM_CLASS, STREAM_INSTANCE = range(3, 7)
    END_TIME, CONTENT_SIZE, PACKET_SIZE, SEQUENCE, DISCARDED, CHECKSUM = range(7, 13)


class Scope:
    """The structures that make up a packet and an event, in the order they are decoded."""

    PACKET_HEADER, PACKET_CONTEXT, EVENT_HEADER, COMMON_CONTEXT, EVENT_CONTEXT, PAYLOAD = range(6)


class FieldPath:
    """Where a length or a tag is. With no scope, the search starts nearby and goes outwards."""

    def __init__(self, scope: int | None, keys: list[str], line: int | None) -> None:
        self.scope = scope
        self.keys = keys
        self.line = line


class Type:
    """Sizes are in bits. `weight` counts fields with every alias expanded."""

    alignment = 1
    min_bits = 0
    depth = 1
    weight = 1

    def _contain(self, children: list[Type]) -> None:
        self.depth = 1 + max((child.depth for child in children), default=0)
        self.weight = 1 + sum(child.weight for child in children)


class Number(Type):
    """`big_endian` is None where the trace's own byte order applies."""

    def __init__(self, bits: int, alignment: int, big_endian: bool | None) -> None:
        self.bits = self.min_bits = bits
        self.alignment = alignment
        self.big_endian = big_endian


class Float(Number):
    """An IEEE 754 number of 32 or 64 bits."""


class Integer(Number):
    signed = False
    is_text = False
    clock: str | None = None


class Enum(Integer):
    """`ranges` holds (label, lowest, highest). Labels may repeat and ranges may overlap."""

    def __init__(self, base: Integer, ranges: list[tuple[str, int, int]]) -> None:
        super().__init__(base.bits, base.alignment, base.big_endian)
        self.signed = base.signed
        self.ranges = ranges
        self.weight = 1 + len(ranges)


class String(Type):
    alignment = 8
    min_bits = 8


class Member:
    """Paths and labels refer to a member by `key`; users see `name`."""

    def __init__(self, key: str, name: str, type: Type, role: int = Role.NONE) -> None:
        self.key = key
        self.name = name
        self.type = type
        self.role = role


class Struct(Type):
    def __init__(self, members: list[Member], alignment: int = 1) -> None:
        types = [member.type for member in members]
        self.members = members
        self.alignment = max([alignment, *(type.alignment for type in types)])
        self.min_bits = sum(type.min_bits for type in types)
        self._contain(types)

    def with_role(self, role: int) -> Member | None:
        return next((member for member in self.members if member.role == role), None)


class Variant(Type):
    """A label of the enum at `tag` names the option. Only that option's alignment counts."""

    def __init__(self, options: list[Member], tag: FieldPath | None) -> None:
        types = [option.type for option in options]
        self.options = options
        self.tag = tag
        self.min_bits = min((type.min_bits for type in types), default=0)
        self._contain(types)


class Array(Type):
    def __init__(self, element: Type, length: int | FieldPath) -> None:
        self.element = element
        self.length = length
        self.alignment = element.alignment
        self.min_bits = length * element.min_bits if isinstance(length, int) else 0
        self._contain([element])


class Clock:
    """`origin` is the clock's zero, in cycles from the Unix epoch."""

    def __init__(self, frequency: int = GIGAHERTZ, origin: int = 0) -> None:
        self.frequency = frequency
        self.origin = origin


class EventClass:
    def __init__(self, name: str, context: Struct | None, payload: Struct | None) -> None:
        self.name = name
        self.context = context
        self.payload = payload


class StreamClass:
    def __init__(self) -> None:
        self.packet_context: Struct | None = None
        self.event_header: Struct | None = None
        self.common_context: Struct | None = None
        self.clock: Clock | None = None
        self.events: dict[int, EventClass] = {}


class TraceClass:
    def __init__(self) -> None:
        self.big_endian = False
        self.uuid: bytes | None = None
        self.env: dict[str, int | str] = {}
        self.packet_header: Struct | None = None
        self.streams: dict[int, StreamClass] = {}
