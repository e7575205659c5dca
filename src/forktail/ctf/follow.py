"""Reads a trace while it is being written."""

from __future__ import annotations

import contextlib
import copy
import os
from collections import defaultdict
from collections.abc import Callable, Iterator

from forktail.ctf import _decoder
from forktail.ctf.catalog import Piece, find_streams
from forktail.ctf.counters import Counters
from forktail.ctf.damage import Loss
from forktail.ctf.folders import Folders, Given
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


class GrowingTrace(Trace):
    """A trace as it was when it was opened, less the packets that were still being written."""

    def __init__(self, path: str, metadata: Callable[[], Given]) -> None:
        self._path = path
        self._sizes = self._measure()  # first, since metadata is written before what needs it
        self._starts: dict[str, _Progress] = {}
        self._reached: dict[str, _Progress] = {}
        super().__init__(Folders([path], metadata()))

    def _measure(self) -> dict[str, int]:
        sizes = {}
        for folder, _, names in os.walk(self._path):
            for path in (os.path.join(folder, name) for name in sorted(names)):
                with contextlib.suppress(OSError):
                    sizes[os.path.abspath(path)] = os.stat(path).st_size
        return sizes

    def move_on(self) -> None:
        """Later passes are over what has been added since the last. The metadata must not grow."""
        self._sizes, self._starts = self._measure(), self._reached

    def readers(self, request: Request) -> tuple[list[Loss], list[StreamReader]]:
        losses, whole = super().readers(request)
        self._reached, readers = copy.deepcopy(self._starts), []
        for piece in (piece for reader in whole for piece in reader.pieces):
            path = os.path.abspath(os.path.join(piece.folder.path, piece.name))
            progress = self._reached.setdefault(path, _Progress())
            piece.packets = _NewPackets(piece, progress, self._sizes.get(path, 0))
            readers.append(StreamReader([piece], request, progress.counters))
        return losses, readers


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
