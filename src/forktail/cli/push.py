"""forktail push"""

from __future__ import annotations

import json
import os
import signal
import sys
import threading
from dataclasses import asdict
from typing import Any

import click

from forktail.capture.values import parse_time
from forktail.cli import flags, options
from forktail.cli.output import complain, write
from forktail.wording.numbers import counted

_NICENESS = 10


def _stop_on_signals() -> threading.Event:
    """The request that is under way is seen through, or the next run would send it again."""
    stop = threading.Event()

    def handle(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handle)
    return stop


@click.command("push")
@click.argument("folder", metavar="DIR")
@click.option("--to", metavar="URL", required=True, help="Pyroscope, as http://pyroscope:4040.")
@click.option(
    "--label",
    metavar="KEY=VALUE",
    multiple=True,
    help="A label for every profile, such as service_name=shop. Repeatable.",
)
@click.option("--once", is_flag=True, help="Send the chunks that are finished now, and exit.")
@click.option(
    "--timeout",
    metavar="TIME",
    callback=flags.parsed_by(parse_time),
    help="Exit if the server is away this long; by default never, or 30s with --once.",
)
@click.option("--state", metavar="FILE", help="Where to note what was sent; by default in DIR.")
@options.process
@click.option("--keep-secrets", is_flag=True, help="Do not mask passwords, tokens and keys.")
@options.symbols
@options.as_json
def command(**given: Any) -> int:
    """Send a rotated recording's chunks to Pyroscope as they are finished.

    It runs until it is stopped, and goes on where it left off. Secrets are masked. Credentials
    come from PYROSCOPE_BASIC_AUTH_USER and PYROSCOPE_BASIC_AUTH_PASSWORD, or from
    PYROSCOPE_AUTH_TOKEN, and the tenant from PYROSCOPE_TENANT_ID.

    \b
    forktail push /var/lib/shop/profile --to http://pyroscope:4040 --label env=production
    forktail push profile --to http://localhost:4040 --once
    """
    stop = _stop_on_signals()
    os.nice(_NICENESS)  # the recorded program comes first
    from forktail.push.labels import parsed
    from forktail.push.run import push_chunks
    from forktail.report.documents import SCHEMA

    chosen = {name: given[name] for name in ("process", "once", "timeout", "state", "keep_secrets")}
    chosen |= {"labels": parsed(given["label"]), **options.lookup(given)}
    pushed = push_chunks(given["folder"], given["to"], **chosen, stop=stop, on_note=complain)
    if given["as_json"]:
        write(sys.stdout, [json.dumps({"schema": SCHEMA, **asdict(pushed)}), "\n"])
    else:
        others = (f"{n:,} {fate}" for fate, n in asdict(pushed).items() if n and fate != "sent")
        complain(", ".join([f"{counted(pushed.sent, 'chunk')} sent", *others]))
    return int(not stop.is_set() and bool(pushed.dropped or pushed.waiting))
