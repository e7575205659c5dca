"""forktail locks"""

from __future__ import annotations

import sys
from typing import Any

import click

from forktail.cli import options
from forktail.cli.output import new_page, show, write

_ROWS = 10


@click.command("locks")
@options.reading
@options.process
@options.top
def command(**given: Any) -> int:
    """List the locks that cost the most waiting, and who held them.

    It needs a recording that was made with --off-cpu. With --heap too, a lock in the heap is named
    by where it was allocated.

    \b
    forktail record --off-cpu --heap -- ./server
    forktail locks
    forktail locks --process worker --top 3
    """
    from forktail.lines.gaps import add_gaps
    from forktail.lines.notes import add_progress
    from forktail.report import documents
    from forktail.report.locks import add_locks

    process, top = given["process"], given["top"]
    recording = options.open_recording(given["path"], options.lookup(given))
    locks = recording.locks(process)
    gaps = [gap for gap in recording.gaps(process) if gap.concerns_cpu]
    gaps += recording.lock_gaps(process)
    if given["as_json"]:
        fields = {"wait_ns": sum(it.wait_ns for it in locks), "locks": locks[:top]}
        content = documents.document(recording, gaps, **fields, processes=recording.tree(process))
        write(sys.stdout, documents.encode(content))
    else:
        page = new_page(sys.stdout)
        add_progress(page, recording)
        add_locks(page, recording, locks, _ROWS if top is None else top)
        add_gaps(page, recording, gaps)
        show(sys.stdout, page)
    return options.reading_status(recording)
