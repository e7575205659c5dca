"""Writes stream files whose packets start as LTTng's do, with their losses marked."""

from __future__ import annotations

import os
import struct
import zlib
from collections.abc import Callable

from forktail.ctf.model import MAX_INTEGER, PACKET_MAGIC

_HEADER = struct.Struct("<I16sIQ")
_TIMES = struct.Struct("<2Q")
_COUNTERS = struct.Struct("<4Q")


def open_privately(path: str, flags: int) -> int:
    """A copy of a trace is as whole as the original, secrets and all."""
    return os.open(path, flags, 0o600)


class StreamWriter:
    """A loss shows as a jump in a counter, so it needs a packet on each side, if only an empty one.

    The file is open only during a write, since there may be many.
    """

    def __init__(
        self,
        path: str,
        uuid: bytes,
        stream: int,
        instance: int,
        timed: bool,
        checksummed: bool,
        opener: Callable[[str, int], int] = open_privately,
    ) -> None:
        self._path = path
        self._opener = opener
        self._header = _HEADER.pack(PACKET_MAGIC, uuid, stream, instance)
        self._timed = timed
        self._checksum_bytes = 4 * checksummed
        self._context = b""
        self._sequence = self._discarded = 0
        self._lost_packets = self._lost_events = 0
        self._started = False
        # No later packet may begin before this.
        self.clock = 0

    def lose(self, packets: int, events: int) -> None:
        """Marks a loss before the next packet."""
        self._lost_packets += packets
        self._lost_events += events

    def add(self, context: bytes, events: bytes | bytearray, begin: int, end: int) -> None:
        self._context = context
        if not self._started and (self._lost_packets or self._lost_events):
            self._write(b"", begin, begin)
        self._sequence += self._lost_packets
        self._discarded += self._lost_events
        self._lost_packets = self._lost_events = 0
        self._write(events, begin, end)

    def close(self, clock: int = 0) -> None:
        """`clock` is when a loss at the end ended, if that is known."""
        if self._lost_packets or self._lost_events:
            clock = max(clock, self.clock)
            self.add(self._context, b"", clock, clock)

    def _write(self, events: bytes | bytearray, begin: int, end: int) -> int:
        """Returns the packet's bits."""
        head = self._header + (_TIMES.pack(begin, end) if self._timed else b"")
        bits = 8 * (
            len(head) + _COUNTERS.size + self._checksum_bytes + len(self._context) + len(events)
        )
        # The highest value of each counter means "unknown" to babeltrace.
        head += _COUNTERS.pack(
            bits, bits, self._sequence % MAX_INTEGER, self._discarded % MAX_INTEGER
        )
        if self._checksum_bytes:
            checksum = zlib.crc32(events, zlib.crc32(self._context, zlib.crc32(head)))
            head += checksum.to_bytes(self._checksum_bytes, "little")
        with open(self._path, "ab" if self._started else "xb", opener=self._opener) as file:
            file.write(head + self._context)
            file.write(events)
        self._started, self.clock = True, end
        self._sequence += 1
        return bits
