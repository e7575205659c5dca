"""forktail live"""

from __future__ import annotations

import gc
import os
from typing import Any

import click

from forktail.cli import options
from forktail.errors import InputError


@click.command("live")
@click.argument("path", metavar="[REC]", required=False)
@options.symbols
def command(path: str | None, **given: Any) -> int:
    """Watch a recording in progress: processes, heap, growth and CPU.

    REC defaults to the newest recording in this folder. Press ? for the keys. Quitting does not
    end the recording.

    \b
    forktail record --heap --cpu -p 4211 -o rec &
    forktail live rec
    """
    if not all(map(os.isatty, (0, 1, 2))) or os.environ.get("TERM") == "dumb":
        raise InputError(
            "live needs a terminal on stdin, stdout and stderr; without one, run forktail report "
            "or heap --growth, which also read a recording in progress"
        )
    from forktail.cli.progress import Progress
    from forktail.live.app import show_live
    from forktail.recording import newest_recording
    from forktail.recording.watch import Watch

    for name in ("COLUMNS", "LINES"):  # they would stand for the terminal's size, even once stale
        os.environ.pop(name, None)
    with Progress("Reading"):
        watch = Watch(path or newest_recording(), **options.lookup(given))
    gc.enable()  # unlike the other commands, this one runs for long enough to leave garbage
    return show_live(watch)
