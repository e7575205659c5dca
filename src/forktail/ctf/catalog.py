"""Sorts a trace's files into streams. Rotation and snapshots spread one stream over many files."""

from __future__ import annotations

import os
from collections.abc import Sequence

from forktail.ctf.damage import Damage
from forktail.ctf.files import StreamFile, stream_names
from forktail.ctf.folders import Folder, name_in
from forktail.ctf.model import MAX_INTEGER
from forktail.ctf.packets import Packet, Packets

# Files that overlap in time are separate streams after all. Trying each against every other
# would take quadratic time.
_CHAINS_TO_TRY = 4


class Piece:
    """One file of a stream. `first` is its first sound packet, if that is near its start."""

    def __init__(self, folder: Folder, name: str) -> None:
        self.folder = folder
        self.name = name
        self.label = name_in(folder.name, name)
        self.file = StreamFile(os.path.join(folder.path, name))
        self.packets = Packets(folder.plan, self.file)
        self.first: Packet | None = None
        # Its packets up to this one are also in the piece before, as in snapshots that overlap.
        self.repeats_until: Packet | None = None
        self._last: Packet | None = None

    def find_first(self) -> None:
        packet = self.packets.at(0)
        if packet and packet.problem and (signature := self.folder.plan.signature):
            packet = self.packets.at(self.file.find(signature, 1, self.file.size))
        self.first = packet if packet and not packet.problem else None

    def sound_packets(self, clock: int) -> list[Packet]:
        """The few sound packets from just before `clock` to just after it."""
        assert self.first
        found: list[Packet] = []
        for packet, _ in self.packets.walk(self.packets.seek(self.first, clock)):
            # A start that is damaged would make all later packets seem repeats of this one.
            if not packet.problem and (not packet.end or (packet.begin or 0) <= packet.end):
                found = [*found[-3:], packet]
                if (packet.begin or 0) > clock:
                    break
        self.file.release()
        return found

    def last(self) -> Packet | None:
        if self._last is None:
            self._last = next(reversed(self.sound_packets(MAX_INTEGER)), None)
        return self._last


def unreadable(label: str, offset: int, size: int, error: OSError) -> Damage:
    cause = f"the file cannot be read: {error.strerror}"
    return Damage(label, offset, size - offset, "unreadable", cause)


def find_streams(folders: Sequence[Folder], damage: list[Damage]) -> list[list[Piece]]:
    """In the order that decides between events at the same time. Adds to `damage`."""
    groups: dict[object, list[Piece]] = {}
    for folder in folders:
        for piece in _pieces(folder, damage):
            first, key = piece.first, None
            if first and first.instance is not None and first.stream.seekable:
                key = folder.plan.uuid or folder.path, first.stream.id, first.instance
            groups.setdefault(key or piece, []).append(piece)
    return [chain for pieces in groups.values() for chain in _chains(pieces)]


def _pieces(folder: Folder, damage: list[Damage]) -> list[Piece]:
    pieces = []
    try:
        names = stream_names(folder.path)
    except OSError as error:
        damage.append(unreadable(folder.name, 0, 0, error))
        return []
    for name in names:
        try:
            piece = Piece(folder, name)
            if piece.file.size and not piece.file.is_stray(folder.plan.signature):
                piece.find_first()
                pieces.append(piece)
        except OSError as error:
            damage.append(unreadable(name_in(folder.name, name), 0, 0, error))
    return sorted(pieces, key=_rank)


def _rank(piece: Piece) -> tuple[int, int]:
    return (piece.first.stream.id, piece.first.instance or 0) if piece.first else (MAX_INTEGER, 0)


def position(packet: Packet | None) -> tuple[int, int]:
    return (packet.begin or 0, packet.sequence or 0) if packet else (0, 0)


def _chains(pieces: list[Piece]) -> list[list[Piece]]:
    chains: list[list[Piece]] = []
    for piece in sorted(pieces, key=lambda piece: position(piece.first)):
        for chain in chains[-_CHAINS_TO_TRY:]:
            if _extend(chain, piece):
                break
        else:
            chains.append([piece])
    return chains


def _extend(chain: list[Piece], piece: Piece) -> bool:
    """An id may be damaged or used twice, so it is the packets that must show the two to be one."""
    before, first = chain[-1], piece.first
    try:
        last = before.last()
        if not last or not first:
            return False
        if position(last) < position(first) and (last.end or 0) <= (first.begin or 0):
            piece.repeats_until = None
        elif any(twin.head == first.head for twin in before.sound_packets(first.begin or 0)):
            piece.repeats_until = last
            if position(piece.last()) <= position(last):
                piece._last = last
        else:
            return False
    except OSError:
        # Reading the file will report it.
        return False
    chain.append(piece)
    return True
