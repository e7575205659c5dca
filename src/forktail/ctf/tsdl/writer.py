"""Declares a plan's events again in TSDL, for the layout that encode.c writes.

It keeps to the part of the language on which babeltrace 1.5 and 2 agree. So a length or a tag is
always an earlier member of the same struct. Where the original's was not, one is added.
"""

from __future__ import annotations

import re
import uuid
from collections.abc import Iterable

from forktail.ctf.model import (
    Array,
    BitMap,
    Boolean,
    Clock,
    Enum,
    Float,
    Integer,
    Number,
    Optional,
    Struct,
    Type,
    Variant,
)
from forktail.ctf.nodes import Node
from forktail.ctf.plan import EventPlan, Plan, StreamPlan
from forktail.ctf.ranges import bounds

_KEYWORDS = frozenset(
    [
        "align",
        "callsite",
        "char",
        "clock",
        "const",
        "double",
        "enum",
        "env",
        "event",
        "float",
        "floating_point",
        "int",
        "integer",
        "long",
        "short",
        "signed",
        "stream",
        "string",
        "struct",
        "trace",
        "typealias",
        "typedef",
        "unsigned",
        "variant",
        "void",
        "_Bool",
        "_Complex",
        "_Imaginary",
    ]
)
_COUNTERS = ("content_size", "packet_size", "packet_seq_num", "events_discarded")
_RESERVED_IN_PACKETS = ("timestamp_begin", "timestamp_end", *_COUNTERS, "crc32")


def _integer(bits: int, signed: bool = False, base: int = 10, extra: str = "") -> str:
    size = next(size for size in (8, 16, 32, 64) if bits <= size)
    sign = "true" if signed else "false"
    return f"integer {{ size = {size}; align = 8; signed = {sign}; base = {base};{extra} }}"


def quoted(text: str) -> str:
    plain = "".join(c if c.isprintable() else "?" for c in text)
    return '"' + plain.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _identifier(name: str, taken: set[str]) -> str:
    """Readers drop a leading underscore, so one is added wherever a name needs protection."""
    name = re.sub(r"\W", "_", name, flags=re.ASCII) or "_"
    while name in taken or f"_{name}" in _KEYWORDS:
        name += "_"
    taken.add(name)
    return name if name[0].isalpha() and name not in _KEYWORDS else f"_{name}"


def _enum(base: str, ranges: Iterable[tuple[str, int, int]]) -> str:
    entries = (f"{quoted(label)} = {low} ... {high}" for label, low, high in ranges)
    return f"enum : {base} {{ {', '.join(entries)} }}"


def _labels(type: Type) -> list[tuple[str, int, int]]:
    lowest, highest = bounds(type)
    ranges = type.ranges if isinstance(type, Enum) else []
    kept = ((label, max(low, lowest), min(high, highest)) for label, low, high in ranges)
    return [entry for entry in kept if entry[1] <= entry[2]]


def _number(type: Number) -> str:
    if isinstance(type, Float):
        digits = (8, 24) if (type.bits, type.exponent_bits) == (32, 8) else (11, 53)
        return "floating_point {{ exp_dig = {}; mant_dig = {}; align = 8; }}".format(*digits)
    if not isinstance(type, Integer):
        bits = 8 if isinstance(type, Boolean) else type.bits
        return _integer(bits, base=16 if isinstance(type, BitMap) else 10)
    integer = _integer(type.bits, type.signed, type.base)
    return _enum(integer, labels) if (labels := _labels(type)) else integer


