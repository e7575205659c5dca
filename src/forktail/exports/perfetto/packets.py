"""Perfetto's TracePacket, its tracks and its interned names. Comments name the field numbers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, BinaryIO

from forktail.ctf import EnumValue
from forktail.exports.wire import double, message, number, text
from forktail.output.memo import Memo

BEGIN, END, INSTANT, COUNTER = (number(9, type) for type in (1, 2, 3, 4))  # TrackEvent.type
BYTES, PLAIN = message(8, number(3, 3)), message(8)  # TrackDescriptor.counter

_SEQUENCE = number(10, 1)  # trusted_packet_sequence_id
_GOING_ON = _SEQUENCE + number(13, 2)  # sequence_flags: it needs the interned names
_CLOCKS = (1, 3, 4, 6)  # REALTIME, MONOTONIC, MONOTONIC_COARSE and BOOTTIME
_LATEST = (1 << 63) - 1


class Packets:
    """Times are from the Unix epoch, and every clock is declared to be that."""

    def __init__(self, file: BinaryIO, start_ns: int) -> None:
        self.start_ns = start_ns
        self._write = file.write
        self._interned: list[bytes] = []
        self._tracks: dict[object, int] = {}
        self._event_names = self.strings(2)
        self._field_names = self.strings(3)

        clocks = (message(1, number(1, id), number(2, start_ns)) for id in _CLOCKS)
        self._write(message(1, _SEQUENCE, message(6, *clocks)))  # clock_snapshot
        # trace_packet_defaults.perf_sample_defaults.timebase.name; the state starts here.
        defaults = message(59, message(12, message(1, text(10, "sampled CPU time (ns)"))))
        self._write(message(1, number(8, start_ns), _SEQUENCE, number(13, 1), defaults))

    def intern(self, field: int, iid: int, *content: bytes) -> int:
        self._interned.append(message(field, number(1, iid), *content))
        return iid

    def intern_all(self, entries: Iterable[bytes]) -> None:
        self._interned += entries

    def strings(self, field: int) -> Memo[str, int]:
        return Memo(lambda value, iid: self.intern(field, iid, text(2, value)))

    def add(self, time_ns: int, content: bytes) -> None:
        if self._interned:
            content = message(12, *self._interned) + content  # interned_data
            self._interned.clear()
        self._write(message(1, number(8, min(max(time_ns, 0), _LATEST)), _GOING_ON, content))

    def _new_track(self, key: object, *fields: bytes) -> int:
        uuid = self._tracks[key] = len(self._tracks) + 1
        self._write(message(1, _SEQUENCE, message(60, number(1, uuid), *fields)))
        return uuid

    def process(self, pid: int, name: str | None = None) -> int:
        label = text(6, name) if name else b""
        return self._tracks.get(pid) or self._new_track(pid, message(3, number(1, pid), label))

    def thread(self, pid: int, tid: int, name: str) -> int:
        if uuid := self._tracks.get((pid, tid)):
            return uuid
        self.process(pid)
        label = text(5, name) if name else b""
        return self._new_track((pid, tid), message(4, number(1, pid), number(2, tid), label))

    def track(self, parent: int, name: str, kind: bytes = b"", lane: int = 0) -> int:
        """With no `parent` it is global. Perfetto shows lanes of one name as one track."""
        if uuid := self._tracks.get(key := (parent, name, kind, lane)):
            return uuid
        return self._new_track(key, number(5, parent) if parent else b"", text(2, name), kind)

    def _value(self, value: Any) -> bytes:
        """The fields of a DebugAnnotation."""
        if isinstance(value, bool):
            return number(2, value)
        if isinstance(value, int):
            return number(3 if value > _LATEST else 4, value)
        if isinstance(value, float):
            return double(5, value)
        if isinstance(value, EnumValue):
            return text(6, f"{'|'.join(value.labels)} ({value.value})".lstrip())
        if isinstance(value, dict) and value:
            return b"".join(message(11, text(10, k), self._value(v)) for k, v in value.items())
        if isinstance(value, list | tuple) and value:
            return b"".join(message(12, self._value(each)) for each in value)
        return text(6, value.hex() if isinstance(value, bytes) else str(value))

    def described(self, name: str, fields: Mapping[str, Any], stack: int = 0) -> bytes:
        """A TrackEvent's name_iid, debug_annotations and callstack_iid."""
        parts = [number(10, self._event_names[name])]
        for key, value in fields.items():
            if value is not None:
                parts.append(message(4, number(1, self._field_names[key]), self._value(value)))
        if stack:
            parts.append(number(56, stack))
        return b"".join(parts)

    def event(self, time_ns: int, track: int, type: bytes, content: bytes = b"") -> None:
        self.add(time_ns, message(11, type, number(11, track), content))

    def count(self, time_ns: int, track: int, value: int) -> None:
        self.event(time_ns, track, COUNTER, number(30, value))

    def add_notes(self, notes: Iterable[str]) -> None:
        for note in notes:
            self.event(self.start_ns, self.track(0, "forktail notes"), INSTANT, text(23, note))
