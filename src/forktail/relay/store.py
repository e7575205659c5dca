"""Writes one connection's frames into a recording's folder, and makes them durable.

Every frame says where its bytes go, so one that comes again is written again to the same place.
That is all that resuming needs: nothing is doubled, and a write that a kill tore is mended.
"""

from __future__ import annotations

import contextlib
import errno
import os
import re
import threading

from forktail.relay.chunks import Chunks
from forktail.relay.folders import closing, open_file, open_folder
from forktail.relay.protocol import Fields, Frame, Kind, Refusal

_STREAM = re.compile(r"(trace|events)/(?!metadata\Z)([a-z][a-z0-9_]{0,31})")
_METADATA_COPIES = {"trace": "metadata.copy", "events": "events.copy"}
_BINARIES, _DRAFT, _UNFINISHED = "binaries", "incomplete", ".part"
_MOST_STREAMS = 512
_BULK_BYTES = 1 << 20


class Store:
    """One thread may call `write` while another is in `sync`. Takes over the descriptor."""

    def __init__(self, folder: int, written: int) -> None:
        self._chunks = Chunks(folder)
        self.written = max(written, self._chunks.first_frame)
        """The number of the last frame."""
        self.has_ended = False
        self._top = folder
        self._folder = self._chunks.open_present() if self._chunks.number else os.dup(folder)
        """Where the files go: the recording's own folder, or its present chunk."""
        self._lock = threading.Lock()
        self._syncing = threading.Lock()
        self._has_failed_sync = False
        self._streams: set[str] = set()
        # Open until the next sync, by path. A folder is here if one of its entries may be new.
        self._unsynced: dict[str, int] = {}
        self._unsynced_bytes = 0

    def write(self, frame: Frame) -> None:
        if frame.number != self.written + 1 or self.has_ended:
            raise Refusal(f"frame {frame.number} cannot follow frame {self.written}")
        fields = Fields(frame.payload)
        if frame.kind == Kind.CHUNK or (frame.kind == Kind.END and self._chunks.number):
            self.sync()  # a chunk that is finished is on the disk
        with self._lock:
            if frame.kind == Kind.PACKETS:
                self._write_packets(fields.number(8), fields.text(), fields.rest)
            elif frame.kind == Kind.METADATA:
                self._write_metadata(fields.text(), fields.text(), fields.rest)
            elif frame.kind == Kind.BINARY:
                id, total, offset = fields.number(4), fields.number(8), fields.number(8)
                self._write_binary(str(id), total, offset, fields.rest)
            elif frame.kind == Kind.CHUNK:
                self._begin_chunk(frame.number, fields)
            elif frame.kind == Kind.CARRY:
                self._chunks.carry(str(fields.number(4)), self._changing(_BINARIES))
            elif frame.kind == Kind.END:
                self._remove_unfinished()
                if self._chunks.number:
                    self._chunks.close()
                self.has_ended = True
            elif frame.kind != Kind.ANSWER:
                raise Refusal(f"there is no frame of type {frame.kind} in a recording")
            self.written = frame.number
            self._unsynced_bytes += len(frame.payload)

    def sync(self) -> int:
        """Returns the number of the last frame that would now survive a power cut."""
        with self._syncing:
            if self._has_failed_sync:  # another would succeed, with the pages lost
                raise OSError(errno.EIO, os.strerror(errno.EIO))
            self._has_failed_sync = True
            number = self._sync()
            self._has_failed_sync = False
            return number

    def _sync(self) -> int:
        with self._lock:
            number, files, self._unsynced = self.written, self._unsynced, {}
            is_bulk, self._unsynced_bytes = self._unsynced_bytes >= _BULK_BYTES, 0
        with contextlib.ExitStack() as stack:
            for fd in files.values():
                stack.callback(os.close, fd)
            for path, fd in files.items():
                (os.fdatasync if "/" in path else os.fsync)(fd)
                if is_bulk:  # frees its pages for the next writes, and starts those on their way
                    os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
        return number

    def close(self) -> None:
        for fd in (*self._unsynced.values(), self._folder, self._top):
            os.close(fd)

    def _begin_chunk(self, number: int, fields: Fields) -> None:
        draft = self._chunks.draft(number, *(fields.number(8) for _ in range(3)))
        os.close(self._folder)
        self._folder, self._streams = draft, set()
        self._write_metadata("trace", _METADATA_COPIES["trace"], fields.rest)
        for fd in self._unsynced.values():
            os.fsync(fd)
        self._chunks.publish()

    def _changing(self, name: str) -> int:
        """A folder inside the recording's, made if need be. Both will be synced."""
        for each in (".", name):
            if each not in self._unsynced:
                self._unsynced[each] = open_folder(self._folder, each)
        return self._unsynced[name]

    def _open_stream(self, path: str) -> int:
        if not (match := _STREAM.fullmatch(path)):
            raise Refusal(f"{path!a} is not the name of a stream's file")
        if path in self._streams:
            with closing(open_folder(self._folder, match[1], create=False)) as folder:
                return open_file(folder, match[2], os.O_WRONLY)
        if len(self._streams) == _MOST_STREAMS:
            raise Refusal(f"a recording cannot have more than {_MOST_STREAMS} streams")
        fd = open_file(self._changing(match[1]), match[2], os.O_WRONLY | os.O_CREAT)
        self._streams.add(path)
        return fd

    def _write_packets(self, offset: int, path: str, data: memoryview) -> None:
        fd = self._unsynced.get(path) if path in self._streams else None
        if fd is None:
            fd = self._unsynced[path] = self._open_stream(path)
        size = os.lseek(fd, 0, os.SEEK_END)
        if offset > size:
            raise Refusal(
                f"{path} has {size:,} bytes, and the sender goes on from {offset:,}; "
                "leave a recording's files alone until it ends"
            )
        try:
            _write_at(fd, data, offset)
        except OSError:
            with contextlib.suppress(OSError):
                os.ftruncate(fd, size)  # readers would take a torn packet for damage
            raise

    def _write_metadata(self, trace: str, copy: str, text: memoryview) -> None:
        if _METADATA_COPIES.get(trace) != copy:
            raise Refusal(f"{trace!a} and {copy!a} are not the names of a trace and its copy")
        self._replace(self._folder, copy, text)
        self._replace(self._changing(trace), "metadata", text)

    def _replace(self, folder: int, name: str, text: memoryview) -> None:
        """Metadata only grows. A shorter text is an old one, sent again after a restart."""
        with contextlib.suppress(FileNotFoundError):
            if os.stat(name, dir_fd=folder, follow_symlinks=False).st_size > len(text):
                return
        try:
            with closing(open_file(self._folder, _DRAFT, os.O_WRONLY | os.O_CREAT)) as fd:
                os.ftruncate(fd, 0)
                _write_at(fd, text, 0)
                os.fdatasync(fd)
            os.rename(_DRAFT, name, src_dir_fd=self._folder, dst_dir_fd=folder)
        except OSError:
            with contextlib.suppress(OSError):
                os.unlink(_DRAFT, dir_fd=self._folder)
            raise

    def _write_binary(self, name: str, total: int, offset: int, data: memoryview) -> None:
        """Readers see it only when it is whole."""
        folder, part = self._changing(_BINARIES), name + _UNFINISHED
        path = f"{_BINARIES}/{part}"
        if path not in self._unsynced:
            if offset and not os.access(part, os.F_OK, dir_fd=folder):
                self._chunks.carry(part, folder, move=True)
            try:
                flags = os.O_WRONLY | (0 if offset else os.O_CREAT)
                self._unsynced[path] = open_file(folder, part, flags)
            except FileNotFoundError:
                if not offset:
                    raise
                return  # it was finished before, and these pieces come a second time
        fd = self._unsynced[path]
        if offset > os.lseek(fd, 0, os.SEEK_END) or offset + len(data) > total:
            raise Refusal(f"a piece of binary {name} does not fit the ones before it")
        _write_at(fd, data, offset)
        if offset + len(data) == total:
            with closing(self._unsynced.pop(path)):
                os.fdatasync(fd)
            os.rename(part, name, src_dir_fd=folder, dst_dir_fd=folder)

    def _remove_unfinished(self) -> None:
        with (
            contextlib.suppress(OSError),
            closing(open_folder(self._folder, _BINARIES, create=False)) as folder,
        ):
            for name in os.listdir(folder):
                if name.endswith(_UNFINISHED):
                    os.unlink(name, dir_fd=folder)


def _write_at(fd: int, data: memoryview, offset: int) -> None:
    while data:
        if not (size := os.pwrite(fd, data, offset)):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        data, offset = data[size:], offset + size
