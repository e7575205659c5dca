"""forktail control"""

from __future__ import annotations

import click

from forktail.capture.control import send_request
from forktail.cli.output import complain


@click.command("control")
@click.argument("path", metavar="REC")
@click.argument("action", type=click.Choice(["enable", "disable", "snapshot", "stop"]))
@click.argument("glob", required=False)
def command(path: str, action: str, glob: str | None) -> int:
    """Change a recording in progress.

    \b
    enable GLOB, disable GLOB   switch tracepoints on or off
    snapshot                    write what the flight recorder holds
    stop                        end the recording; the program runs on
    """
    if not send_request(path, action, glob):
        complain(f"no tracepoint that has been reached so far matches {glob!r}; later ones may")
    return 0
