"""forktail stacks"""

from __future__ import annotations

import sys
from typing import Any

import click

from forktail.capture.values import parse_pids
from forktail.cli import flags, options
from forktail.cli.output import complain, new_page, show, write
from forktail.cli.progress import Progress


@click.command("stacks")
@click.argument(
    "pids", metavar="PID", nargs=-1, required=True, callback=flags.parsed_by(parse_pids)
)
@flags.named("ssh")
@flags.named("ssh_command")
@options.as_json
@options.symbols
def command(
    pids: tuple[int, ...],
    ssh: str | None,
    ssh_command: str | None,
    as_json: bool,
    **given: Any,
) -> int:
    """Show where each thread of a live process and its descendants is now.

    It says what each waits for and who owns that, and reports deadlocks first.
    A blocked thread is not disturbed, and a running one is stopped for a moment.

    \b
    forktail stacks $(pidof server)
    forktail stacks --ssh root@board 412
    """
    from forktail.analysis.snapshot import take_snapshot
    from forktail.lines.gaps import add_gaps
    from forktail.report import documents
    from forktail.report.threads import add_threads

    if ssh is not None:
        from forktail.remote import remote_snapshot

        recording = remote_snapshot(
            ssh, pids, options.lookup(given), ssh_command=ssh_command, tell=complain
        )
    elif ssh_command:
        raise click.UsageError("--ssh-command needs --ssh")
    else:
        with Progress("Naming the stacks"):
            recording = take_snapshot(pids, options.lookup(given))
    threads, gaps = recording.threads(), recording.gaps()
    if as_json:
        content = documents.document(
            None, gaps, processes=recording.tree(), threads=threads, deadlocks=recording.deadlocks()
        )
        write(sys.stdout, documents.encode(content))
    else:
        page = new_page(sys.stdout)
        add_threads(page, recording, threads)
        add_gaps(page, recording, gaps)
        show(sys.stdout, page)
    return 0 if any(thread.reason != "no-access" for thread in threads) else 2
