"""Compiles a trace class into the table of nodes that the C decoder runs.

Each use of a type gets nodes of its own, because a path means something else in each place. An
integer that a path refers to is given a register, from which its array or variant reads it.
"""

from __future__ import annotations

from forktail.ctf import _decoder
from forktail.ctf.model import (
    GIGAHERTZ,
    MAX_INTEGER,
    PACKET_MAGIC,
    Array,
    Enum,
    FieldPath,
    Float,
    Integer,
    Member,
    MetadataError,
    Number,
    Role,
    Scope,
    StreamClass,
    Struct,
    TraceClass,
    Type,
    Variant,
)

# As in plan.h.
_INTEGER, _ENUM, _FLOAT, _STRING, _STRUCT, _VARIANT, _ARRAY, _TEXT, _NUMBERS = range(9)
_SIGNED, _BIG_ENDIAN = 1, 2


class _Node:
    kind = _STRING
    flags = bits = store = load = length = 0
    branches: tuple[_decoder.Branch, ...] = ()

    def __init__(self, type: Type, role: int) -> None:
        self.type = type
        self.role = role
        # The fields inside this one that a path can reach at this point of the decoding.
        self.visible: dict[str, _Node] = {}

    def row(self) -> _decoder.Node:
        sizes = self.type.alignment, min(self.type.min_bits, MAX_INTEGER), self.length
        head = self.kind, self.flags, self.role, self.bits, self.store, self.load
        return *head, *sizes, self.branches


class _Compiler:
    def __init__(self, big_endian: bool) -> None:
        self.nodes: list[_Node] = []
        self.registers = 1
        self._big_endian = big_endian
        self._scopes: dict[int, _Node] = {}
        self._open: list[_Node] = []

    def scope(self, scope: int, type: Struct | None) -> int | None:
        """Scopes must come in decoding order: each replaces its namesake and all after it."""
        self._scopes = {key: node for key, node in self._scopes.items() if key < scope}
        if type is None:
            return None
        node = self._scopes[scope] = _Node(type, Role.NONE)
        return self._add(node)

    def _add(self, node: _Node) -> int:
        type = node.type
        if isinstance(type, Number):
            self._number(node, type)
        elif isinstance(type, Struct):
            node.kind = _STRUCT
            self._open.append(node)
            node.branches = tuple((self._member(node, m), m.name, 0, 0) for m in type.members)
            self._open.pop()
        elif isinstance(type, Variant):
            self._variant(node, type)
        elif isinstance(type, Array):
            self._array(node, type)
        self.nodes.append(node)
        return len(self.nodes) - 1

    def _member(self, parent: _Node, member: Member) -> int:
        node = parent.visible[member.key] = _Node(member.type, member.role)
        parent.visible.setdefault(member.name, node)
        return self._add(node)

    def _number(self, node: _Node, type: Number) -> None:
        node.kind = _FLOAT if isinstance(type, Float) else _INTEGER
        node.bits = type.bits
        if self._big_endian if type.big_endian is None else type.big_endian:
            node.flags |= _BIG_ENDIAN
        if isinstance(type, Integer) and type.signed:
            node.flags |= _SIGNED
        if isinstance(type, Enum):
            node.kind = _ENUM
            node.branches = tuple((0, *entry) for entry in _unsigned_ranges(type))

    def _variant(self, node: _Node, type: Variant) -> None:
        if type.tag is None:
            raise MetadataError("a variant is used without a tag")
        tag = self._resolve(type.tag)
        if not isinstance(tag.type, Enum):
            raise MetadataError("the variant's tag is not an enum", type.tag.line)
        options: dict[str, int] = {}
        for option in type.options:
            options[option.key] = self._member(node, option)
            options.setdefault(option.name, options[option.key])
            node.visible = {}
        node.kind, node.load, node.flags = _VARIANT, tag.store, tag.flags
        node.branches = tuple(
            (index, label, low, high)
            for label, low, high in _unsigned_ranges(tag.type)
            if (index := options.get(label, options.get(label.removeprefix("_")))) is not None
        )

    def _array(self, node: _Node, type: Array) -> None:
        if isinstance(type.length, int):
            node.length = type.length
        else:
            node.load = self._resolve(type.length).store
        element = _Node(type.element, Role.NONE)
        node.kind = _array_kind(type.element)
        node.visible = element.visible
        node.branches = ((self._add(element), "", 0, 0),)
        node.visible = {}

    def _resolve(self, path: FieldPath) -> _Node:
        """Finds the integer that `path` names, and makes sure that it has a register."""
        if path.scope is None:
            starts = [*self._scopes.values(), *self._open][::-1]
        else:
            starts = [self._scopes[path.scope]] if path.scope in self._scopes else []
        for start in starts:
            node: _Node | None = start
            for key in path.keys:
                node = node and node.visible.get(key)
            if node and isinstance(node.type, Integer):
                if not node.store:
                    node.store = self.registers
                    self.registers += 1
                return node
        raise MetadataError(f"{'.'.join(path.keys)!r} names no earlier integer or enum", path.line)


