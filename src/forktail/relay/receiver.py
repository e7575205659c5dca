"""Takes senders' connections: greets them, refuses them, and lets them resume."""

from __future__ import annotations

import asyncio
import hmac
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from forktail.relay.channel import Channel, Lost
from forktail.relay.control import Control
from forktail.relay.folders import check_names, open_own_folder, open_recording_folder
from forktail.relay.protocol import LARGEST_HELLO, Hello, Kind, Refusal, Severity, encode
from forktail.relay.store import Store
from forktail.relay.transfer import Transfer, cannot_write

_LONGEST_GREETING_SECONDS = 10
_LINGER_SECONDS = 2
_RETURN_SECONDS = 60
"""How long a recording without its sender counts as in progress. It can be resumed later too."""
_WRITERS, _SYNCERS = 8, 32


@dataclass(frozen=True, slots=True)
class Outcome:
    """Of one connection."""

    path: str | None
    """The recording's folder, if it came to one."""
    problem: str | None
    """None if the recording is whole."""


@dataclass(slots=True)
class _Arrival:
    """A recording in progress, across its connections."""

    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    channel: Channel | None = None
    """The latest, which may still be waiting for its turn."""
    control: Control | None = None
    path: str | None = None
    durable: int = 0
    has_ended: bool = False
    problem: str | None = None
    expiry: asyncio.Task[None] | None = None


class Receiver:
    """Writes each recording to `folder`/HOST/NAME. With `single`, `folder` is an empty one, for
    the one recording that is expected. `log` gets a line whenever something changes."""

    def __init__(
        self,
        folder: str,
        *,
        token: bytes | None = None,
        single: bool = False,
        log: Callable[[str], None] = lambda _line: None,
    ) -> None:
        self._folder, self._token, self._single, self._log = folder, token, single, log
        self._arrivals: dict[bytes, _Arrival] = {}
        self._channels: set[Channel] = set()
        self._writers = ThreadPoolExecutor(_WRITERS)
        self._syncers = ThreadPoolExecutor(_SYNCERS)

    async def receive(
        self, read_fd: int, write_fd: int, peer: str = "the sender", patience: float | None = None
    ) -> Outcome:
        """Serves one connection to its end. The descriptors stay the caller's to close.

        A sender that is silent for `patience` seconds is dropped. Over TCP it pings, and comes
        back; on descriptors it does neither, so leave that out there.
        """
        channel, arrival, problem = Channel(read_fd, write_fd), _Arrival(), None
        self._channels.add(channel)
        try:
            try:
                hello = await self._await_hello(channel, patience)
                arrival = self._arrivals.setdefault(hello.id, arrival)
                await self._take_turn(arrival, hello, channel, peer, patience)
                self._log(f"{arrival.path} is complete")
            except Refusal as refusal:
                self._note(arrival, problem := f"refused {peer}: {refusal}", str(refusal))
                channel.send(refusal.frame())
            except Lost as lost:
                problem = f"lost {peer}: {lost}"
                if channel.received:  # else it was only a check that the port is open
                    self._note(arrival, problem, str(lost))
                return Outcome(arrival.path, problem)
            await channel.linger(_LINGER_SECONDS)
            return Outcome(arrival.path, problem)
        finally:
            self._channels.remove(channel)
            channel.release()

    def interrupt(self) -> None:
        """Has every `receive` sync what it has, and return."""
        for channel in self._channels:
            channel.interrupt(Lost("the relay is stopping"))

    async def close(self) -> None:
        """Call it when every `receive` has returned."""
        while self._arrivals:
            await self._forget(next(iter(self._arrivals)))
        self._writers.shutdown()
        self._syncers.shutdown()

    def _note(self, arrival: _Arrival, line: str, problem: str) -> None:
        """A sender that tries again and again is told of once."""
        if problem != arrival.problem:
            self._log(f"{arrival.path}: {line}" if arrival.path else line)
        arrival.problem = problem

    async def _await_hello(self, channel: Channel, patience: float | None) -> Hello:
        limit = patience and min(patience, _LONGEST_GREETING_SECONDS)
        try:
            async with asyncio.timeout(limit):
                await channel.wait_for_frame(LARGEST_HELLO, None)
        except TimeoutError:
            cause = f"the sender stalled: no hello came in {limit:g} s"
            raise Refusal(cause, Severity.PASSING) from None
        hello = Hello.parse(next(channel.frames(LARGEST_HELLO)))
        if self._token and not hmac.compare_digest(hello.token, self._token):
            cause = "the token is wrong" if hello.token else "the relay needs a token"
            raise Refusal(f"{cause}; give the relay's with --token-file or FORKTAIL_TOKEN")
        check_names(hello)
        return hello

    async def _take_turn(
        self, arrival: _Arrival, hello: Hello, channel: Channel, peer: str, patience: float | None
    ) -> None:
        """A sender comes back when it thinks its connection dead, which we may not know yet."""
        if arrival.expiry:
            arrival.expiry.cancel()
        if arrival.channel:
            arrival.channel.interrupt(Lost("it has connected again"))
        arrival.channel, arrival.expiry = channel, None
        try:
            async with arrival.turn:
                await self._transfer(arrival, hello, channel, peer, patience)
        finally:
            if arrival.channel is channel:
                arrival.channel = None
                if arrival.has_ended:
                    await self._forget(hello.id)
                else:
                    arrival.expiry = asyncio.create_task(self._expire(hello.id))

    def _open(self, hello: Hello) -> tuple[int, str]:
        try:
            if self._single:
                return open_own_folder(self._folder, hello), self._folder
            return open_recording_folder(self._folder, hello)
        except OSError as error:
            raise cannot_write(error) from None

    async def _transfer(
        self, arrival: _Arrival, hello: Hello, channel: Channel, peer: str, patience: float | None
    ) -> None:
        loop = asyncio.get_running_loop()
        folder, name = await loop.run_in_executor(self._syncers, self._open, hello)
        store = Store(folder, max(arrival.durable, hello.acknowledged))
        transfer = Transfer(channel, store, self._writers, self._syncers)
        try:
            if not arrival.control:
                arrival.control = Control(folder)
                arrival.path = name if self._single else os.path.join(self._folder, name)
                self._log(f"{arrival.path} {'resumes' if store.written else 'begins'}, from {peer}")
            channel.send(encode(Kind.WELCOME, store.written, os.fsencode(name)))
            arrival.control.use(channel)
            await transfer.run(patience, arrival.control.answer)
        except OSError as error:
            raise cannot_write(error) from None
        finally:
            if transfer.durable > arrival.durable:
                arrival.problem = None
            arrival.has_ended = store.has_ended and transfer.durable == store.written
            # Should the sender miss the last acknowledgement, it is to send the end again.
            arrival.durable = transfer.durable - arrival.has_ended
            if arrival.control:
                arrival.control.use(None)
            store.close()

    async def _expire(self, id: bytes) -> None:
        await asyncio.sleep(_RETURN_SECONDS)
        self._arrivals[id].expiry = None
        await self._forget(id)

    async def _forget(self, id: bytes) -> None:
        arrival = self._arrivals.pop(id)
        if arrival.expiry:
            arrival.expiry.cancel()
        if arrival.control:
            await arrival.control.close()
