"""Listens on TCP, and hands each connection to a receiver."""

from __future__ import annotations

import asyncio
import errno
import ipaddress
import os
import socket
from collections.abc import Callable

from forktail.capture.destination import Address
from forktail.errors import InputError
from forktail.relay.accepting import keep_accepting
from forktail.relay.receiver import Receiver

PATIENCE_SECONDS = 30
_BACKLOG = 1024


class Server:
    """Is listening once it is made, so that a bad address or folder is an error at once."""

    def __init__(
        self,
        address: Address,
        folder: str,
        *,
        token: bytes | None = None,
        patience: float = PATIENCE_SECONDS,
        log: Callable[[str], None] = lambda _line: None,
    ) -> None:
        self._listeners = _listen(address, has_token=bool(token))
        self.addresses = [Address(*each.getsockname()[:2]) for each in self._listeners]
        try:
            _prepare(folder)
        except InputError:
            for listener in self._listeners:
                listener.close()
            raise
        self._receiver = Receiver(folder, token=token, log=log)
        self._patience = patience
        self._connections: set[asyncio.Task[None]] = set()

    async def serve(self, stop: asyncio.Event) -> None:
        """Once `stop` is set, it syncs and acknowledges what it has, and returns."""
        accepting = [
            asyncio.create_task(keep_accepting(each, self._serve, self._connections))
            for each in self._listeners
        ]
        await stop.wait()
        for task in accepting:
            task.cancel()
        await asyncio.wait(accepting)
        for listener in self._listeners:
            listener.close()
        self._receiver.interrupt()
        await asyncio.gather(*self._connections, return_exceptions=True)
        await self._receiver.close()

    async def _serve(self, connection: socket.socket, peer: tuple[str, int]) -> None:
        with connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            fd = connection.fileno()
            await self._receiver.receive(fd, fd, str(Address(*peer[:2])), self._patience)


def _prepare(folder: str) -> None:
    try:
        os.makedirs(folder, 0o700, exist_ok=True)
        if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    except OSError as error:
        cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"cannot write to {folder}: {cause}; give another with -o") from None


def _listen(address: Address, *, has_token: bool) -> list[socket.socket]:
    try:
        found = socket.getaddrinfo(*address, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", "it is no host name")
        raise InputError(
            f"cannot listen on {address}: {cause}; give one of this machine's"
        ) from None
    places = {place: family for family, _, _, _, place in found}
    if not has_token and not all(ipaddress.ip_address(place[0]).is_loopback for place in places):
        raise InputError(
            f"{address} is open to other machines, so it needs a token; give one with "
            "--token-file or FORKTAIL_TOKEN, or listen on 127.0.0.1"
        )
    listeners: list[socket.socket] = []
    port, failure = address.port, None
    for (host, _, *rest), family in places.items():
        try:
            listener = socket.create_server((host, port, *rest), family=family, backlog=_BACKLOG)
        except OSError as error:
            failure = error.errno
            if failure in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
                continue  # localhost has an IPv6 address even where IPv6 is off
            while listeners:
                listeners.pop().close()
            break
        listener.setblocking(False)
        listeners.append(listener)
        port = listener.getsockname()[1]
    if not listeners:
        cause = os.strerror(failure or errno.EADDRNOTAVAIL)
        raise InputError(f"cannot listen on {address}: {cause}; give another with --listen")
    return listeners
