"""One connection after its greeting: frames to the disk, and acknowledgements back.

Writing and syncing go on side by side, each in a thread, so a sync covers all that came during the
one before, and a slow disk holds up no other sender's connection.
"""

from __future__ import annotations

import asyncio
import errno
from collections.abc import Callable
from concurrent.futures import Executor

from forktail.relay.channel import Channel
from forktail.relay.protocol import LARGEST_PAYLOAD, Fields, Kind, Refusal, Severity, encode
from forktail.relay.store import Store

_SIGN_OF_LIFE_SECONDS = 1
_REMEDIES = {
    errno.ENOSPC: "free some space on its disk",
    errno.EDQUOT: "raise its user's quota",
    errno.EFBIG: "raise its ulimit -f",
    errno.EMFILE: "raise its ulimit -n",
}


def cannot_write(error: OSError) -> Refusal:
    remedy = _REMEDIES.get(error.errno or 0, "check its folder")
    return Refusal(f"the relay cannot write: {error.strerror}; {remedy}", Severity.SERIOUS)


class Transfer:
    def __init__(
        self, channel: Channel, store: Store, writers: Executor, syncers: Executor
    ) -> None:
        self.durable = store.written
        self._channel, self._store = channel, store
        self._writers, self._syncers = writers, syncers
        self._loop = asyncio.get_running_loop()
        self._has_news = asyncio.Event()
        self._is_over = False
        self._answers: list[tuple[int, bytes]] = []

    async def run(self, patience: float | None, on_answer: Callable[[int, bytes], None]) -> None:
        """Returns when the recording's end is durable. Whatever it raises, all that could be
        written has been synced and acknowledged."""
        syncing = asyncio.create_task(self._keep_syncing())
        signalling = asyncio.create_task(self._show_life())
        try:
            while not self._store.has_ended:
                await self._channel.wait_for_frame(LARGEST_PAYLOAD, patience)
                await self._loop.run_in_executor(self._writers, self._write)
                self._has_news.set()
                while self._answers:
                    on_answer(*self._answers.pop(0))
        finally:
            self._is_over = True
            self._has_news.set()
            try:
                await syncing
            finally:
                signalling.cancel()

    def _write(self) -> None:
        for frame in self._channel.frames(LARGEST_PAYLOAD):
            if frame.kind == Kind.PING:
                continue
            try:
                self._store.write(frame)
            except OSError as error:
                raise cannot_write(error) from None
            if frame.kind == Kind.ANSWER:
                fields = Fields(frame.payload)
                self._answers.append((fields.number(8), bytes(fields.rest[:1024])))

    async def _keep_syncing(self) -> None:
        while not (self._is_over and self.durable == self._store.written):
            await self._has_news.wait()
            if not self._is_over:
                self._has_news.clear()
            if self.durable == self._store.written:
                continue
            try:
                self.durable = await self._loop.run_in_executor(self._syncers, self._store.sync)
            except OSError as error:
                # A second sync would succeed, with the pages lost. They must be sent again.
                self._channel.interrupt(refusal := cannot_write(error))
                raise refusal from None
            self._channel.send(encode(Kind.ACK, self.durable))

    async def _show_life(self) -> None:
        """Answers pings, and keeps a sender from taking a slow link or disk for a dead one."""
        while True:
            received = self._channel.received
            await asyncio.sleep(_SIGN_OF_LIFE_SECONDS)
            if received != self._channel.received or self.durable != self._store.written:
                self._channel.send(encode(Kind.ACK, self.durable))
