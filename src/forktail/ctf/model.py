"""What a trace's metadata says, free of the language that said it.

These are plain classes because every recording starts by importing them, and a dataclass takes
half a millisecond to define.
"""

from __future__ import annotations

MAX_DEPTH = 64
MAX_FIELDS = 100_000
MAX_FLAWS = 100
MAX_INTEGER = (1 << 64) - 1
GIGAHERTZ = 1_000_000_000
PACKET_MAGIC = 0xC1FC1FC1

TOO_DEEP = f"types are nested more than {MAX_DEPTH} deep"
TOO_MANY_PARTS = f"the metadata has more than {MAX_FIELDS:,} declarations"
TOO_MANY_FIELDS = f"the trace has more than {MAX_FIELDS:,} fields and labels"


class MetadataError(Exception):
    """Part of the metadata cannot be used. The caller knows which file it came from."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause if line is None else f"line {line}: {cause}")
        self.line = line


class LimitError(MetadataError):
    """The metadata is beyond a limit, so no attempt is made to use the rest."""


class Flaws(list[MetadataError]):
    """The errors that reading went on past. Each costs only the declaration that holds it."""

    def add(self, error: MetadataError) -> None:
        if isinstance(error, LimitError):
            raise error
        if len(self) < MAX_FLAWS:
            self.append(error.with_traceback(None))


class Role:
    """What a field of a header or a packet context means, as bits in the order of plan.h."""

    EVENT_ID, CLOCK, UUID, CHECKSUM, STREAM_CLASS, MAGIC = (1 << bit for bit in range(6))
    STREAM_INSTANCE, END_TIME, CONTENT_SIZE, PACKET_SIZE = (1 << bit for bit in range(6, 10))
    SEQUENCE, DISCARDED = 1 << 10, 1 << 11


class Scope:
    """The structures that make up a packet and an event, in the order they are decoded."""

    PACKET_HEADER, PACKET_CONTEXT, EVENT_HEADER, COMMON_CONTEXT, EVENT_CONTEXT, PAYLOAD = range(6)


class FieldPath:
    """Where a length or a tag is.

    With no scope it starts at the nearest struct, and if `outwards` at each one around that in
    turn. A key of None leads to the struct around.
    """

    def __init__(
        self, scope: int | None, keys: list[str | None], line: int, outwards: bool = False
    ) -> None:
        self.scope = scope
        self.keys = keys
        self.line = line
        self.outwards = outwards


class Type:
    """Sizes are in bits. `weight` counts fields with every alias expanded."""

    alignment = 1
    min_bits = 0
    depth = 1
    weight = 1
    roles = 0

    def _contain(self, children: list[Type]) -> None:
        self.depth = 1 + max((child.depth for child in children), default=0)
        self.weight = 1 + sum(child.weight for child in children)

    def playing(self, roles: int) -> Type:
        """A copy with these roles."""
        copy = object.__new__(type(self))
        copy.__dict__.update(self.__dict__, roles=roles)
        return copy


class Number(Type):
    """`big_endian` is None where the trace's own byte order applies."""

    reversed = False

    def __init__(self, bits: int, alignment: int, big_endian: bool | None) -> None:
        self.bits = self.min_bits = bits
        self.alignment = alignment
        self.big_endian = big_endian


class Float(Number):
    """An IEEE 754 number that a double can hold."""

    exponent_bits = 11


class Boolean(Number):
    pass


class Integer(Number):
    signed = False
    variable = False
    is_text = False
    base = 10
    clock: str | None = None


class Enum(Integer):
    """`ranges` holds (label, lowest, highest). Labels may repeat and ranges may overlap."""

    def __init__(self, base: Integer, ranges: list[tuple[str, int, int]]) -> None:
        self.__dict__.update(base.__dict__)
        self.is_text = False
        self.ranges = ranges
        self.weight = 1 + len(ranges)


