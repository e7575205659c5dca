"""The loop that accepts the relay's connections."""

import asyncio
import socket

from forktail.relay.accepting import keep_accepting


def test_a_connection_may_come_just_as_it_stops():
    async def serve(connection, _):
        connection.close()

    async def race(listener):
        loop, complaints = asyncio.get_running_loop(), []
        loop.set_exception_handler(lambda _, context: complaints.append(context))
        accepting = asyncio.create_task(keep_accepting(listener, serve, set()))
        await asyncio.sleep(0)
        with socket.create_connection(listener.getsockname()):
            loop.call_soon(accepting.cancel)  # in the turn that finds the listener readable
            await asyncio.wait([accepting])
        return complaints

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        assert asyncio.run(race(listener)) == []
