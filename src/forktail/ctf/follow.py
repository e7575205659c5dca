"""Reads a trace while it is being written."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from forktail.ctf import _decoder
from forktail.ctf.catalog import Piece, find_streams
from forktail.ctf.counters import Counters
from forktail.ctf.packets import Packet, Packets
from forktail.ctf.request import Request
from forktail.ctf.stream import StreamReader
from forktail.ctf.trace import Trace


class _Progress:
    def __init__(self) -> None:
        self.offset = 0
        self.counters = Counters()


class _NewPackets(Packets):
    """Those after the ones that have been read, less one that is still being written."""

    def __init__(self, piece: Piece, progress: _Progress, size: int) -> None:
        super().__init__(piece.folder.plan, piece.file)
        self._progress = progress
        self._size = size

    def walk(self, offset: int) -> Iterator[tuple[Packet, Packet | None]]:
        for packet, following in super().walk(max(offset, self._progress.offset)):
            is_whole = not packet.problem and packet.offset + packet.size <= packet.stop
            if packet.stop > self._size or not (is_whole or following):
                return
            self._progress.offset = packet.stop
            yield packet, following


class Follower:
    """Each pass is over the packets that are new since the one before, in time order."""

    def __init__(self) -> None:
        self._progress: defaultdict[str, _Progress] = defaultdict(_Progress)
        self._sizes: dict[str, int] = {}

    def sources(self, trace: Trace, request: Request) -> _decoder.Sources:
        """`trace` is opened afresh for each pass, since its metadata grows too. A packet counts
        only if it was there a pass ago, and so before this metadata was read."""
        pieces = [piece for stream in find_streams(trace.folders, []) for piece in stream]
        readers = []
        for piece in pieces:
            progress, size = self._progress[piece.label], self._sizes.get(piece.label, 0)
            self._sizes[piece.label] = piece.file.size
            if size > progress.offset:
                piece.packets, piece.repeats_until = _NewPackets(piece, progress, size), None
                readers.append(StreamReader([piece], request, progress.counters))
        request.share_memory(len(readers))
        return [], *(reader.items() for reader in readers)
