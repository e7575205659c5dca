"""Writes all that can be read of a trace as a new one.

Events are encoded afresh, not copied. That makes one way serve for CTF 2, which babeltrace 1.5
cannot read, for damaged metadata, and for packets that have no field in which to mark a loss.
"""

from __future__ import annotations

import os
import shutil
import uuid

from forktail.ctf import _decoder
from forktail.ctf.catalog import Piece
from forktail.ctf.check import Verdict
from forktail.ctf.damage import Damage, Discard, Loss, OnLoss
from forktail.ctf.folders import Folder
from forktail.ctf.model import MAX_INTEGER, Clock
from forktail.ctf.opened import OpenedTrace
from forktail.ctf.plan import Plan, StreamPlan
from forktail.ctf.stream import StreamReader
from forktail.ctf.tsdl.writer import Declarations
from forktail.ctf.writer import StreamWriter, open_privately
from forktail.errors import InputError

# babeltrace2 stops where time goes back in a stream, so such events go to a further file.
_MAX_FILES_FOR_ONE = 64
# Both babeltraces fail at a time past the year 2262.
_LAST_NS = (1 << 63) - 1 - 10**9


def _make_private_folders(path: str) -> None:
    """makedirs gives its mode only to the last."""
    if not os.path.isdir(path):
        _make_private_folders(os.path.dirname(path))
        os.mkdir(path, 0o700)


class _Output:
    """The new trace for one folder's streams of one clock: babeltrace 1.5 takes only one clock."""

    def __init__(self, path: str, declarations: Declarations, clock: Clock | None) -> None:
        self._path = path
        self._declarations = declarations
        self._id = uuid.uuid4()
        self._timed = clock is not None
        self._names = {"metadata"}
        _make_private_folders(os.path.normpath(path))
        metadata = os.path.join(path, "metadata")
        with open(metadata, "x", encoding="utf-8", opener=open_privately) as file:
            file.write(declarations.metadata(self._id, clock))

    def writer(self, wanted_name: str, stream: StreamPlan | None) -> StreamWriter:
        name, copies = wanted_name, 0
        while name in self._names or os.path.lexists(os.path.join(self._path, name)):
            copies += 1
            name = f"{wanted_name}-{copies}"
        number = self._declarations.number(stream) if stream else 0
        path, instance = os.path.join(self._path, name), len(self._names) - 1
        self._names.add(name)
        return StreamWriter(
            path, self._id.bytes, number, instance, self._timed, self._declarations.checksummed
        )


class _Repair:
    def __init__(self, trace: OpenedTrace, output: str, verdict: Verdict) -> None:
        self._verdict = verdict
        self.declarations: dict[Plan, Declarations] = {}
        self._outputs: dict[tuple[Folder, Clock | None], _Output] = {}
        self.dropped = 0
        # Folders that were named on their own may be anywhere, so only their ends are kept.
        whole = all(not f.name.startswith(("/", "..")) for f in trace.folders)
        common = os.path.commonpath([folder.path for folder in trace.folders])
        # babeltrace 1.5 complains of traces whose clocks have different names.
        streams = (stream for folder in trace.folders for stream in folder.plan.streams)
        clock_name = next((stream.clock.name for stream in streams if stream.clock), "default")
        for folder in trace.folders:
            plan = folder.plan
            if plan not in self.declarations:
                self.declarations[plan] = Declarations(plan, clock_name)
            name = folder.name if whole else os.path.relpath(folder.path, common)
            clocks = dict.fromkeys(stream.clock for stream in plan.streams)
            for index, clock in enumerate(clocks):
                path = os.path.join(output, name, f"clock-{index}" if len(clocks) > 1 else "")
                self._outputs[folder, clock] = _Output(path, self.declarations[plan], clock)

    def copy(self, reader: StreamReader) -> None:
        copy = None
        for item in reader.items():
            if copy is None or copy.piece is not reader.piece:
                self._finish(copy)
                copy = _FileCopy(reader.piece, self._outputs)
            if isinstance(item, Loss):
                self._verdict.add(item)
                copy.lose(item)
            elif reader.packet:
                copy.add(item, reader.packet.stream)
        self._finish(copy)

    def _finish(self, copy: _FileCopy | None) -> None:
        if copy:
            copy.close()
            self.dropped += copy.dropped


