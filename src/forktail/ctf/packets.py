"""Finds a stream file's packets: where each really ends, and which can be trusted.

Only the packets themselves are consulted. An index file can be absent, stale or damaged, and
checking one would cost as much as doing without.
"""

from __future__ import annotations

from collections.abc import Iterator

from forktail._checksum import crc32
from forktail.ctf import _decoder
from forktail.ctf.damage import RAN_OUT, ZEROED, Problem, describe
from forktail.ctf.files import StreamFile
from forktail.ctf.model import PACKET_MAGIC, Role
from forktail.ctf.plan import Plan

_USUAL_HEAD_BYTES = 256
_MAX_HEAD_BYTES = 16384
_UUID_BYTES = 16
# Below this, walking from packet to packet is faster than halving again.
_SEEK_GRAIN = 16384


class Packet:
    """Making one reads its header and context. If they give a `problem`, little else is set.

    `body` and `content_bits` count bits from the packet's start. `offset`, `size` (what it claims)
    and `stop` (the offset at which it really ends) count bytes. Fields that it lacks are None.
    """

    __slots__ = (
        *("offset", "size", "stop", "head", "body", "content_bits", "stream", "problem"),
        *("begin", "end", "sequence", "discarded", "instance", "checksum", "checksum_at"),
        "is_sized",
    )

    def __init__(self, plan: Plan, file: StreamFile, offset: int) -> None:
        data = file.read(offset, _USUAL_HEAD_BYTES)
        values, index, body, checksum_at, fault = _decoder.read_head(plan.loaded, data)
        if fault and describe(fault)[0] in RAN_OUT:
            data = file.read(offset, _MAX_HEAD_BYTES)
            values, index, body, checksum_at, fault = _decoder.read_head(plan.loaded, data)
        _, self.begin, uuid_at, self.checksum, _, magic, self.instance, self.end = values[:8]
        content_bits, packet_bits, self.sequence, self.discarded = values[8:]
        self.offset, self.body, self.checksum_at = offset, body, checksum_at
        self.stream = plan.streams[index]
        self.head = data[: (body + 7) // 8]
        self.is_sized = content_bits is not None
        if packet_bits is None:
            unsized = (file.size - offset) * 8
            packet_bits = unsized if content_bits is None else (content_bits + 7) // 8 * 8
        self.content_bits = packet_bits if content_bits is None else content_bits
        self.size = packet_bits // 8
        self.stop = offset + self.size

        self.problem: Problem | None = None
        if fault and describe(fault)[0] in RAN_OUT and len(data) < _MAX_HEAD_BYTES:
            if data.startswith(plan.signature[: len(data)]):
                self.problem = "truncated", "the file ends inside a packet's header"
                return
            magic = 0
        if magic is not None and magic != PACKET_MAGIC:
            self.problem = "bad-magic", "the packet does not start with CTF's magic number"
        elif uuid_at is not None and plan.uuid and not _holds(data, uuid_at, plan.uuid):
            self.problem = "bad-uuid", "the packet's UUID is not that of the metadata"
        elif fault:
            self.problem = describe(fault)
        elif not packet_bits or packet_bits % 8 or not body <= self.content_bits <= packet_bits:
            sizes = f"{self.content_bits:,} bits of content in {packet_bits:,}"
            self.problem = "bad-size", f"the packet's sizes are impossible: {sizes}"
        if self.problem and not any(data[:16]):
            self.problem = ZEROED

    def cut_short(self, file: StreamFile) -> Problem:
        has = f"{self.stop - self.offset:,} of its {self.size:,} bytes"
        if self.stop == file.size:
            return "truncated", f"the file ends inside a packet, after {has}; the rest is missing"
        return "truncated", f"the packet is cut short: it has {has}"

    def precedes(self, other: Packet | None) -> bool:
        """Whether both packets' times can be sought by, and agree that this one comes first."""
        if not other or self.problem or other.problem or other.stream is not self.stream:
            return False
        if not self.stream.seekable or self.begin is None or other.begin is None:
            return False
        wide_end = self.end if self.stream.widths.get(Role.END_TIME) == 64 else None
        return self.begin <= (self.begin if wide_end is None else wide_end) <= other.begin


def _holds(data: bytes, bit: int, uuid: bytes) -> bool:
    return bool(bit % 8) or data.startswith(uuid, bit // 8)


class Packets:
    """The packets of one file. Any method may raise OSError."""

    def __init__(self, plan: Plan, file: StreamFile) -> None:
        self._plan = plan
        self._file = file
        self._failed_bytes = 0
        self._usual_size = 0

    def at(self, offset: int) -> Packet | None:
        return Packet(self._plan, self._file, offset) if offset < self._file.size else None

    def walk(self, offset: int) -> Iterator[tuple[Packet, Packet | None]]:
        """Each packet from `offset` on, with the one after it. Together they cover the file."""
        packet = self.at(offset)
        while packet:
            if not packet.problem and packet.checksum is not None:
                packet.problem = self._verify(packet)
            if packet.problem:
                following = self._resume(packet)
            else:
                following = self._following(packet)
                self._usual_size = packet.size
            packet.stop = following.offset if following else self._file.size
            yield packet, following
            packet = following

    def _resume(self, bad: Packet) -> Packet | None:
        file, signature = self._file, self._plan.signature
        if signature:
            return self.at(file.find(signature, bad.offset + 1, file.size))
        # With nothing to search for, the only hope is that packets are all of one size.
        size = bad.size if bad.problem and bad.problem[0] == "bad-checksum" else self._usual_size
        return self.at(bad.offset + size) if size else None

    def _following(self, packet: Packet) -> Packet | None:
        """A wrong size, or bytes cut out of this packet, must not swallow the packets after it."""
        file, signature = self._file, self._plan.signature
        claimed = self.at(packet.stop)
        sound = bool(claimed and not claimed.problem)
        in_turn = (
            claimed and packet.sequence is not None and claimed.sequence == packet.sequence + 1
        )
        if sound and in_turn:
            return claimed
        start, end = packet.offset, min(packet.stop, file.size)
        if packet.checksum is not None:
            # It vouches for the content, but not for the padding.
            start += (packet.content_bits + 7) // 8 - 1
        while (start := file.find(signature, start + 1, end)) < end:
            inner = Packet(self._plan, file, start)
            # A magic number alone also turns up in payloads, so it needs more in its favour.
            if len(signature) < _UUID_BYTES and (
                inner.problem or ((sound or packet.stop == file.size) and not self._lands(inner))
            ):
                continue
            if (start - packet.offset) * 8 < packet.body:
                packet.problem = "truncated", "the next packet starts inside this one's header"
            return inner
        return claimed

    def _lands(self, packet: Packet) -> bool:
        after = self.at(packet.stop)
        return not after.problem if after else packet.stop == self._file.size

    def _verify(self, packet: Packet) -> Problem | None:
        file, start = self._file, packet.offset
        # Many false headers that each claim most of the file would take quadratic time to check.
        if packet.stop > file.size or self._failed_bytes > 16 * file.size:
            claimed = packet.stop
            packet.stop = file.find(self._plan.signature, start + 1, min(claimed, file.size))
            if packet.stop < claimed:
                return packet.cut_short(file)
        field = packet.checksum_at // 8
        checksum = crc32(packet.head[:field])
        at, end = start + field + 4, start + (packet.content_bits + 7) // 8
        if packet.size < file.window_bytes:  # one read then serves for its events too
            file.window(start, min(packet.size + _USUAL_HEAD_BYTES, file.size - start))
        while at < end:
            data, base = file.window(at, 1)
            checksum = crc32(memoryview(data)[at - base : end - base], checksum)
            at = base + len(data)
        if checksum == packet.checksum:
            return None
        self._failed_bytes += end - start
        return "bad-checksum", "the packet's content does not match its checksum"

    def seek(self, first: Packet, clock: int) -> int:
        """An offset before which every event is earlier than `clock`, found by halving.

        Only two packets that agree move the start forward, so a damaged time costs no events.
        """
        file, signature = self._file, self._plan.signature
        low, high = 0, file.size if signature and not first.problem else 0
        while high - low > _SEEK_GRAIN:
            middle = (low + high) // 2
            # Where all packets have one size, this finds one with no search.
            if (guess := middle - middle % first.size) > low:
                middle = guess
            offset = file.find(signature, middle, high)
            probe = self.at(offset) if offset < high else None
            after = self.at(probe.stop) if probe and not probe.problem else None
            if probe and after and probe.precedes(after) and (after.begin or 0) < clock:
                low = offset
            else:
                high = middle
        return low
