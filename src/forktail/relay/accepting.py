"""Serves each connection to a listening socket in a task of its own."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import Callable, Coroutine
from typing import Any

_NO_DESCRIPTORS_SECONDS = 0.1


async def _until_readable(listener: socket.socket) -> None:
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(listener, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(listener)


async def keep_accepting(
    listener: socket.socket,
    serve: Callable[[socket.socket, Any], Coroutine[Any, Any, None]],
    running: set[asyncio.Task[None]],
) -> None:
    """Until it is cancelled. `serve` gets a connection and its peer; its task is in `running`.

    asyncio's own servers would wrap the socket in a transport, which copies all that it reads. Its
    `sock_accept` fails if a connection comes just as it is cancelled.
    """
    while True:
        await _until_readable(listener)
        try:
            connection, peer = listener.accept()
        except BlockingIOError:
            continue
        except OSError:
            await asyncio.sleep(_NO_DESCRIPTORS_SECONDS)
            continue
        connection.setblocking(False)
        task = asyncio.create_task(serve(connection, peer))
        running.add(task)
        task.add_done_callback(running.discard)
