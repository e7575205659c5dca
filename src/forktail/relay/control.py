"""The control socket of a recording that is arriving.

It tells readers that the recording is in progress, as a collector's own does, and what they ask
there goes to the sender.
"""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import os
import socket

from forktail.relay.accepting import keep_accepting
from forktail.relay.channel import Channel
from forktail.relay.protocol import Kind, encode

_NAME = "control"
_AWAY = b"error its sender is not connected to the relay; try again when it is"


class Control:
    def __init__(self, folder: int) -> None:
        self._loop = asyncio.get_running_loop()
        self._channel: Channel | None = None
        self._numbers = itertools.count(1)
        self._answers: dict[int, asyncio.Future[bytes]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK)
        self._folder = os.dup(folder)
        with contextlib.suppress(OSError):  # left by a relay that was killed
            os.unlink(_NAME, dir_fd=folder)
        with contextlib.suppress(OSError):  # some file systems have no sockets
            self._socket.bind(f"/proc/self/fd/{folder}/{_NAME}")  # its own path may be too long
            self._socket.listen()
            accepting = keep_accepting(self._socket, self._serve, self._tasks)
            self._tasks.add(self._loop.create_task(accepting))

    def use(self, channel: Channel | None) -> None:
        """Requests that the connection before did not answer are given up."""
        self._channel = channel
        for number in list(self._answers):
            self.answer(number, _AWAY)

    def answer(self, number: int, text: bytes) -> None:
        if (future := self._answers.pop(number, None)) and not future.done():
            future.set_result(text)

    async def close(self) -> None:
        with contextlib.suppress(OSError):
            os.unlink(_NAME, dir_fd=self._folder)
        os.close(self._folder)
        await asyncio.sleep(0)  # answers that have just come are passed on
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._socket.close()

    async def _serve(self, caller: socket.socket, _peer: object) -> None:
        with caller, contextlib.suppress(OSError):
            if not (request := await self._loop.sock_recv(caller, 1023)):
                return
            answer = _AWAY
            if self._channel:
                number = next(self._numbers)
                future = self._answers[number] = self._loop.create_future()
                self._channel.send(encode(Kind.REQUEST, number, request))
                answer = await future
            if answer:
                caller.send(answer)
            if request == b"stop" and answer == b"ok":  # the caller waits for the end
                await self._loop.sock_recv(caller, 1)
