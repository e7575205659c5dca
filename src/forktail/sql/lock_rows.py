"""The rows of the tables of contended locks, and of deadlocks."""

from __future__ import annotations

from itertools import zip_longest

from forktail.analysis.blame import blamed
from forktail.bulk import column
from forktail.model.frames import Stack
from forktail.recording import Recording
from forktail.sql.rows import Rows
from forktail.sql.stacks import Stacks, signed


def locks(recording: Recording, stacks: Stacks) -> Rows:
    for id, row in enumerate(recording.lock_rows() if recording.tells_of_locks else (), 1):
        it = row.lock
        allocated = None if row.allocated is None else stacks.ids(column([row.allocated]))[0]
        place = signed(it.address), it.module, allocated, it.block_offset
        yield id, it.process, it.name, it.kind, *place, it.wait_ns


def lock_stacks(recording: Recording, stacks: Stacks) -> Rows:
    for id, row in enumerate(recording.lock_rows() if recording.tells_of_locks else (), 1):
        lock = row.lock
        roles = ("waiter", lock.waiters, row.waiters), ("holder", lock.holders, row.holders)
        for role, shares, numbers in roles:
            for it, stack_id in zip_longest(shares, stacks.ids(column(numbers))):
                yield id, lock.process, role, it.wait_ns, it.quality, stack_id, *_line(it.stack)


def deadlocks(recording: Recording, _: Stacks) -> Rows:
    threads = {each.tid: each for each in recording.threads()}
    for id, tids in enumerate(recording.deadlocks(), 1):
        for it in map(threads.__getitem__, tids):
            wait = it.waits_for
            assert wait
            who = it.process, it.tid, it.thread_name
            yield id, *who, wait.kind, wait.name, wait.owner, *_line(it.stack)


def _line(stack: Stack) -> tuple[str | None, str | None, int | None]:
    at = stack[blamed(stack)] if stack else None
    return (at.function, at.file, at.line) if at else (None, None, None)