def _options_by_label(variant: Node) -> dict[str, Node] | None:
    """If the tag's own labels can name the options, one each."""
    tag = variant.sources[0]
    labels = _labels(tag.type)
    if isinstance(variant.type, Optional) or not labels or len(labels) != len(tag.segments):
        return None
    choices = {(low, high): options[0] for low, high, options in variant.segments}
    options = {label: choices.get((low, high), -1) for label, low, high in labels}
    if choices != {(low, high): options[label] for label, low, high in labels}:
        return None
    shown = {label.removeprefix("_") for label in options}
    usable = all(re.fullmatch(r"_*[A-Za-z]\w*", label, re.ASCII) for label in options)
    if (
        not usable
        or _KEYWORDS & {*options}
        or not len(shown) == len({*options.values()}) == len(options)
    ):
        return None
    return {label: variant.children[index] for label, index in options.items()}


class Declarations:
    """`prefixed` says of each node whether a length or a tag was added for it."""

    def __init__(self, plan: Plan, clock_name: str) -> None:
        self._plan = plan
        self._clock_name = _identifier(clock_name, set())
        self.prefixed = bytearray(plan.node_count)
        # A checksum would vouch for values that nothing has verified.
        self.checksummed = all(stream.checksummed for stream in plan.streams)
        self._checksum = f"\n        {_integer(32)} crc32;" * self.checksummed
        # babeltrace2 2.0 can crash on a stream that has a context and no types of event.
        self._streams = {stream: self._stream(stream) for stream in plan.streams if stream.events}

    def metadata(self, id: uuid.UUID, clock: Clock | None) -> str:
        """For the streams of one clock. Stream 0 has no events, and can mark any loss."""
        byte, word, wide = _integer(8), _integer(32), _integer(64)
        header = f"{word} magic; {byte} uuid[16]; {word} stream_id; {wide} stream_instance_id;"
        taken: set[str] = set()
        env = [f"    {_identifier(k, taken)} = {literal(v)};" for k, v in self._plan.env.items()]
        lines = [
            "/* CTF 1.8 */",
            f'trace {{\n    major = 1; minor = 8; byte_order = le; uuid = "{id}";',
            f"    packet.header := struct {{ {header} }};\n}};",
            *(["env {", *env, "};"] if env else []),
            *([_clock(clock, self._clock_name)] if clock else []),
            _stream_block(0, self._clock_name if clock else None, self._checksum, None),
            *(text for stream, text in self._streams.items() if stream.clock is clock),
        ]
        return "\n".join(lines) + "\n"

    def number(self, stream: StreamPlan) -> int:
        return self._plan.streams.index(stream) + 1

    def _stream(self, stream: StreamPlan) -> str:
        number, packet = self.number(stream), stream.packet_context
        own = self._members(packet, {*_RESERVED_IN_PACKETS}) if packet else ""
        context = self._members(stream.context, set()) if stream.context else None
        events = [self._event(number, id, event) for id, event in enumerate(stream.events)]
        clock = self._clock_name if stream.clock else None
        return "\n".join([_stream_block(number, clock, self._checksum + own, context), *events])

    def _event(self, stream: int, id: int, event: EventPlan) -> str:
        lines = [f"event {{\n    name = {quoted(event.name)}; id = {id}; stream_id = {stream};"]
        if event.log_level is not None and 0 <= event.log_level < 15:
            lines.append(f"    loglevel = {event.log_level};")
        for name, scope in (("context", event.context), ("fields", event.payload)):
            if scope:
                lines.append(f"    {name} := struct {{{self._members(scope, set())}\n    }};")
        return "\n".join([*lines, "};"])

    def _members(self, struct: Node, taken: set[str]) -> str:
        shown = [node for node in struct.children if not node.roles]
        # Names are given out first, so that no added member takes one.
        names = {node: _identifier(node.name, taken) for node in shown}
        return "".join(
            f"\n        {self._member(node, names[node], names, taken)}" for node in shown
        )

    def _member(self, node: Node, name: str, siblings: dict[Node, str], taken: set[str]) -> str:
        """Its declaration, after that of the length or tag that is added for it, if any."""
        type = node.type
        source = siblings.get(node.sources[0]) if len(node.sources) == 1 else None
        if isinstance(type, Variant):
            if source and (options := _options_by_label(node)):
                return f"variant <{source}> {{ {self._options(options.items())} }} {name};"
            return self._variant(node, name, _identifier(f"_{node.name}_tag", taken))
        if not isinstance(type, Array) or type.encoding or not node.sources:
            return self._nested(node, name)
        length = node.sources[0].type
        if source and length.__class__ is Integer and bounds(length)[0] == 0:
            return self._nested(node.children[0], f"{name}[{source}]")
        self.prefixed[node.index] = True
        source = _identifier(f"_{node.name}_length", taken)
        return f"{_integer(32)} {source}; {self._nested(node.children[0], f'{name}[{source}]')}"

    def _variant(self, node: Node, name: str, tag: str) -> str:
        self.prefixed[node.index] = True
        taken = {"none"} if isinstance(node.type, Optional) else set()
        # A leading underscore is what the two readers disagree on.
        names = [
            _identifier(re.sub(r"^(?![A-Za-z])", "option", child.name), taken)
            for child in node.children
        ]
        names = [_identifier(f"option{each}", taken) if each[0] == "_" else each for each in names]
        ranges = [(names[options[0]], i, i) for i, (_, _, options) in enumerate(node.segments)]
        used = {label for label, _, _ in ranges}
        text = self._options(
            each for each in zip(names, node.children, strict=True) if each[0] in used
        )
        if isinstance(node.type, Optional) or not ranges:
            ranges.append(("none", len(ranges), len(ranges)))
            text += " struct { } none;"
        return f"{_enum(_integer(32), ranges)} {tag}; variant <{tag}> {{ {text} }} {name};"

    def _options(self, options: Iterable[tuple[str, Node]]) -> str:
        return " ".join(self._nested(node, name) for name, node in options)

    def _nested(self, node: Node, declarator: str) -> str:
        """A field with no siblings of its own. If it needs one, the two are put in a struct."""
        type = node.type
        if isinstance(type, Number):
            return f"{_number(type)} {declarator};"
        if isinstance(type, Struct):
            return f"struct {{{self._members(node, set())} }} {declarator};"
        if not isinstance(type, Array | Variant) or (isinstance(type, Array) and type.encoding):
            return f"string {declarator};"
        if isinstance(type, Array) and isinstance(type.length, int):
            return self._nested(node.children[0], f"{declarator}[{type.length}]")
        return f"struct {{ {self._member(node, 'value', {}, {'value'})} }} {declarator};"


