"""forktail resume"""

from __future__ import annotations

import os

import click

from forktail.capture.destination import Address, parse_address
from forktail.capture.plan import Plan
from forktail.capture.values import parse_time
from forktail.cli import flags
from forktail.cli.output import complain
from forktail.installation import COLLECTOR, native_file


@click.command("resume")
@click.argument("folder", metavar="DIR")
@flags.named("to", callback=flags.parsed_by(parse_address), help="The relay.")
@flags.named("token_file")
@flags.named("relay_timeout", callback=flags.parsed_by(parse_time))
@click.option("--into", metavar="REC", help="In place of a relay: the part that did arrive.")
@flags.named("ssh")
@flags.named("ssh_command")
def command(
    folder: str,
    to: Address | None,
    token_file: str | None,
    relay_timeout: float | None,
    into: str | None,
    ssh: str | None,
    ssh_command: str | None,
) -> int:
    """Deliver the rest of a recording that its sender had to keep.

    When a relay or an ssh connection fails, what was not sent stays in the sender's folder DIR.
    This sends it to the relay, or adds it to the partial recording, and then removes DIR. It is
    safe to interrupt and to run again. With --ssh, DIR is on that machine.

    \b
    forktail resume forktail-app-20260301-101500 --to workstation:5400
    forktail resume copied-from-board --into recordings/board/forktail-app-20260301-101500
    """
    if to and into is None and ssh is None:
        arguments = Plan(to=to, token_file=token_file, relay_timeout=relay_timeout).arguments(
            "passed"
        )
        os.execv(collector := native_file(COLLECTOR), [collector, f"--resume={folder}", *arguments])
    if to or into is None or token_file or relay_timeout is not None:
        raise click.UsageError("give either --to, or --into with or without --ssh")
    if ssh is None:
        from forktail.relay.joining import join_folder

        is_whole = join_folder(folder, into)
    else:
        from forktail.remote.resuming import fetch_unsent

        is_whole = fetch_unsent(ssh, ssh_command, folder, into, complain)
    if not is_whole:
        complain(
            f"{into} has all that came from {folder}, but not its end; if the sender is still "
            "recording, or the connection broke, run this again later"
        )
        return 1
    complain(f"{into} is complete")
    return 0