def _array_kind(element: Type) -> int:
    if not isinstance(element, Integer) or isinstance(element, Enum):
        return _ARRAY
    if element.is_text and element.bits == 8:
        return _TEXT
    gapless = element.bits in (8, 16, 32, 64) and 8 <= element.alignment <= element.bits
    return _NUMBERS if gapless else _ARRAY


def _unsigned_ranges(type: Enum) -> list[tuple[str, int, int]]:
    offset = 1 << 63 if type.signed else 0
    return [
        (label, max(low + offset, 0), min(high + offset, MAX_INTEGER))
        for label, low, high in type.ranges
        if high + offset >= 0 and low + offset <= MAX_INTEGER
    ]


class StreamPlan:
    """The nodes of one stream class."""

    def __init__(self, compiler: _Compiler, stream: StreamClass) -> None:
        self.clock = stream.clock
        self.checksummed = bool(
            stream.packet_context and stream.packet_context.with_role(Role.CHECKSUM)
        )
        self.packet_context = compiler.scope(Scope.PACKET_CONTEXT, stream.packet_context)
        self._header = compiler.scope(Scope.EVENT_HEADER, stream.event_header)
        self._context = compiler.scope(Scope.COMMON_CONTEXT, stream.common_context)
        self._events = {
            id: (
                event.name,
                compiler.scope(Scope.EVENT_CONTEXT, event.context),
                compiler.scope(Scope.PAYLOAD, event.payload),
            )
            for id, event in stream.events.items()
        }
        self.names = {event.name for event in stream.events.values()}
        # For a pass that only looks for faults.
        self.dry_layout = self.layout(set())

    def layout(self, wanted: set[str]) -> _decoder.Layout:
        """Tells the decoder to make the events named in `wanted` and step over the others."""
        events = {id: (*event, event[0] in wanted) for id, event in self._events.items()}
        default_id = next(iter(events)) if len(events) == 1 else 0
        origin = scale = None
        if self.clock:
            origin = self.clock.origin
            if self.clock.frequency != GIGAHERTZ:
                scale = (GIGAHERTZ, self.clock.frequency)
        return self._header, self._context, events, default_id, origin, scale


class Plan:
    """All that is needed to read a trace's stream files. Raises MetadataError for a bad path."""

    def __init__(self, trace: TraceClass) -> None:
        compiler = _Compiler(trace.big_endian)
        self.packet_header = compiler.scope(Scope.PACKET_HEADER, trace.packet_header)
        self.streams = {id: StreamPlan(compiler, stream) for id, stream in trace.streams.items()}
        self.loaded = _decoder.load_plan(tuple(node.row() for node in compiler.nodes))
        self.register_bytes = 8 * compiler.registers
        self.uuid = trace.uuid
        self.signature = _signature(trace)


def _signature(trace: TraceClass) -> bytes:
    """The bytes that start every packet: the magic number and the UUID, as far as it has them."""
    signature = b""
    for member in trace.packet_header.members if trace.packet_header else ():
        type = member.type
        if len(signature) * 8 % type.alignment:
            break
        if member.role == Role.MAGIC and isinstance(type, Integer):
            big_endian = trace.big_endian if type.big_endian is None else type.big_endian
            signature += PACKET_MAGIC.to_bytes(4, "big" if big_endian else "little")
        elif member.role == Role.UUID and trace.uuid and type.alignment <= 8:
            signature += trace.uuid
        else:
            break
    return signature
