"""The rows of the tables of crashes and heap errors."""

from __future__ import annotations

from forktail.bulk import column
from forktail.recording import Recording
from forktail.sql.rows import Rows
from forktail.sql.stacks import Stacks, signed


def errors(recording: Recording, stacks: Stacks) -> Rows:
    if not (rows := recording.error_rows()):
        return
    from forktail.analysis.error_stacks import to_fix
    from forktail.wording.errors import headline

    numbers = [(row.stacks.own if row.error.stack else None, *row.stacks[1:3]) for row in rows]
    ids = stacks.ids_by_number(each for three in numbers for each in three)
    for row, three in zip(rows, numbers, strict=True):
        it = row.error
        who = it.process, it.processes, it.tid, it.thread, it.time_ns
        what = it.kind, headline(it), it.count, it.signal
        address = signed(it.address), it.place, it.access, signed(it.size), it.offset, it.noticed
        line = next(((at.function, at.file, at.line) for at in to_fix(it)), (None,) * 3)
        yield it.id, *who, *what, *address, it.message, it.exception, *map(ids.get, three), *line


def threads(recording: Recording, stacks: Stacks) -> Rows:
    for row in recording.error_rows():
        ids = stacks.ids(column(row.thread_stacks))
        for thread, id in zip(row.error.threads, ids, strict=True):
            yield row.error.id, row.error.process, thread.tid, thread.name, id
