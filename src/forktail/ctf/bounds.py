"""What a packet with no checksum may hold, going by its own context and by the next packet."""

from __future__ import annotations

from forktail.ctf.files import StreamFile
from forktail.ctf.model import MAX_INTEGER, Clock, Role
from forktail.ctf.packets import Packet

_SECTOR = 512


def slack(clock: Clock) -> int:
    """Some versions of LTTng and barectf put events a little outside their packet."""
    return clock.frequency // 1000


def plausible_clocks(packet: Packet, following: Packet | None, floor: int) -> tuple[int, int]:
    """A damaged neighbour can only widen these, so it never costs this packet an event."""
    stream, begin, end = packet.stream, packet.begin, packet.end
    if not stream.seekable or not stream.clock or begin is None:
        return 0, MAX_INTEGER
    second = stream.clock.frequency
    earliest = max(0, min(begin - second, floor or begin))
    # A tracer that crashed leaves the end at zero.
    if not end or stream.widths[Role.END_TIME] < 64:
        return earliest, MAX_INTEGER
    after = following.begin if following and not following.problem else None
    if after is not None and after >= end:
        return earliest, min(after + slack(stream.clock), MAX_INTEGER)
    # If the end is the damaged one, it is also before the last event that was read.
    return earliest, min(end + second, MAX_INTEGER) if end >= min(begin, floor) else MAX_INTEGER


def zeroed_from(file: StreamFile, packet: Packet, content_end: int) -> int | None:
    """Where the zeros that wiped the next packet's header began, if it was inside this content.

    No event follows the last, so the decoder cannot notice them there. Events often end in zeros
    of their own, but storage loses whole sectors and pages: the roundest offset is the start.
    """
    start = max(packet.offset + (packet.body + 7) // 8, packet.stop - 16 * _SECTOR)
    data = file.read(start, packet.stop - start)
    zeros = start + len(data.rstrip(b"\0"))
    edges = [*range(zeros + -zeros % _SECTOR, content_end, _SECTOR), packet.stop]
    roundest = max(reversed(edges), key=lambda offset: offset & -offset)
    return roundest if roundest < content_end else None
