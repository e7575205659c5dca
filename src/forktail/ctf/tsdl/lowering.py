"""Joins TSDL's blocks into a trace class, and turns its conventional field names into roles."""

from __future__ import annotations

from forktail.ctf.model import (
    GIGAHERTZ,
    MAX_FIELDS,
    Array,
    Clock,
    Enum,
    EventClass,
    Integer,
    Member,
    MetadataError,
    Role,
    StreamClass,
    Struct,
    TraceClass,
    Type,
    Variant,
)
from forktail.ctf.tsdl.attributes import Attributes

_HEADER_ROLES = {
    "magic": Role.MAGIC,
    "uuid": Role.UUID,
    "stream_id": Role.STREAM_CLASS,
    "stream_instance_id": Role.STREAM_INSTANCE,
}
_CONTEXT_ROLES = {
    "timestamp_begin": Role.CLOCK,
    "timestamp_end": Role.END_TIME,
    "content_size": Role.CONTENT_SIZE,
    "packet_size": Role.PACKET_SIZE,
    "packet_seq_num": Role.SEQUENCE,
    "events_discarded": Role.DISCARDED,
    "crc32": Role.CHECKSUM,
}


def lower(blocks: list[Attributes]) -> TraceClass:
    _check_weight(blocks)

    def of_kind(kind: str) -> list[Attributes]:
        return [block for block in blocks if block.kind == kind]

    traces = of_kind("trace")
    if not traces:
        raise MetadataError("there is no 'trace' block", 1)
    if len(traces) > 1:
        raise traces[1].error("there is already a 'trace' block")
    trace = _trace(traces[0])
    for block in of_kind("env"):
        trace.env.update(block.values)
    clocks = {block.text("name"): _clock(block) for block in of_kind("clock")}
    for block in of_kind("stream"):
        _add_stream(trace, block, clocks)
    if not trace.streams:
        trace.streams[0] = StreamClass()
    for block in of_kind("event"):
        _add_event(trace, block)
    return trace


def _check_weight(blocks: list[Attributes]) -> None:
    """A few lines of aliases can stand for billions of fields, so count before any walk."""
    weight = 0
    for block in blocks:
        weight += sum(type.weight for type in block.types.values())
        if weight > MAX_FIELDS:
            raise block.error(f"the trace has more than {MAX_FIELDS:,} fields and labels")


def _trace(block: Attributes) -> TraceClass:
    if block.integer("major", 1) > 1:
        raise block.error(f"version {block.integer('major')} is not supported")
    big_endian = block.big_endian()
    if big_endian is None:
        raise block.error("'byte_order' must be 'le' or 'be'")
    trace = TraceClass()
    trace.big_endian = big_endian
    trace.packet_header = _packet_scope(block.struct("packet.header"), _HEADER_ROLES)
    if "uuid" in block.values:
        try:
            trace.uuid = bytes.fromhex(block.text("uuid").replace("-", ""))
        except ValueError:
            trace.uuid = b""
        if len(trace.uuid) != 16:
            raise block.error("'uuid' is not a UUID")
    return trace


def _clock(block: Attributes) -> Clock:
    frequency = block.integer("freq", GIGAHERTZ)
    if frequency <= 0:
        raise block.error("'freq' is not positive")
    return Clock(frequency, block.integer("offset_s", 0) * frequency + block.integer("offset", 0))


def _can_play(type: Type, role: int) -> bool:
    if role == Role.UUID:
        if not isinstance(type, Array) or type.length != 16:
            return False
        byte = type.element
        return (
            isinstance(byte, Integer)
            and byte.bits == 8
            and not (byte.is_text or isinstance(byte, Enum))
        )
    return isinstance(type, Integer) and (
        type.bits == 32 or role not in (Role.MAGIC, Role.CHECKSUM)
    )


def _packet_scope(scope: Struct | None, roles: dict[str, int]) -> Struct | None:
    if scope is None:
        return None
    members = []
    for member in scope.members:
        role = roles.get(member.name, Role.NONE)
        if role and _can_play(member.type, role):
            member = Member(member.key, member.name, _unsigned(member.type), role)
        members.append(member)
    return Struct(members, scope.alignment)


def _unsigned(type: Type) -> Type:
    """Sizes, counters and magic numbers are bit patterns, even where declared as signed."""
    if isinstance(type, Array):
        return Array(_unsigned(type.element), type.length)
    if isinstance(type, Integer) and type.signed:
        unsigned = Integer(type.bits, type.alignment, type.big_endian)
        unsigned.clock = type.clock
        return unsigned
    return type


def _header_members(members: list[Member], timestamps: list[Type]) -> list[Member]:
    """Marks ids and timestamps at any depth: an extended header has its own, inside a variant."""
    marked = []
    for member in members:
        type, role = member.type, Role.NONE
        if isinstance(type, Struct):
            type = Struct(_header_members(type.members, timestamps), type.alignment)
        elif isinstance(type, Variant):
            type = Variant(_header_members(type.options, timestamps), type.tag)
        elif isinstance(type, Integer) and member.name == "id":
            role = Role.EVENT_ID
        elif isinstance(type, Integer) and (type.clock or member.name == "timestamp"):
            role = Role.CLOCK
            timestamps.append(type)
        marked.append(Member(member.key, member.name, type, role))
    return marked


def _add_stream(trace: TraceClass, block: Attributes, clocks: dict[str, Clock]) -> None:
    id = block.integer("id", 0)
    if id in trace.streams:
        raise block.error(f"the id {id} is used twice")
    if trace.streams and not (
        trace.packet_header and trace.packet_header.with_role(Role.STREAM_CLASS)
    ):
        raise block.error("a second stream needs a 'stream_id' in the packet header")
    stream = trace.streams[id] = StreamClass()
    stream.packet_context = _packet_scope(block.struct("packet.context"), _CONTEXT_ROLES)
    stream.common_context = block.struct("event.context")
    timestamps: list[Type] = []
    if header := block.struct("event.header"):
        stream.event_header = Struct(_header_members(header.members, timestamps), header.alignment)
    if stream.packet_context and (begin := stream.packet_context.with_role(Role.CLOCK)):
        timestamps.append(begin.type)
    if timestamps:
        stream.clock = _stream_clock(block, timestamps, clocks)


def _stream_clock(block: Attributes, timestamps: list[Type], clocks: dict[str, Clock]) -> Clock:
    names = {type.clock for type in timestamps if isinstance(type, Integer) and type.clock}
    if len(names) > 1:
        raise block.error("its timestamps come from more than one clock")
    if not names:
        return next(iter(clocks.values())) if len(clocks) == 1 else Clock()
    name = names.pop()
    if name not in clocks:
        raise block.error(f"the clock {name!r} is not declared")
    return clocks[name]


def _add_event(trace: TraceClass, block: Attributes) -> None:
    only_stream = next(iter(trace.streams)) if len(trace.streams) == 1 else None
    stream_id = block.integer("stream_id", only_stream)
    if stream_id not in trace.streams:
        raise block.error(f"the stream {stream_id} is not declared")
    events = trace.streams[stream_id].events
    id = block.integer("id", 0)
    if id < 0 or id in events:
        raise block.error(f"the id {id} is {'negative' if id < 0 else 'used twice'}")
    events[id] = EventClass(block.text("name"), block.struct("context"), block.struct("fields"))
