"""Walks one stream file from packet to packet, and finds its way back after damage."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterator

from forktail.ctf import _decoder
from forktail.ctf.damage import RAN_OUT, ZEROED, Damage, Losses, describe
from forktail.ctf.files import StreamFile
from forktail.ctf.model import Role
from forktail.ctf.packets import BadPacket, Packet
from forktail.ctf.plan import Plan

# As ZERO_RUN_BYTES in events.c.
_ZERO_RUN = bytes(32)
_UUID_BYTES = 16


class Request:
    """What one pass over a trace asks of each of its streams."""

    def __init__(self, plan: Plan, wanted: set[str], packed: bool, batch_size: int) -> None:
        self.plan = plan
        self.layouts = {id: stream.layout(wanted) for id, stream in plan.streams.items()}
        self.packed = packed
        self.batch_size = batch_size


class StreamReader:
    def __init__(self, folder: str, name: str, request: Request, losses: Losses) -> None:
        self._path = os.path.join(folder, name)
        self._name = name
        self._request = request
        self._plan = request.plan
        self._losses = losses
        self._registers = bytearray(self._plan.register_bytes)
        self._offset = 0
        self._clock = 0
        self._sequence: int | None = None
        self._discarded = 0
        self._failed_bytes = 0

    def batches(self) -> Iterator[list[_decoder.Event]]:
        size = 0
        try:
            self._file = StreamFile(self._path)
            size = self._file.size
            if self._file.is_stray(self._plan.signature):
                return
            while self._offset < size:
                self._offset = yield from self._read_packet()
        except OSError as error:
            cause = f"the file cannot be read: {error.strerror}"
            self._note(self._offset, size, "unreadable", cause)

    def _note(self, start: int, end: int, code: str, cause: str) -> None:
        self._losses.note(Damage(self._name, start, end - start, code, cause))

    def _read_packet(self) -> Generator[list[_decoder.Event], None, int]:
        """Yields the events of the packet at the current offset, and returns the next offset."""
        file, offset = self._file, self._offset
        packet = None
        try:
            packet = Packet(self._plan, self._registers, file, offset, self._clock)
            if packet.stream.checksummed:
                self._verify(packet)
                end = offset + packet.size
            else:
                end = self._unverified_end(packet)
        except BadPacket as bad:
            if packet and not self._plan.signature:
                end = min(offset + packet.size, file.size)
            else:
                end = file.find(self._plan.signature, offset + 1, file.size)
            self._note(offset, end, bad.code, bad.cause)
            # The jump in sequence numbers that follows is this same loss.
            self._sequence = None
            return end

        self._check_sequence(packet)
        self._count_discarded(packet)
        if packet.stream.checksummed:
            position, problem = yield from self._events(packet, packet.content_bits, None)
        else:
            position, problem = yield from self._unverified_events(packet, end - offset)
        if problem:
            self._note(offset + position // 8, end, *problem)
        return end

    def _verify(self, packet: Packet) -> None:
        # Many false headers that each claim most of the file would take quadratic time to check.
        if self._failed_bytes > 16 * self._file.size:
            end = packet.offset + packet.size
            if self._file.find(self._plan.signature, packet.offset + 1, end) < end:
                raise BadPacket(*packet.cut_short())
        try:
            packet.verify()
        except BadPacket:
            self._failed_bytes += len(packet.data)
            raise

    def _unverified_end(self, packet: Packet) -> int:
        """Where the packet really ends: a wrong size must not swallow the packets after it."""
        claimed = packet.offset + packet.size
        signature = self._plan.signature
        # A magic number alone also turns up in payloads, so it is only believed over a size
        # that leads nowhere.
        if len(signature) < _UUID_BYTES and (
            claimed == self._file.size
            or (claimed < self._file.size and self._file.read(claimed, len(signature)) == signature)
        ):
            return claimed
        end = self._file.find(signature, packet.offset + 1, min(claimed, self._file.size))
        if (end - packet.offset) * 8 < packet.body:
            raise BadPacket("truncated", "the next packet starts inside this one's header")
        return end

    def _unverified_events(
        self, packet: Packet, size: int
    ) -> Generator[list[_decoder.Event], None, tuple[int, tuple[str, str] | None]]:
        packet.load(min(size, -(-packet.content_bits // 8)))
        end = max(packet.body, min(packet.content_bits, size * 8, len(packet.data) * 8))
        times = packet.plausible_times()
        zeros = self._zeroed_from(packet, end, times)
        position, problem = yield from self._events(packet, end if zeros is None else zeros, times)
        if zeros is not None:
            return position, ZEROED
        ran_out = problem is None or problem[0] in RAN_OUT
        if ran_out and (end < packet.content_bits or (not problem and size < packet.size)):
            return position, packet.cut_short()
        if Role.CONTENT_SIZE not in packet.marks and end - position < 8:
            # The bits that fill up the last byte.
            return position, None
        return position, problem

    def _zeroed_from(self, packet: Packet, end: int, times: tuple[int, int]) -> int | None:
        """The bit at which the packet was overwritten with zeros, if it was.

        The decoder only notices zeros at the start of an event. By then the event before has
        taken some for its own fields, so they must be found before any event is handed out.
        """
        if packet.data.find(_ZERO_RUN, packet.body // 8, end // 8) < 0:
            return None
        place = packet.place(packet.body, end, packet.clock)
        layout = packet.stream.dry_layout
        _, position, _, fault = _decoder.read_events(place, layout, "", {}, times, end, False)
        start = -(-position // 8)
        if fault is None or not packet.data.startswith(_ZERO_RUN, start):
            return None
        return max(packet.body, min(position, len(packet.data[:start].rstrip(b"\0")) * 8))

    def _events(
        self, packet: Packet, end: int, times: tuple[int, int] | None
    ) -> Generator[list[_decoder.Event], None, tuple[int, tuple[str, str] | None]]:
        """Yields the events up to bit `end`. Returns where it stopped, and why if early."""
        request = self._request
        position, self._clock, fault = packet.body, packet.clock, None
        while position < end and fault is None:
            events, position, self._clock, fault = _decoder.read_events(
                packet.place(position, end, self._clock),
                request.layouts[packet.stream_id],
                self._name,
                packet.context,
                times,
                request.batch_size,
                request.packed,
            )
            yield events
        return position, describe(fault) if fault else None

    def _check_sequence(self, packet: Packet) -> None:
        if Role.SEQUENCE not in packet.marks:
            return
        number, _, bits = packet.marks[Role.SEQUENCE]
        previous, self._sequence = self._sequence, number
        # A file may start at any number: snapshots and rotated chunks do.
        if previous is None or not (missing := (number - previous - 1) % (1 << bits)):
            return
        jump = f"packet {number} follows packet {previous}"
        if number > previous or missing < 1 << (bits - 1):
            count = "1 packet is" if missing == 1 else f"{missing} packets are"
            self._note(packet.offset, packet.offset, "missing-packets", f"{count} missing: {jump}")
        elif packet.stream.checksummed:
            # Elsewhere this proves nothing: some valid traces number every packet 0.
            self._note(packet.offset, packet.offset, "out-of-order", jump)

    def _count_discarded(self, packet: Packet) -> None:
        if Role.DISCARDED not in packet.marks:
            return
        total, _, bits = packet.marks[Role.DISCARDED]
        if bits < 64:
            total = self._discarded + (total - self._discarded) % (1 << bits)
        self._discarded = total
        # The files of one rotated stream share a single running total.
        instance = packet.marks.get(Role.STREAM_INSTANCE)
        stream = (packet.stream_id, instance[0] if instance else self._name)
        self._losses.note_discarded(stream, total)