class _FileCopy:
    def __init__(self, piece: Piece, outputs: dict[tuple[Folder, Clock | None], _Output]) -> None:
        self.piece = piece
        self.dropped = 0
        self._outputs = outputs
        self._writers: dict[StreamPlan, list[StreamWriter]] = {}
        self._last: StreamWriter | None = None
        self._stream = piece.first.stream if piece.first else piece.folder.plan.streams[0]
        self._lost_packets = self._lost_events = self._lost_until = 0

    def lose(self, loss: Loss) -> None:
        if isinstance(loss, Discard):
            self._lost_events += loss.count
        elif isinstance(loss, Damage) and loss.code not in ("out-of-order", "bad-counter"):
            # How many events it held is unknown, so part of a packet is marked as a whole one.
            self._lost_packets += loss.packets or 1
        if self._stream.clock and loss.end_ns is not None and loss.end_ns < _LAST_NS:
            self._lost_until = min(max(0, self._stream.clock.cycles(loss.end_ns)), MAX_INTEGER - 1)

    def add(self, run: _decoder.Run, stream: StreamPlan) -> None:
        context, events, count, begin, end = _decoder.encode_run(run)
        begin, end = (begin, end) if stream.clock else (0, 0)
        self._stream, writers = stream, self._writers.setdefault(stream, [])
        writer = next((writer for writer in writers if writer.clock <= begin), None)
        too_late = stream.clock and max(end, stream.clock.time_ns(end)) > _LAST_NS
        if too_late or (not writer and len(writers) == _MAX_FILES_FOR_ONE):
            self.dropped += count
            self._lost_events += count
            return
        if not writer:
            writer = self._new_writer(stream)
            writers.append(writer)
        self._mark(writer).add(bytes(context), events, begin, end)
        self._last = writer

    def close(self) -> None:
        if self._lost_packets or self._lost_events:
            self._mark(self._last or self._new_writer(None)).close(self._lost_until)

    def _new_writer(self, stream: StreamPlan | None) -> StreamWriter:
        return self._outputs[self.piece.folder, self._stream.clock].writer(self.piece.name, stream)

    def _mark(self, writer: StreamWriter) -> StreamWriter:
        writer.lose(self._lost_packets, self._lost_events)
        self._lost_packets = self._lost_events = 0
        return writer


def _claim(trace: OpenedTrace, output: str) -> None:
    target = os.path.realpath(output)
    for source in map(os.path.realpath, trace.roots):
        if os.path.commonpath([source, target]) == source:
            raise InputError(f"{output} is inside the trace, which is never changed; name another")
    try:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        os.mkdir(output, 0o700)
    except FileExistsError:
        raise InputError(f"{output} exists already; name a new folder") from None
    except OSError as error:
        raise InputError(f"cannot make {output}: {error.strerror}; name another folder") from None


def repair(trace: OpenedTrace, output: str, on_loss: OnLoss | None) -> Verdict:
    _claim(trace, output)
    try:
        request, verdict = trace.request(), Verdict(trace.checksummed, on_loss)
        work = _Repair(trace, output, verdict)
        request.extra = lambda piece: bytes(work.declarations[piece.folder.plan].prefixed)
        losses, readers = trace.readers(request)
        for loss in losses:
            verdict.add(loss)
        for reader in readers:
            work.copy(reader)
    except BaseException as error:
        # Half a repair would pass for a whole one.
        shutil.rmtree(output, ignore_errors=True)
        if isinstance(error, OSError):
            remedy = "free some space, or name another folder"
            raise InputError(f"cannot write {output}: {error.strerror}; {remedy}") from None
        raise
    verdict.unwritten = work.dropped
    return verdict.finish(request)
