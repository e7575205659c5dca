"""forktail relay"""

from __future__ import annotations

import contextlib
import gc
import ipaddress
import resource
import signal
from typing import TYPE_CHECKING

import click

from forktail.capture.destination import LOOPBACK, Address, parse_address, read_token
from forktail.capture.values import parse_time
from forktail.cli.flags import parsed_by
from forktail.cli.output import complain

if TYPE_CHECKING:
    from forktail.relay import Server


async def _serve(server: Server, folder: str) -> None:
    import asyncio

    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    complain(f"listening on {' and '.join(map(str, server.addresses))}; recordings go to {folder}")
    if not all(ipaddress.ip_address(each.host).is_loopback for each in server.addresses):
        complain(
            "the token and the recordings cross the network unencrypted; if you do not trust it, "
            f"listen on {LOOPBACK} and forward the port with ssh -R"
        )
    await server.serve(stop)


@click.command("relay")
@click.option(
    "--listen",
    metavar="HOST:PORT",
    default=f"{LOOPBACK}:5400",
    show_default=True,
    callback=parsed_by(parse_address),
    help="Any address but the loopback needs a token. Port 0 takes a free one.",
)
@click.option("-o", "--output", metavar="DIR", required=True, help="Made if it does not exist.")
@click.option(
    "--token-file", metavar="FILE", help="What senders must show; by default FORKTAIL_TOKEN."
)
@click.option(
    "--stall-timeout",
    metavar="TIME",
    default="30s",
    show_default=True,
    callback=parsed_by(parse_time),
    help="Drop a sender that is silent for this long. It may come back.",
)
@click.option("-q", "--quiet", is_flag=True, help="Do not tell of each sender.")
def command(
    listen: Address, output: str, token_file: str | None, stall_timeout: float, quiet: bool
) -> None:
    """Receive the recordings that forktail record --to sends.

    Each goes to DIR/HOST/RECORDING, and can be read while it grows. It runs until Ctrl-C or
    SIGTERM, and when it is started again, senders go on from where they were. Plain TCP is not
    encrypted: over a network that you do not trust, forward the port with ssh.

    \b
    forktail relay -o recordings
    forktail relay --listen 0.0.0.0:5400 --token-file token -o recordings
    """
    import asyncio

    from forktail.relay import Server

    if not stall_timeout:
        raise click.BadParameter("it must be more than 0", param_hint="--stall-timeout")
    gc.enable()  # unlike the other commands, this one runs for months
    with contextlib.suppress(OSError, ValueError):
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    server = Server(
        listen,
        output,
        token=read_token(token_file),
        patience=stall_timeout,
        log=(lambda _line: None) if quiet else complain,
    )
    asyncio.run(_serve(server, output))
