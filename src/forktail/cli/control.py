"""forktail control"""

from __future__ import annotations

import shlex
import sys

import click

from forktail.capture.control import ACTIONS, request_scan, send_request
from forktail.cli.output import complain, write
from forktail.wording.numbers import counted, duration


def _scan(path: str) -> int:
    result = request_scan(path)
    leaks = f"forktail leaks {shlex.quote(path)}"
    if result.scanned:
        longest = " at most" * (result.scanned > 1)
        write(
            sys.stdout,
            f"Scanned {counted(result.scanned, 'process')} in {duration(result.longest_scan_ns)}"
            f"{longest}, with a pause of {duration(result.longest_pause_ns)}{longest}. "
            f"For the verdicts: {leaks}\n",
        )
    if result.failed:
        complain(f"{counted(result.failed, 'process')} could not be scanned; {leaks} says why")
    elif not result.scanned:
        complain("no running process has a recorded heap")
    return int(bool(result.failed) or not result.scanned)


@click.command("control")
@click.argument("path", metavar="REC")
@click.argument("action", type=click.Choice(ACTIONS))
@click.argument("glob", required=False)
def command(path: str, action: str, glob: str | None) -> int:
    """Change a recording in progress, or look for leaks in it now.

    \b
    enable GLOB, disable GLOB   switch tracepoints on or off
    snapshot                    write what the flight recorder holds
    scan                        look for leaks in the running processes
    stop                        end the recording; the program runs on

    \b
    forktail control my-recording scan
    forktail control my-recording enable 'app:*'
    """
    if action == "scan" and glob is None:
        return _scan(path)
    if not send_request(path, action, glob):
        complain(f"no tracepoint that has been reached so far matches {glob!r}; later ones may")
    return 0
