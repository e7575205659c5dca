"""forktail tree"""

from __future__ import annotations

import sys
from typing import Any

import click

from forktail.cli import options, period
from forktail.cli.output import new_page, show, write


@click.command("tree")
@options.reading
@options.process
@period.options("Only what was alive, and the CPU time, from this moment.", "And until this one.")
@options.top
def command(**given: Any) -> int:
    """Show every process: who started it, how it ended, what it lost.

    An exec ends one process and starts another with the same pid.

    \b
    forktail tree --process 'worker*'
    """
    from forktail.lines.gaps import add_gaps
    from forktail.report import documents
    from forktail.report.tree import add_tree

    recording = options.open_recording(given["path"], options.lookup(given))
    span = period.resolve_within(given, recording)
    processes = recording.tree(given["process"], **span)[: given["top"]]
    alive = {None, *(each.id for each in recording.tree(**span))}
    gaps = [gap for gap in recording.gaps(given["process"]) if gap.process in alive]
    if given["as_json"]:
        write(
            sys.stdout, documents.encode(documents.document(recording, gaps, processes=processes))
        )
    else:
        page = new_page(sys.stdout)
        add_tree(page, recording, processes, **span)
        add_gaps(page, recording, gaps)
        show(sys.stdout, page)
    return options.reading_status(recording)
