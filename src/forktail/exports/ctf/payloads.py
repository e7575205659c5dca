"""Masks the secrets in a run's payloads, and fits what is left into the fields' declared types."""

from __future__ import annotations

import struct
from typing import Any

from forktail.ctf import EnumValue, Event, Trace, _decoder
from forktail.ctf.model import Array, Float, Number, Struct
from forktail.ctf.nodes import Node
from forktail.ctf.plan import Plan
from forktail.exports.ctf.metadata import IS_SUSPECT
from forktail.masking import Mask
from forktail.masking.events import EventMask

_WHOLE_RUN = 1 << 40


def _elements(value: Any) -> Any:
    return value.encode(errors="surrogateescape") if isinstance(value, str) else value


class PayloadMask:
    def __init__(self, mask: Mask, trace: Trace) -> None:
        self._mask = mask
        self._events = EventMask(mask, trace)
        self.has_zeroed = False
        """Whether a number was a secret. Its field has no room for a mark."""

    def may_change(self, texts: bytearray, flags: int) -> bool:
        """By what `copy_run` gathered. Most runs are cleared by one search, with no decoding."""
        if self._mask.keeps_secrets or not texts:
            return bool(flags & IS_SUSPECT)
        each = set(texts.decode(errors="surrogateescape").split("\0"))
        return bool(flags & IS_SUSPECT or self._mask.affected(each))

    def replacements(self, run: _decoder.Run, plan: Plan) -> list[bytes | None]:
        """For each event of the run, its masked payload if that differs."""
        events: list[Event] = _decoder.take_events(
            _decoder.start_merge(([run],)), _WHOLE_RUN, False
        )
        payloads = (plan.events[number].payload for number in _decoder.run_types(run))
        return [
            self._encoded(payload, new.fields, old.fields)
            if payload and new is not old and new.fields != old.fields
            else None
            for payload, old, new in zip(payloads, events, self._events(events), strict=True)
        ]

    def _encoded(self, node: Node, value: Any, old: Any, length: int = 0) -> bytes:
        type = node.type
        if isinstance(type, Number):
            return self._number(type, value)
        if isinstance(type, Struct):
            return self._struct(node, value, old)
        if not isinstance(type, Array):
            return bytes(_elements(value)) + b"\0"
        length = type.length if isinstance(type.length, int) else length
        kept, element = _elements(value)[:length], node.children[0]
        if type.encoding:
            return bytes(kept).ljust(length, b"\0")
        if isinstance(type.element, Number):
            numbers = b"".join(self._number(type.element, each) for each in kept)
            return numbers.ljust(length * type.element.bits // 8, b"\0")
        return b"".join(self._encoded(element, *pair) for pair in zip(kept, old, strict=True))

    def _struct(self, node: Node, values: dict[str, Any], old: dict[str, Any]) -> bytes:
        """A sequence that has changed gets its new length, unless another shares the field."""
        values = dict(values)
        users = [child.sources[0] for child in node.children if child.sources]
        for child in (child for child in node.children if child.sources):
            source, value = child.sources[0], values[child.name]
            values[source.name] = old[source.name]
            if value != old[child.name] and users.count(source) == 1:
                values[source.name] = min(len(_elements(value)), (1 << source.type.min_bits) - 1)
        return b"".join(
            self._encoded(
                child,
                values[child.name],
                old[child.name],
                _plain(values[child.sources[0].name]) if child.sources else 0,
            )
            for child in node.children
        )

    def _number(self, type: Number, value: Any) -> bytes:
        if isinstance(value, str):
            self.has_zeroed, value = True, 0
        if isinstance(type, Float):
            return struct.pack("<>"[bool(type.big_endian)] + "fd"[type.bits == 64], value)
        bits = _plain(value) % (1 << type.bits)
        return bits.to_bytes(type.bits // 8, "big" if type.big_endian else "little")


def _plain(value: int | EnumValue) -> int:
    return value if isinstance(value, int) else value.value
