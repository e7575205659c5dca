"""Declares a recording's events as LTTng-UST 2.13 would, with each payload's types unchanged."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from uuid import UUID

from forktail.ctf import Trace
from forktail.ctf.model import Array, Enum, Float, Integer, Number, String, Struct
from forktail.ctf.nodes import Node
from forktail.ctf.plan import EventPlan, Plan
from forktail.ctf.tsdl.writer import literal, quoted
from forktail.masking import Mask
from forktail.masking.fields import Types

HAS_TEXT, HAS_STACK, IS_SUSPECT, IS_LEFT_OUT = 1, 2, 4, 8
"""As in copy.c. A suspect may hold a secret that its texts do not give away one by one."""

EVENT_CONTEXT = struct.Struct("<ii16sx")
WHOLE_HEADER = struct.Struct("<HIQ")
EXTENDED_ID = 65535
UNKNOWN_CPU = struct.pack("<i", -1)
"""ROS 2's analyses fail without a `cpu_id`, and -1 is Trace Compass's own value for unknown."""

_LIBC = {
    "libc:malloc": ["size", "ptr"],
    "libc:calloc": ["nmemb", "size", "ptr"],
    "libc:realloc": ["in_ptr", "size", "ptr"],
    "libc:memalign": ["alignment", "size", "ptr"],
    "libc:posix_memalign": ["alignment", "size", "ptr"],
    "libc:free": ["ptr"],
}
"""The calls that LTTng's wrapper of libc traces too, with the fields that forktail gives them."""
_STACK = "forktail_stack"

_HEAD = """\
/* CTF 1.8 */

typealias integer {{ size = 8; align = 8; signed = false; }} := uint8_t;
typealias integer {{ size = 16; align = 8; signed = false; }} := uint16_t;
typealias integer {{ size = 32; align = 8; signed = false; }} := uint32_t;
typealias integer {{ size = 64; align = 8; signed = false; }} := uint64_t;
typealias integer {{ size = 32; align = 8; signed = true; }} := int32_t;

trace {{
    major = 1;
    minor = 8;
    uuid = "{uuid}";
    byte_order = le;
    packet.header := struct {{
        uint32_t magic;
        uint8_t uuid[16];
        uint32_t stream_id;
        uint64_t stream_instance_id;
    }};
}};

env {{
{env}}};

clock {{
    name = "monotonic";
    description = "Monotonic Clock";
    freq = 1000000000;
    offset = {origin};
    absolute = true;
}};

typealias integer {{ size = 32; align = 8; signed = false; map = clock.monotonic.value; }}
    := uint32_clock_monotonic_t;
typealias integer {{ size = 64; align = 8; signed = false; map = clock.monotonic.value; }}
    := uint64_clock_monotonic_t;

struct packet_context {{
    uint64_clock_monotonic_t timestamp_begin;
    uint64_clock_monotonic_t timestamp_end;
    uint64_t content_size;
    uint64_t packet_size;
    uint64_t packet_seq_num;
    uint64_t events_discarded;
    int32_t cpu_id;
}};

struct event_header_large {{
    enum : uint16_t {{ compact = 0 ... 65534, extended = 65535 }} id;
    variant <id> {{
        struct {{ uint32_clock_monotonic_t timestamp; }} compact;
        struct {{ uint32_t id; uint64_clock_monotonic_t timestamp; }} extended;
    }} v;
}} align(8);

stream {{
    id = 0;
    event.header := struct event_header_large;
    packet.context := struct packet_context;
{context}}};
"""
# Trace Compass looks contexts up with their underscores.
_CONTEXT = """\
    event.context := struct {
        int32_t _vpid;
        int32_t _vtid;
        integer { size = 8; align = 8; signed = 1; encoding = UTF8; base = 10; } _procname[17];
    };
"""
_EVENT = "\nevent {{\n    name = {};\n    id = {};\n    stream_id = 0;\n{}}};\n"


class _ForeignTypeError(Exception):
    """No release so far writes such a field, and its bytes cannot be moved as they are."""


