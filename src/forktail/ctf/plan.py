"""Compiles a trace class into the plan that the C decoder runs."""

from __future__ import annotations

from forktail.ctf import _decoder
from forktail.ctf.model import (
    PACKET_MAGIC,
    EventClass,
    Flaws,
    Integer,
    MetadataError,
    Role,
    Scope,
    StreamClass,
    TraceClass,
)
from forktail.ctf.nodes import Register, TreeBuilder
from forktail.ctf.rows import Rows
from forktail.ctf.shortcut import shortcut


class EventPlan:
    def __init__(self, builder: TreeBuilder, id: int, event: EventClass) -> None:
        self.id = id
        self.name = event.name
        self.log_level = event.log_level
        self.model_uri = event.model_uri
        known = len(builder.registers)
        self.context = builder.scope(Scope.EVENT_CONTEXT, event.context)
        self.payload = builder.scope(Scope.PAYLOAD, event.payload)
        self.registers = [r for r in builder.registers[known:] if r.scope >= Scope.EVENT_CONTEXT]


class StreamPlan:
    def __init__(self, builder: TreeBuilder, id: int, stream: StreamClass, flaws: Flaws) -> None:
        self.id = id
        self.clock = stream.clock
        self.packet_context = builder.scope(Scope.PACKET_CONTEXT, stream.packet_context)
        # The bits of each field of the packet's context that has a role.
        self.widths = builder.widths
        self.checksummed = Role.CHECKSUM in self.widths
        # Narrow times mean nothing without all the packets before.
        self.seekable = bool(self.clock) and self.widths.get(Role.CLOCK) == 64
        self.header = builder.scope(Scope.EVENT_HEADER, stream.event_header)
        self.context = builder.scope(Scope.COMMON_CONTEXT, stream.common_context)
        self.events: list[EventPlan] = []
        for event_id in sorted(stream.events):
            try:
                self.events.append(EventPlan(builder, event_id, stream.events[event_id]))
            except MetadataError as error:
                flaws.add(error)

    def row(self, rows: Rows) -> _decoder.StreamRow:
        scopes = rows.add(self.packet_context), rows.add(self.header), rows.add(self.context)
        clock = self.clock
        time = (clock.frequency, *divmod(clock.origin, clock.frequency)) if clock else (0, 0, 0)
        events = [(e.id, e.name, rows.add(e.context), rows.add(e.payload)) for e in self.events]
        later = [self.context, *(scope for e in self.events for scope in (e.context, e.payload))]
        quick = shortcut(self.header, [*filter(None, later)], rows.big_endian)
        return self.id, *scopes, time, quick, tuple(events)


class Plan:
    """All that is needed to read a trace's stream files. Raises MetadataError for a bad path."""

    def __init__(self, trace: TraceClass, flaws: Flaws) -> None:
        builder = TreeBuilder()
        self.env = trace.env
        self.uuid = trace.uuid
        self.flaws = flaws
        self.signature = _signature(trace)
        header = builder.scope(Scope.PACKET_HEADER, trace.packet_header)
        self.streams = [
            StreamPlan(builder, id, trace.streams[id], flaws) for id in sorted(trace.streams)
        ]
        # The decoder numbers event types in this order.
        self.events = [event for stream in self.streams for event in stream.events]

        lasting = _number([r for r in builder.registers if r.scope <= Scope.PACKET_CONTEXT], 1)
        shared = (Scope.EVENT_HEADER, Scope.COMMON_CONTEXT)
        own = _number([r for r in builder.registers if r.scope in shared], lasting)
        # Only one event is decoded at a time, so all types use the same registers.
        count = max([own, *(_number(event.registers, own) for event in self.events)])
        rows = Rows(trace.big_endian)
        header_index = rows.add(header)
        streams = tuple(stream.row(rows) for stream in self.streams)
        cleared = lasting if builder.may_leave_unset else count
        self.node_count = len(rows.rows)
        self.loaded = _decoder.load_plan((tuple(rows.rows), header_index, streams, count, cleared))


def _number(registers: list[Register], first: int) -> int:
    for number, register in enumerate(registers, first):
        register.number = number
    return first + len(registers)


def _signature(trace: TraceClass) -> bytes:
    """The bytes that start every packet: the magic number and the UUID, as far as it has them."""
    signature = b""
    for member in trace.packet_header.members if trace.packet_header else ():
        type = member.type
        if len(signature) * 8 % type.alignment:
            break
        if type.roles & Role.MAGIC and isinstance(type, Integer):
            if type.bits != 32 or type.reversed:
                break
            big_endian = trace.big_endian if type.big_endian is None else type.big_endian
            signature += PACKET_MAGIC.to_bytes(4, "big" if big_endian else "little")
        elif type.roles & Role.UUID and trace.uuid and type.alignment <= 8:
            signature += trace.uuid
        else:
            break
    return signature
