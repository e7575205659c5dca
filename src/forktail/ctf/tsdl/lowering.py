"""Joins TSDL's blocks into a trace class, and turns its conventional field names into roles."""

from __future__ import annotations

from collections.abc import Callable

from forktail.ctf.model import (
    GIGAHERTZ,
    MAX_FIELDS,
    TOO_MANY_FIELDS,
    Array,
    Clock,
    Enum,
    EventClass,
    Flaws,
    Integer,
    LimitError,
    Member,
    MetadataError,
    Role,
    StreamClass,
    Struct,
    TraceClass,
    Type,
    Variant,
    parse_uuid,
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


def lower(blocks: list[Attributes], flaws: Flaws) -> TraceClass:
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
    clocks: dict[str, Clock] = {}

    def each(kind: str, add: Callable[[Attributes], None]) -> None:
        for block in of_kind(kind):
            try:
                add(block)
            except MetadataError as error:
                flaws.add(error)

    each("clock", lambda block: _add_clock(clocks, block))
    each("stream", lambda block: _add_stream(trace, block, clocks))
    if not trace.streams:
        # It may have been lost, and its events would then be read without their header.
        if flaws and (of_kind("stream") or not _lost_only_the_end(blocks, flaws)):
            raise flaws[0]
        trace.streams[0] = StreamClass()
    each("event", lambda block: _add_event(trace, block))
    return trace


def _lost_only_the_end(blocks: list[Attributes], flaws: Flaws) -> bool:
    return all((flaw.line or 0) > blocks[-1].line() for flaw in flaws)


def _check_weight(blocks: list[Attributes]) -> None:
    """A few lines of aliases can stand for billions of fields, so count before any walk."""
    weight = 0
    for block in blocks:
        weight += sum(type.weight for type in block.types.values())
        if weight > MAX_FIELDS:
            raise block.error(TOO_MANY_FIELDS, LimitError)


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
        trace.uuid = parse_uuid(block.text("uuid"))
        if trace.uuid is None:
            raise block.error("'uuid' is not a UUID")
    return trace


def _add_clock(clocks: dict[str, Clock], block: Attributes) -> None:
    frequency = block.integer("freq", GIGAHERTZ)
    origin = block.integer("offset_s", 0) * frequency + block.integer("offset", 0)
    try:
        clock = Clock(block.text("name"), frequency, origin)
    except ValueError as error:
        raise block.error(str(error)) from None
    clock.uuid = parse_uuid(str(block.values.get("uuid")))
    clocks[clock.name] = clock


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
        role = roles.get(member.name)
        if role and _can_play(member.type, role):
            member = Member(member.key, member.name, _unsigned(member.type).playing(role))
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
        type = member.type
        if isinstance(type, Struct):
            type = Struct(_header_members(type.members, timestamps), type.alignment)
        elif isinstance(type, Variant):
            type = Variant(_header_members(type.options, timestamps), type.tag)
        elif isinstance(type, Integer) and member.name == "id":
            type = type.playing(Role.EVENT_ID)
        elif isinstance(type, Integer) and (type.clock or member.name == "timestamp"):
            type = type.playing(Role.CLOCK)
            timestamps.append(type)
        marked.append(Member(member.key, member.name, type))
    return marked


def _add_stream(trace: TraceClass, block: Attributes, clocks: dict[str, Clock]) -> None:
    id = block.integer("id", 0)
    _check_id(block, id, id in trace.streams)
    if trace.streams and not _types_playing(trace.packet_header, Role.STREAM_CLASS):
        raise block.error("a second stream needs a 'stream_id' in the packet header")
    stream = StreamClass()
    stream.packet_context = _packet_scope(block.struct("packet.context"), _CONTEXT_ROLES)
    stream.common_context = block.struct("event.context")
    timestamps: list[Type] = []
    if header := block.struct("event.header"):
        stream.event_header = Struct(_header_members(header.members, timestamps), header.alignment)
    timestamps += _types_playing(stream.packet_context, Role.CLOCK)
    if timestamps:
        stream.clock = _stream_clock(block, timestamps, clocks)
    trace.streams[id] = stream


def _check_id(block: Attributes, id: int, taken: bool) -> None:
    if id < 0 or taken:
        raise block.error(f"the id {id} is {'negative' if id < 0 else 'used twice'}")


def _types_playing(scope: Struct | None, role: int) -> list[Type]:
    return [member.type for member in scope.members if member.type.roles & role] if scope else []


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
    _check_id(block, id, id in events)
    event = EventClass(block.text("name"), block.struct("context"), block.struct("fields"))
    if isinstance(level := block.values.get("loglevel"), int):
        event.log_level = level
    if isinstance(uri := block.values.get("model.emf.uri"), str):
        event.model_uri = uri
    events[id] = event