def _number(type: Number) -> str:
    order = " byte_order = be;" if type.big_endian else ""
    if isinstance(type, Float) and (type.bits, type.exponent_bits) in ((32, 8), (64, 11)):
        digits = f"exp_dig = {type.exponent_bits}; mant_dig = {type.bits - type.exponent_bits};"
        return f"floating_point {{ {digits} align = 8;{order} }}"
    if not isinstance(type, Integer) or type.bits % 8:
        raise _ForeignTypeError
    shown = f"encoding = {'UTF8' if type.is_text else 'none'}; base = {type.base};"
    return f"integer {{ size = {type.bits}; align = 8; signed = {type.signed:d}; {shown}{order} }}"


def _has_text(node: Node) -> bool:
    type = node.type
    is_bytes = isinstance(type, Array) and type.element.min_bits == 8
    return is_bytes or isinstance(type, String) or any(map(_has_text, node.children))


class Metadata:
    def __init__(self, trace: Trace | None, mask: Mask) -> None:
        self._mask = mask
        self._ids: dict[tuple[str, str], int] = {}
        self.treatments: dict[Plan, bytes] = {}
        """For `copy_run`. Types that several plans declare alike become one."""
        if trace:
            types = Types(trace)
            self._suspects = set() if mask.keeps_secrets else types.structured | types.nested
            # With LTTng's own wrapper in the program, each call would be counted twice.
            self._renames = not any(name.startswith("lttng_ust_libc:") for name in trace.names)
            for plan in dict.fromkeys(folder.plan for folder in trace.folders):
                self.treatments[plan] = b"".join(map(self._treatment, plan.events))

    def declare(self, name: str, members: str, attributes: str = "") -> int:
        """Returns the type's id."""
        body = f"{attributes}    fields := struct {{\n{members}    }};\n"
        return self._ids.setdefault((name, body), len(self._ids))

    def text(self, uuid: UUID, origin_ns: int, env: Mapping[str, int | str]) -> str:
        entries = "".join(f"    {key} = {literal(value)};\n" for key, value in env.items())
        # babeltrace2 2.0 can crash on a stream that has a context and no types of event.
        context = _CONTEXT if self._ids else ""
        head = _HEAD.format(uuid=uuid, env=entries, origin=origin_ns, context=context)
        return head + "".join(
            _EVENT.format(quoted(name), id, body) for (name, body), id in self._ids.items()
        )

    def _treatment(self, event: EventPlan) -> bytes:
        fields = event.payload.children if event.payload else []
        name, names = event.name, {node: node.name for node in fields}
        has_stack = bool(fields) and (fields[-1].name, fields[-1].type.min_bits) == (_STACK, 32)
        if self._renames and _LIBC.get(name) == [*names.values()][: len(names) - has_stack]:
            name = f"lttng_ust_{name}"
            names |= {fields[2]: "out_ptr"} if name.endswith(":posix_memalign") else {}
        attributes = "" if event.log_level is None else f"    loglevel = {event.log_level};\n"
        if event.model_uri is not None:
            attributes += f"    model.emf.uri = {quoted(self._mask.path(event.model_uri))};\n"
        try:
            id = self.declare(self._mask.path(name), self._members(names), attributes)
        except _ForeignTypeError:
            return struct.pack("2I", 0, IS_LEFT_OUT)
        flags = HAS_TEXT * any(map(_has_text, fields)) | HAS_STACK * has_stack
        return struct.pack("2I", id, flags | IS_SUSPECT * (event.name in self._suspects))

    def _members(self, names: dict[Node, str]) -> str:
        return "".join(f"        {self._field(it, f'_{names[it]}', names)};\n" for it in names)

    def _field(self, node: Node, declarator: str, siblings: dict[Node, str]) -> str:
        type = node.type
        if type.alignment > 8:
            raise _ForeignTypeError
        if isinstance(type, Enum):
            labels = (
                f"{quoted(self._mask.path(label))} = {low}{f' ... {high}' * (high != low)}"
                for label, low, high in type.ranges
            )
            return f"enum : {_number(type)} {{ {', '.join(labels)} }} {declarator}"
        if isinstance(type, Number):
            return f"{_number(type)} {declarator}"
        if isinstance(type, String):
            return f"string {declarator}"
        if isinstance(type, Struct):
            members = self._members({child: child.name for child in node.children})
            return f"struct {{\n{members}        }} {declarator}"
        if not isinstance(type, Array) or (node.sources and node.sources[0] not in siblings):
            raise _ForeignTypeError
        length = f"_{siblings[node.sources[0]]}" if node.sources else type.length
        return self._field(node.children[0], f"{declarator}[{length}]", siblings)