class BitMap(Number):
    """`flags` holds a mask for each name."""

    def __init__(self, base: Number, flags: dict[str, int]) -> None:
        self.__dict__.update(base.__dict__)
        self.flags = flags
        self.weight = 1 + len(flags)


class Encoding:
    def __init__(self, unit: int = 1, big_endian: bool = False) -> None:
        self.unit = unit
        self.big_endian = big_endian


UTF8 = Encoding()


class String(Type):
    alignment = 8
    min_bits = 8

    def __init__(self, encoding: Encoding = UTF8) -> None:
        self.encoding = encoding


class Member:
    """Paths and labels refer to a member by `key`; users see `name`."""

    def __init__(self, key: str, name: str, type: Type) -> None:
        self.key = key
        self.name = name
        self.type = type


class Struct(Type):
    def __init__(self, members: list[Member], alignment: int = 1) -> None:
        types = [member.type for member in members]
        self.members = members
        self.alignment = max([alignment, *(type.alignment for type in types)])
        self.min_bits = sum(type.min_bits for type in types)
        self._contain(types)


class Variant(Type):
    """`ranges` holds (option's index, lowest, highest) for the integer at `tag`.

    Without them the tag is an enum, whose label names the option. Only that option's alignment
    counts.
    """

    def __init__(
        self,
        options: list[Member],
        tag: FieldPath | None,
        ranges: list[tuple[int, int, int]] | None = None,
    ) -> None:
        types = [option.type for option in options]
        self.options = options
        self.tag = tag
        self.ranges = ranges
        self.min_bits = min((type.min_bits for type in types), default=0)
        self._contain(types)
        self.weight += len(ranges or ())


class Optional(Variant):
    """Holds nothing unless the tag is in one of `ranges`. Without them, the tag is a boolean."""

    def __init__(self, content: Type, tag: FieldPath, ranges: list[tuple[int, int]] | None) -> None:
        present = [(1, MAX_INTEGER)] if ranges is None else ranges
        super().__init__([Member("", "some", content)], tag, [(0, *each) for each in present])
        self.by_boolean = ranges is None
        self.min_bits = 0


class Array(Type):
    """With an `encoding`, its bytes are a string."""

    is_blob = False
    encoding: Encoding | None = None

    def __init__(self, element: Type, length: int | FieldPath, alignment: int = 1) -> None:
        self.element = element
        self.length = length
        self.alignment = max(alignment, element.alignment)
        self.min_bits = length * element.min_bits if isinstance(length, int) else 0
        self._contain([element])
        if isinstance(element, Integer) and element.is_text and element.bits == 8:
            self.encoding = UTF8


class Clock:
    """`origin` is the clock's zero, in cycles from the Unix epoch."""

    def __init__(self, name: str = "default", frequency: int = GIGAHERTZ, origin: int = 0) -> None:
        if not 0 < frequency <= MAX_INTEGER:
            raise ValueError("the frequency is not positive")
        if not -(1 << 63) <= origin // frequency < 1 << 63:
            raise ValueError("the offset does not fit in 64 bits of seconds")
        self.name = name
        self.frequency = frequency
        self.origin = origin
        self.uuid: bytes | None = None

    def time_ns(self, cycles: int) -> int:
        return (self.origin + cycles) * GIGAHERTZ // self.frequency

    def cycles(self, time_ns: int) -> int:
        """The first value at which the clock reads `time_ns` or more."""
        return -(-time_ns * self.frequency // GIGAHERTZ) - self.origin


class EventClass:
    def __init__(self, name: str, context: Struct | None, payload: Struct | None) -> None:
        self.name = name
        self.context = context
        self.payload = payload
        self.log_level: int | None = None
        self.model_uri: str | None = None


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


def parse_uuid(text: str) -> bytes | None:
    try:
        uuid = bytes.fromhex(text.replace("-", ""))
    except ValueError:
        return None
    return uuid if len(uuid) == 16 else None
