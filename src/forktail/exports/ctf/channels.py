"""The stream files of an export, each with the index that LTTng would write beside it."""

from __future__ import annotations

import os
import struct
from collections.abc import Callable
from uuid import UUID

from forktail.ctf.writer import StreamWriter
from forktail.exports.ctf.metadata import UNKNOWN_CPU

_PACKET_BYTES = 512 << 10
# Offset, bits, content's bits, begin, end, discarded, stream, instance and sequence number.
_ENTRY = struct.Struct(">9Q")
_INDEX_HEADER = struct.pack(">4I", 0xC1F1DCC1, 1, 1, _ENTRY.size)


class Channel(StreamWriter):
    """Joins small copies into packets: a thread that wrote three events needs none of its own."""

    def __init__(
        self, folder: str, uuid: UUID, number: int, opener: Callable[[str, int], int]
    ) -> None:
        name = f"channel0_{number}"
        super().__init__(os.path.join(folder, name), uuid.bytes, 0, number, True, False, opener)
        self._context = UNKNOWN_CPU
        self._number = number
        self._index_path = os.path.join(folder, "index", f"{name}.idx")
        self._index = bytearray(_INDEX_HEADER)
        self._offset = self._begin = self._lost_until = 0
        self._events = bytearray()

    def put(self, events: bytes | bytearray, begin: int, end: int) -> None:
        """`begin` is no earlier than `clock`."""
        self._begin = self._begin if self._events else begin
        self._events += events
        self.clock = end
        if len(self._events) >= _PACKET_BYTES:
            self._flush()

    def mark_loss(self, packets: int, events: int, begin: int | None, end: int | None) -> None:
        """Readers put a loss between the packets around it, so each gets its own, if only empty."""
        self._flush()
        self.close(self._lost_until)
        if begin is not None and not self._started:
            self.add(UNKNOWN_CPU, b"", begin, begin)
        self.lose(packets, events)
        self._lost_until = end or 0

    def finish(self) -> None:
        self._flush()
        self.close(self._lost_until)
        if not self._started:
            self.add(UNKNOWN_CPU, b"", self.clock, self.clock)
        with open(self._index_path, "xb", opener=self._opener) as file:
            file.write(self._index)

    def _flush(self) -> None:
        if self._events:
            self.add(UNKNOWN_CPU, self._events, self._begin, self.clock)
            self._events = bytearray()

    def _write(self, events: bytes | bytearray, begin: int, end: int) -> int:
        sequence, bits = self._sequence, super()._write(events, begin, end)
        place = self._offset, bits, bits, begin, end
        self._index += _ENTRY.pack(*place, self._discarded, 0, self._number, sequence)
        self._offset += bits // 8
        return bits
