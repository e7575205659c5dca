"""Frames over a pair of descriptors: two pipes, or one socket given twice."""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections.abc import Iterator

from forktail.relay.protocol import Frame, Refusal, Severity, decode, frame_size

_FIRST_BUFFER, _USUAL_LARGEST_BUFFER = 4 << 10, 1 << 20
_LARGEST_BACKLOG = 64 << 10


class Lost(Exception):
    """The connection is over, and nothing more can be said on it."""


class Channel:
    """Reads into one buffer, which grows only for a sender that fills it. Closes nothing."""

    def __init__(self, read_fd: int, write_fd: int) -> None:
        self._read_fd, self._write_fd = read_fd, write_fd
        os.set_blocking(read_fd, False)
        os.set_blocking(write_fd, False)
        self._loop = asyncio.get_running_loop()
        self._buffer = memoryview(bytearray(_FIRST_BUFFER))
        self._start = self._end = 0
        self._backlog = b""
        self._wake = asyncio.Event()
        self._interruption: Exception | None = None
        self.received = 0

    def interrupt(self, cause: Exception) -> None:
        """Has `wait_for_frame` raise it."""
        self._interruption = self._interruption or cause
        self._wake.set()

    async def wait_for_frame(self, limit: int, patience: float | None) -> None:
        """Returns when there is a whole one. `patience` is for each read, not for the frame."""
        while True:
            if self._interruption:
                raise self._interruption
            wanted = frame_size(self._buffer[self._start : self._end], limit)
            if self._end - self._start >= wanted:
                return
            self._make_room(wanted)
            if not self._read():
                try:
                    async with asyncio.timeout(patience):
                        await self._until_readable()
                except TimeoutError:
                    cause = f"the sender stalled: nothing came for {patience:g} s"
                    raise Refusal(cause, Severity.PASSING) from None

    def frames(self, limit: int) -> Iterator[Frame]:
        """Those that are whole. Their payloads last until the next `wait_for_frame`."""
        while True:
            data = self._buffer[self._start : self._end]
            if (size := frame_size(data, limit)) > len(data):
                return
            self._start += size
            yield decode(data[:size])

    def _make_room(self, wanted: int) -> None:
        held, size = self._buffer[self._start : self._end], len(self._buffer)
        if self._end == size and (wanted > size or size < _USUAL_LARGEST_BUFFER):
            self._buffer = memoryview(bytearray(min(4 * size, max(wanted, _USUAL_LARGEST_BUFFER))))
        elif not self._start:
            return
        self._buffer[: len(held)] = held
        self._start, self._end = 0, len(held)

    def _read(self) -> bool:
        try:
            size = os.readv(self._read_fd, [self._buffer[self._end :]])
        except BlockingIOError:
            return False
        except OSError as error:
            raise Lost(error.strerror) from None
        if not size:
            raise Lost("the connection was closed")
        self._end += size
        self.received += size
        return True

    async def _until_readable(self) -> None:
        self._wake.clear()
        self._loop.add_reader(self._read_fd, self._wake.set)
        try:
            await self._wake.wait()
        finally:
            self._loop.remove_reader(self._read_fd)

    def send(self, frame: bytes) -> None:
        """Never waits. A failure shows on the reading side, after what can still be read."""
        if len(self._backlog) > _LARGEST_BACKLOG:
            self.interrupt(Lost("the sender does not read its acknowledgements"))
            return
        self._backlog += frame
        self._write()

    def _write(self) -> None:
        try:
            self._backlog = self._backlog[os.write(self._write_fd, self._backlog) :]
        except BlockingIOError:
            pass
        except OSError:
            self._backlog = b""
        if self._backlog:
            self._loop.add_writer(self._write_fd, self._write)
        else:
            self._loop.remove_writer(self._write_fd)

    async def linger(self, seconds: float) -> None:
        """Lets the sender hang up first: to close with input unread would reset the connection,
        and could take our last words with it."""
        with contextlib.suppress(TimeoutError, Lost):
            async with asyncio.timeout(seconds):
                while True:
                    await self._until_readable()
                    self._start = self._end = 0
                    self._read()

    def release(self) -> None:
        self._loop.remove_writer(self._write_fd)
