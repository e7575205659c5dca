"""Follows the two counters in a stream's packets, which tell what the tracer itself lost."""

from __future__ import annotations

from forktail.ctf.damage import Damage, Discard
from forktail.ctf.model import Role
from forktail.ctf.packets import Packet


class Counters:
    def __init__(self) -> None:
        self._sequence: int | None = None
        # None after a seek, until a packet gives the total so far.
        self._discarded: int | None = 0

    def skip_ahead(self) -> None:
        self._sequence = self._discarded = None

    def lose_packet(self) -> None:
        """The jump in sequence numbers that follows is this same loss."""
        self._sequence = None

    def check_sequence(self, file: str, packet: Packet, following: Packet | None) -> Damage | None:
        number, previous = packet.sequence, self._sequence
        self._sequence = number
        # A stream may start at any number: snapshots and rotated files do.
        if number is None or previous is None or number == previous + 1:
            return None
        wrap = 1 << packet.stream.widths[Role.SEQUENCE]
        missing = (number - previous - 1) % wrap
        jump = f"packet {number} follows packet {previous}"
        if not missing:
            return None
        if following and not following.problem and following.sequence == (previous + 2) % wrap:
            self._sequence = (previous + 1) % wrap
            cause = f"the packet is numbered {number} and should be {self._sequence}"
            return Damage(file, packet.offset, 0, "bad-counter", cause)
        if number > previous or missing < wrap // 2:
            count = "1 packet is" if missing == 1 else f"{missing:,} packets are"
            damage = Damage(file, packet.offset, 0, "missing-packets", f"{count} missing: {jump}")
            damage.packets = missing
            return damage
        # Without a checksum this proves nothing: some valid traces number every packet 0.
        if packet.checksum is None:
            return None
        return Damage(file, packet.offset, 0, "out-of-order", jump)

    def check_discarded(
        self, file: str, packet: Packet, following: Packet | None
    ) -> Damage | Discard | None:
        total, previous = packet.discarded, self._discarded
        if total is None or total == previous:
            return None
        self._discarded = total
        if previous is None:
            return None
        bits = packet.stream.widths[Role.DISCARDED]
        count = (total - previous) % (1 << bits)
        after = following.discarded if following and not following.problem else None
        # A running total lies between its neighbours. Only a narrow one can have wrapped.
        overshoots = after is not None and (after - previous) % (1 << bits) < count
        if bits >= 32 and (overshoots or (total < previous and count >> bits - 1)):
            self._discarded = previous if overshoots else total
            cause = f"the count of discarded events goes from {previous:,} to {total:,}"
            cause += f" and then to {after:,}" if overshoots else ""
            return Damage(file, packet.offset, 0, "bad-counter", cause)
        return Discard(file, packet.offset, count)
