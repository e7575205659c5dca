"""Joins CTF 2's fragments into a trace class."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from forktail.ctf.ctf2.fields import FieldClasses
from forktail.ctf.ctf2.properties import Properties
from forktail.ctf.model import (
    MAX_FIELDS,
    MAX_FLAWS,
    TOO_DEEP,
    TOO_MANY_FIELDS,
    TOO_MANY_PARTS,
    Clock,
    EventClass,
    Flaws,
    LimitError,
    MetadataError,
    StreamClass,
    Struct,
    TraceClass,
    parse_uuid,
)

_MAX_FRAGMENT_BYTES = 4 << 20
_LOG_LEVELS = (
    *("emergency", "alert", "critical", "error", "warning", "notice", "info"),
    *(f"debug:{of}" for of in ("system", "program", "process", "module", "unit", "function")),
    *("debug:line", "debug"),
)
_LOG_LEVEL_OWNERS = ("lttng.org,2009", "babeltrace.org,2020")


def parse(text: str, flaws: Flaws) -> TraceClass:
    """Raises MetadataError, or adds it to `flaws` where the rest still makes a trace."""
    records = _records(text)
    builder = _Builder(_fragment(*next(records, (text, 1))))
    for record, line in records:
        try:
            builder.add(_fragment(record, line))
        except MetadataError as error:
            flaws.add(error)
            # It may have been the trace class, and packets would then be read without their header.
            if not (builder.has_trace_class or builder.trace.streams):
                raise
            if len(flaws) == MAX_FLAWS:
                break
    if not builder.trace.streams:
        if flaws:
            raise flaws[0]
        builder.trace.streams[0] = StreamClass()
    return builder.trace


def _records(text: str) -> Iterator[tuple[str, int]]:
    line = 1
    for number, match in enumerate(re.finditer("[^\x1e]+", text)):
        if number > MAX_FIELDS:
            raise LimitError(TOO_MANY_PARTS, line)
        # Parsed, it can take thirty times the memory.
        if len(record := match[0]) > _MAX_FRAGMENT_BYTES:
            raise LimitError(f"a fragment is larger than {_MAX_FRAGMENT_BYTES >> 20} MiB", line)
        if record.strip():
            yield record, line
        line += record.count("\n")


def _fragment(record: str, line: int) -> Properties:
    try:
        fragment = Properties(json.loads(record), "the fragment", line)
    except json.JSONDecodeError as error:
        rest = record[error.pos :]
        cause = f"the fragment is not JSON: {error.msg[0].lower()}{error.msg[1:]}"
        if error.msg == "Extra data":
            cause = "the record separator (byte 0x1E) that starts each fragment is missing"
        elif not rest.strip() or error.msg.startswith("Unterminated"):
            cause = "the fragment is cut short"
        before = record.rstrip()[: error.pos].count("\n")
        raise MetadataError(cause.removesuffix(" at"), line + before) from None
    except ValueError:
        raise MetadataError("a number does not fit in 64 bits", line) from None
    except RecursionError:
        raise LimitError(TOO_DEEP, line) from None
    fragment.place = fragment.text("type")[:80]
    if isinstance(name := fragment.values.get("name"), str) and name:
        fragment.place += f" {name[:80]!r}"
    return fragment


class _Builder:
    def __init__(self, preamble: Properties) -> None:
        self.trace = TraceClass()
        self.has_trace_class = False
        self._fields = FieldClasses()
        self._clocks: dict[str, Clock] = {}
        self._weight = 0
        if preamble.text("type") != "preamble":
            raise preamble.error("the first fragment must be the preamble")
        if preamble.count("version") != 2:
            raise preamble.error(f"version {preamble.count('version')} is not supported")
        # An extension may change how the streams are decoded, so the format forbids reading on.
        for namespace, extensions in preamble.part("extensions").values.items():
            if extensions:
                raise preamble.error(f"the extensions of {namespace[:80]!r} are not supported")
        if "uuid" in preamble:
            uuid = preamble.get("uuid", list)
            if len(uuid) != 16 or not all(type(byte) is int and 0 <= byte < 256 for byte in uuid):
                raise preamble.error("'uuid' is not an array of 16 bytes")
            self.trace.uuid = bytes(uuid)

    def add(self, fragment: Properties) -> None:
        kinds = {
            "field-class-alias": self._alias,
            "trace-class": self._trace,
            "clock-class": self._clock,
            "data-stream-class": self._stream,
            "event-record-class": self._event,
        }
        fragment.choice("type", kinds)(fragment)

    def _scope(self, fragment: Properties, name: str) -> Struct | None:
        name += "-field-class"
        if name not in fragment:
            return None
        type = self._fields.read(fragment, name)
        if not isinstance(type, Struct):
            raise fragment.error(f"{name!r} is not a structure")
        self._weight += type.weight
        if self._weight > MAX_FIELDS:
            raise fragment.error(TOO_MANY_FIELDS, LimitError)
        return type

    def _alias(self, fragment: Properties) -> None:
        name = fragment.text("name")
        if name in self._fields.aliases:
            raise fragment.error("the name is used twice")
        self._fields.aliases[name] = self._fields.read(fragment, "field-class")

    def _trace(self, fragment: Properties) -> None:
        if self.has_trace_class:
            raise fragment.error("there is already a trace class")
        environment = fragment.part("environment").values
        self.trace.env = {key: v for key, v in environment.items() if type(v) in (int, str)}
        self.trace.packet_header = self._scope(fragment, "packet-header")
        self.has_trace_class = True

    def _clock(self, fragment: Properties) -> None:
        if "name" in fragment and "id" not in fragment:
            raise fragment.draft_error("a 'name' in place of an 'id'")
        id, frequency = fragment.text("id"), fragment.count("frequency")
        if id in self._clocks:
            raise fragment.error(f"the id {id[:80]!r} is used twice")
        offset = fragment.part("offset-from-origin")
        origin = offset.get("seconds", int, 0) * frequency + offset.count("cycles", 0)
        try:
            clock = Clock(fragment.text("name", id), frequency, origin)
        except ValueError as error:
            raise fragment.error(str(error)) from None
        clock.uuid = parse_uuid(fragment.text("uid", ""))
        self._clocks[id] = clock

    def _stream(self, fragment: Properties) -> None:
        id = fragment.count("id", 0)
        if id in self.trace.streams:
            raise fragment.error(f"the id {id} is used twice")
        stream = StreamClass()
        if "default-clock-class-id" in fragment:
            stream.clock = fragment.choice("default-clock-class-id", self._clocks)
        stream.packet_context = self._scope(fragment, "packet-context")
        stream.event_header = self._scope(fragment, "event-record-header")
        stream.common_context = self._scope(fragment, "event-record-common-context")
        self.trace.streams[id] = stream

    def _event(self, fragment: Properties) -> None:
        id, stream_id = fragment.count("id", 0), fragment.count("data-stream-class-id", 0)
        if stream_id not in self.trace.streams:
            raise fragment.error(f"the stream {stream_id} is not declared")
        events = self.trace.streams[stream_id].events
        if id in events:
            raise fragment.error(f"the id {id} is used twice")
        context, payload = (self._scope(fragment, of) for of in ("specific-context", "payload"))
        event = EventClass(fragment.text("name", f"event_{id}"), context, payload)
        attributes = fragment.part("attributes").values
        for owned in map(attributes.get, _LOG_LEVEL_OWNERS):
            if isinstance(owned, dict) and owned.get("log-level") in _LOG_LEVELS:
                event.log_level = _LOG_LEVELS.index(owned["log-level"])
        events[id] = event
