"""Reads one stream, from file to file and packet to packet, into runs of events and losses."""

from __future__ import annotations

from collections.abc import Generator, Iterator

from forktail.ctf import _decoder, bounds
from forktail.ctf.catalog import Piece, position, unreadable
from forktail.ctf.counters import Counters
from forktail.ctf.damage import (
    BACKWARDS,
    NEEDS_MORE,
    RAN_OUT,
    ZEROED,
    Damage,
    Loss,
    Problem,
    describe,
)
from forktail.ctf.model import MAX_INTEGER, Role
from forktail.ctf.packets import Packet
from forktail.ctf.request import Request

MAX_EVENT_BYTES = 16 << 20

# An event is decoded together with the one before it.
_LARGEST_WINDOW = 2 * MAX_EVENT_BYTES
_TOO_LARGE = ("too-large", f"an event is larger than {MAX_EVENT_BYTES >> 20} MiB")
_PADDING_SEEN = 32
_TRUSTED = (False, 0, MAX_INTEGER)


class StreamReader:
    """While `items` waits at a run, `piece` and `packet` say where the run is from."""

    def __init__(
        self, pieces: list[Piece], request: Request, counters: Counters | None = None
    ) -> None:
        self.pieces = pieces
        self._request = request
        self._counters = counters or Counters()
        self.piece = pieces[0]
        self.packet = pieces[0].first
        # The clock, its value at the last event, and its value at the end of the last packet.
        self._clock = self._floor = 0
        self._ended: int | None = None
        self._went_back = False

    def items(self) -> Iterator[_decoder.Run | Loss]:
        pieces = self.pieces
        # One file more than is needed, for the counters at its end.
        start = 0
        while start + 2 < len(pieces) and self._is_early(pieces[start + 2].first):
            start += 1
            self._counters.skip_ahead()
        for self.piece in pieces[start:]:
            file = self.piece.file
            file.window_bytes = self._request.window_bytes
            self._offset = 0
            try:
                if (yield from self._read_piece()):
                    return
            except OSError as error:
                self._counters.lose_packet()
                damage = unreadable(self.piece.label, self._offset, file.size, error)
                yield from self._tell(damage, self._floor or self._ended, None)
            finally:
                file.release()

    def _wanted_from(self, packet: Packet) -> int:
        """A packet holds no wanted event if the next one begins before this."""
        clock = packet.stream.clock
        return self._request.clocks(packet.stream)[0] - bounds.slack(clock) if clock else 0

    def _is_early(self, packet: Packet | None) -> bool:
        return packet is not None and (packet.begin or 0) < self._wanted_from(packet)

    def _read_piece(self) -> Generator[_decoder.Run | Loss, None, bool]:
        """Returns whether the rest of the stream is later than what is wanted."""
        piece, request, counters = self.piece, self._request, self._counters
        seeks = request.begin is not None
        if seeks and piece.first and piece.first.stream.seekable:
            self._offset = piece.packets.seek(piece.first, self._wanted_from(piece.first))
            if self._offset:
                counters.skip_ahead()
        self._job = request.job(piece)
        repeats, stream = piece.repeats_until, None
        for packet, following in piece.packets.walk(self._offset):
            self._offset = packet.offset
            if packet.problem:
                counters.lose_packet()
                damage = self._damage(packet.offset, packet.stop, packet.problem)
                yield from self._tell(damage, self._ended, _begin_of(following))
                continue
            if repeats and position(packet) <= position(repeats):
                continue
            if packet.stream is not stream:
                stream, self._wanted = packet.stream, request.clocks(packet.stream)
            repeats, self.packet = None, packet
            # Two packets must agree, since one time may be damaged.
            if stream.seekable and min(packet.begin or 0, self._ended or 0) > self._wanted[1]:
                return True
            begin, end = self._times(packet)
            self._went_back = False
            if jump := counters.check_sequence(piece.label, packet, following):
                self._went_back = jump.code == "out-of-order"
                yield from self._tell(jump, self._ended, begin)
            if drop := counters.check_discarded(piece.label, packet, following):
                yield from self._tell(drop, self._ended, end)
            if not (seeks and packet.precedes(following) and self._is_early(following)):
                self._clock = self._clock if begin is None else begin
                yield from self._read_packet(packet, following, begin, end)
            if end is not None and not stream.seekable:
                self._clock = _advance(self._clock, end, stream.widths[Role.END_TIME])
            self._ended = end or self._floor or None
            self._offset = packet.stop
        return False

    def _times(self, packet: Packet) -> tuple[int | None, int | None]:
        begin, end, widths = packet.begin, packet.end, packet.stream.widths
        if begin is not None:
            begin = _advance(self._clock, begin, widths[Role.CLOCK])
        if end is not None:
            end = _advance(self._clock if begin is None else begin, end, widths[Role.END_TIME])
        return begin, end

    def _read_packet(
        self, packet: Packet, following: Packet | None, begin: int | None, end: int | None
    ) -> Iterator[_decoder.Run | Loss]:
        content = bits = packet.content_bits
        trust, zeros = _TRUSTED, None
        if packet.checksum is None:
            trust = (True, *bounds.plausible_clocks(packet, following, self._floor))
            bits = min(bits, (packet.stop - packet.offset) * 8)
            if following and following.problem == ZEROED:
                zeros = bounds.zeroed_from(self.piece.file, packet, packet.offset + bits // 8)
                bits = bits if zeros is None else (zeros - packet.offset) * 8
        reached, problem, fault = yield from self._read_events(packet, bits, trust)

        ran_out = problem is None or problem[0] in RAN_OUT
        is_cut = packet.stop < packet.offset + packet.size
        if ran_out and zeros is not None:
            problem, fault = ZEROED, None
        elif ran_out and (bits < content or (is_cut and not problem)):
            problem, fault = packet.cut_short(self.piece.file), None
        elif not packet.is_sized and bits - reached < 8:
            # The bits that fill up the last byte.
            return
        if problem:
            damage = self._damage(packet.offset + reached // 8, packet.stop, problem)
            if fault:
                damage.event, damage.field, damage.after = fault[2:]
            since = self._floor if reached > packet.body or begin is None else begin
            until = end if end and end >= since else _begin_of(following)
            yield from self._tell(damage, since or None, until)

    def _read_events(
        self, packet: Packet, end: int, trust: tuple[bool, int, int]
    ) -> Generator[_decoder.Run | Loss, None, tuple[int, Problem | None, _decoder.Fault | None]]:
        """Yields the events up to bit `end`. Returns where it stopped, and why if early."""
        file, request = self.piece.file, self._request
        at, least, too_large = packet.body, 1, False
        last = packet.offset + (end + 7) // 8
        # The decoder looks into the padding to see how far zeros go.
        sight = min(last + _PADDING_SEEN, file.size)
        while at < end:
            offset = packet.offset + at // 8
            data, base = file.window(offset, min(least, last - offset))
            if last <= base + len(data) < sight:
                data, base = file.window(offset, sight - offset)
            # Where the packet starts in the window, which may be before the window does.
            start = (packet.offset - base) * 8
            stop = min(end, len(data) * 8 - start)
            beyond = 0 if too_large else end - stop
            run, count, at, self._clock, self._floor, fault = _decoder.scan(
                self._job,
                self._wanted,
                packet.head,
                data,
                start,
                start + at,
                start + stop,
                beyond,
                trust,
                self._clock,
                self._floor,
            )
            at -= start
            request.selected += count
            if count and not request.only_count:
                yield run
            del run, data
            if fault is None:
                least, too_large = 1, False
            elif fault[0] == NEEDS_MORE:
                too_large = (stop - at) // 8 >= _LARGEST_WINDOW
                least = min(2 * ((stop - at) // 8 + 1), _LARGEST_WINDOW + 1)
            elif fault[0] == BACKWARDS:
                yield from self._go_back(packet.offset + at // 8, fault)
            else:
                problem = describe(fault)
                return at, _TOO_LARGE if too_large and problem[0] in RAN_OUT else problem, fault
        return at, None, None

    def _go_back(self, offset: int, fault: _decoder.Fault) -> Iterator[Loss]:
        """Nothing says which of the two times is wrong, so both events are kept."""
        if not self._went_back:
            cause = "an event is earlier than the one before it; both are kept"
            damage = self._damage(offset, offset, ("out-of-order", cause))
            damage.event = fault[2]
            yield from self._tell(damage, fault[1], self._floor)
        self._went_back, self._floor = True, 0

    def _damage(self, start: int, end: int, problem: Problem) -> Damage:
        return Damage(self.piece.label, start, end - start, *problem)

    def _tell(self, loss: Loss, begin: int | None, end: int | None) -> Iterator[Loss]:
        if clock := self.packet and self.packet.stream.clock:
            # Times that contradict each other must not hide the loss from a seek.
            sound = begin is None or end is None or begin <= end
            loss.begin_ns = clock.time_ns(begin) if sound and begin is not None else None
            loss.end_ns = clock.time_ns(end) if sound and end else None
        if self._request.admits(loss):
            yield loss


def _advance(clock: int, value: int, bits: int) -> int:
    """A narrow time holds the clock's low bits. If they went down, it wrapped once."""
    return (clock + (value - clock) % (1 << bits)) & MAX_INTEGER


def _begin_of(packet: Packet | None) -> int | None:
    return packet.begin if packet and not packet.problem and packet.stream.seekable else None