def literal(value: int | str) -> str:
    is_number = isinstance(value, int) and -(1 << 63) < value < 1 << 63
    return str(value) if is_number else quoted(str(value))


def _clock(clock: Clock, name: str) -> str:
    seconds, cycles = divmod(clock.origin, clock.frequency)
    id = f' uuid = "{uuid.UUID(bytes=clock.uuid)}";' if clock.uuid else ""
    # Without `absolute`, babeltrace refuses to merge traces of different clocks.
    return (
        f"clock {{\n    name = {name};{id} freq = {clock.frequency};\n"
        f"    offset_s = {seconds}; offset = {cycles}; absolute = true;\n}};"
    )


def _stream_block(id: int, clock: str | None, own: str, context: str | None) -> str:
    time = _integer(64, extra=f" map = clock.{clock}.value;") if clock else ""
    members = [f"{time} timestamp_begin;", f"{time} timestamp_end;"] if clock else []
    members += [f"{_integer(64)} {name};" for name in _COUNTERS]
    packet = "".join(f"\n        {member}" for member in members)
    timestamp = f" {time} timestamp;" if clock else ""
    lines = [
        f"stream {{\n    id = {id};",
        f"    packet.context := struct {{{packet}{own}\n    }};",
        f"    event.header := struct {{ {_integer(32)} id;{timestamp} }};",
        *([] if context is None else [f"    event.context := struct {{{context}\n    }};"]),
    ]
    return "\n".join([*lines, "};"])
