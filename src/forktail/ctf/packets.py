"""Reads one packet from a stream file and decides whether it can be trusted."""

from __future__ import annotations

import zlib

from forktail.ctf import _decoder
from forktail.ctf.damage import RAN_OUT, ZEROED, describe
from forktail.ctf.files import StreamFile
from forktail.ctf.model import MAX_INTEGER, PACKET_MAGIC, Role
from forktail.ctf.plan import Plan

# The most that a packet's header and context may take up together.
_HEAD_BYTES = 16384


class BadPacket(Exception):
    def __init__(self, code: str, cause: str) -> None:
        super().__init__(cause)
        self.code = code
        self.cause = cause


class Packet:
    """Making one reads only the header and the context. Raises BadPacket.

    `body` and `content_bits` count bits from the packet's start; `offset` and `size` count bytes.
    """

    def __init__(
        self, plan: Plan, registers: bytearray, file: StreamFile, offset: int, clock: int
    ) -> None:
        self._plan = plan
        self._registers = registers
        self._file = file
        self._room = file.size - offset
        self.offset = offset
        self.clock = clock
        self.data = file.read(offset, _HEAD_BYTES)
        self.marks: _decoder.Marks = {}
        self.body = 0

        self._read_scope(plan.packet_header)
        self._check_identity()
        self.stream_id = self.value(Role.STREAM_CLASS, next(iter(plan.streams)))
        if self.stream_id not in plan.streams:
            cause = f"the packet is of stream {self.stream_id}, which the metadata does not declare"
            raise BadPacket("bad-stream-id", cause)
        self.stream = plan.streams[self.stream_id]
        self.context = self._read_scope(self.stream.packet_context)

        whole_bytes = -(-self.value(Role.CONTENT_SIZE, self._room * 8) // 8)
        packet_bits = self.value(Role.PACKET_SIZE, whole_bytes * 8)
        self.content_bits = self.value(Role.CONTENT_SIZE, packet_bits)
        self.size = packet_bits // 8
        if not packet_bits or packet_bits % 8 or not self.body <= self.content_bits <= packet_bits:
            raise BadPacket("bad-size", "the packet's sizes are impossible")

    def value(self, role: int, default: int) -> int:
        return int(self.marks[role][0]) if role in self.marks else default

    def place(self, start: int, end: int, clock: int) -> _decoder.Place:
        return self._plan.loaded, self._registers, self.data, start, end, clock

    def _read_scope(self, node: int | None) -> dict[str, object]:
        place = self.place(self.body, len(self.data) * 8, self.clock)
        values, self.body, self.clock, fault = _decoder.read_scope(place, node, self.marks)
        if fault is None:
            return values
        self._check_identity()
        code, cause = describe(fault)
        if code in RAN_OUT and self._room <= _HEAD_BYTES:
            raise BadPacket("truncated", "the file ends inside a packet's header")
        raise BadPacket(code, cause)

    def _check_identity(self) -> None:
        if self.value(Role.MAGIC, PACKET_MAGIC) != PACKET_MAGIC:
            if not any(self.data[:16]):
                raise BadPacket(*ZEROED)
            raise BadPacket("bad-magic", "the packet does not start with CTF's magic number")
        uuid = self.marks.get(Role.UUID)
        if uuid and self._plan.uuid and bytes(uuid[0]) != self._plan.uuid:
            raise BadPacket("bad-uuid", "the packet's UUID is not this trace's")

    def load(self, count: int) -> None:
        """Makes the packet's first `count` bytes available, as far as the file has them."""
        if count > len(self.data):
            self.data = self._file.read(self.offset, count)

    def verify(self) -> None:
        """Loads the content and checks it against its checksum."""
        count = -(-self.content_bits // 8)
        if self.size <= self._room:
            self.load(count)
        if self.size > self._room or len(self.data) < count:
            raise BadPacket(*self.cut_short())
        expected, start, _ = self.marks[Role.CHECKSUM]
        content = memoryview(self.data)[:count]
        if zlib.crc32(content[start // 8 + 4 :], zlib.crc32(content[: start // 8])) != expected:
            raise BadPacket("bad-checksum", "the packet's content does not match its checksum")

    def cut_short(self) -> tuple[str, str]:
        """The code and the cause for a packet that is longer than the space it has."""
        return "truncated", f"the packet is cut short of the {self.size} bytes that it claims"

    def plausible_times(self) -> tuple[int, int]:
        """The clock values that its events can have."""
        end, _, bits = self.marks.get(Role.END_TIME, (0, 0, 0))
        # A tracer that crashed leaves the end at zero.
        if not self.stream.clock or Role.CLOCK not in self.marks or bits < 64 or end <= self.clock:
            return 0, MAX_INTEGER
        # Some versions of LTTng and barectf put events a little outside their packet.
        second = self.stream.clock.frequency
        return max(0, self.clock - second), min(end + second, MAX_INTEGER)
