"""Checks LTTng's index files against the packets.

Reading never uses an index. But other readers fail on a wrong one, and only an index can show that
a file was cut at a packet's edge.
"""

from __future__ import annotations

import os
import struct
from collections.abc import Iterator

from forktail.ctf.catalog import Piece
from forktail.ctf.damage import Damage
from forktail.ctf.files import StreamFile
from forktail.ctf.folders import name_in

_MAGIC = 0xC1F1DCC1
# Magic, major and minor version, and the size of an entry.
_HEADER = struct.Struct(">4I")
# Before LTTng 2.4 the magic was text, and all entries had one size.
_OLD_MAGIC, _OLD_ENTRY_BYTES = b"CTFIDX", 56
_OLD_HEADER = struct.Struct(">6s2I")
# An entry starts with its packet's offset, its bits, and the bits of its content.
_ENTRY = struct.Struct(">3Q")
_HARMLESS = "forktail does not use it, but other readers may fail until it is deleted"


def check_index(piece: Piece) -> Iterator[Damage]:
    """For a file whose packets are all sound. An index may lag behind it, or be absent."""
    name = os.path.join("index", f"{piece.name}.idx")
    path, label = os.path.join(piece.folder.path, name), name_in(piece.folder.name, name)
    try:
        if os.path.isfile(path) and (fault := _first_fault(piece, StreamFile(path))):
            yield Damage(label, fault[0], 0, "bad-index", fault[1])
    except OSError as error:
        yield Damage(label, 0, 0, "bad-index", f"the index cannot be read: {error.strerror}")


def _first_fault(piece: Piece, index: StreamFile) -> tuple[int, str] | None:
    if index.size < _HEADER.size:
        return None
    head = bytes(index.read(0, _HEADER.size))
    first, (magic, major, _, entry_bytes) = _HEADER.size, _HEADER.unpack(head)
    if head.startswith(_OLD_MAGIC):
        first, major = _OLD_HEADER.size, _OLD_HEADER.unpack_from(head)[1]
        entry_bytes = _OLD_ENTRY_BYTES
    elif magic != _MAGIC or entry_bytes < _ENTRY.size:
        return 0, f"the index has no valid header; {_HARMLESS}"
    expected = 0
    for at in range(first, index.size - entry_bytes + 1, entry_bytes) if major == 1 else ():
        offset, bits, content_bits = _ENTRY.unpack(index.read(at, _ENTRY.size))
        packet = piece.packets.at(expected)
        if not packet:
            cause = f"the index lists packets after the end of {piece.name}"
            return at, f"{cause}: either that file was cut short, or the index is wrong"
        if (offset, bits, content_bits) != (expected, packet.size * 8, packet.content_bits):
            return at, f"the index disagrees with the packet at byte {expected}; {_HARMLESS}"
        expected = packet.stop
    return None
