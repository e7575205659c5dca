"""A row for each mistake, whichever processes made it."""

from __future__ import annotations

import os
from collections.abc import Collection
from functools import cache
from typing import NamedTuple

from forktail.bulk import column
from forktail.model.errors import ErrorThread, ProgramError, assertion_in
from forktail.model.frames import Stack
from forktail.model.processes import process_index
from forktail.recording.errors import identity
from forktail.recording.errors.incidents import Incident, incidents
from forktail.recording.errors.stacks import ErrorStacks, StackFinder
from forktail.recording.heap.images import ImageHeaps
from forktail.recording.load.contents import Contents
from forktail.recording.load.errors import Report
from forktail.recording.stacks.assembly import Assembler
from forktail.recording.stacks.table import StackTable
from forktail.recording.tree.census import Census

_BLOCKS = frozenset({"in-block", "after-block", "before-block", "freed-block"})
_BY_CHANCE = frozenset({"at-reuse", "at-scan"})
"""The stack at these moments has nothing to do with the block."""


class ErrorRow(NamedTuple):
    error: ProgramError
    stacks: ErrorStacks
    thread_stacks: tuple[int, ...]
    """These two have the error's stacks as numbers of the table."""
    ended: tuple[str, ...]
    """The processes that died of it."""
    program: str
    """The executable, never masked."""
    whole: ErrorStacks
    """With the interpreter's frames, as suppressions must see them."""


def _program(it: Incident) -> str:
    return it.process.exe or it.process.name


def _manner(crash: Report) -> str:
    """What sets two crashes in one function apart. Where a wild pointer leads is chance."""
    place = crash.place if crash.place in ("null", "stack-end") else ""
    return f"{crash.signal} {place} {crash.exception} {assertion_in(crash.message) or ''}"


def _type_name(mangled: str) -> str | None:
    if not mangled:
        return None
    from forktail.symbols.demangle import type_name

    return type_name(mangled)


class Errors:
    def __init__(
        self, contents: Contents, census: Census, images: ImageHeaps, assembler: Assembler
    ) -> None:
        self._epoch_ns = contents.epoch_ns
        self._folding = assembler.folding
        self._finder = StackFinder(images, assembler)
        self._mistakes: dict[identity.Mistake, list[tuple[Incident, ErrorStacks]]] = {}

        @cache  # workers make the same mistakes
        def mistake(title: str, is_overflow: bool, *stacks: int | None) -> identity.Mistake:
            folded = self._folding.folded(column(each or 0 for each in stacks))
            frames = (assembler.table.trace(each).stack if each else () for each in folded)
            return identity.mistake(title, *frames, is_overflow=is_overflow)

        for it in sorted(incidents(contents, census), key=lambda it: it.report.at):
            report, stacks = it.report, self._finder.of(it)
            title = f"{report.kind} {_manner(report) if report.kind == 'crash' else ''}"
            title += "" if report.frames else f" {os.path.basename(_program(it))}"
            own = None if report.noticed in _BY_CHANCE else stacks.own
            key = mistake(title, report.place == "stack-end", own, stacks.allocated, stacks.freed)
            self._mistakes.setdefault(key, []).append((it, stacks))
        self._ids = identity.ids(self._mistakes)

    def rows(self, processes: Collection[str], table: StackTable) -> list[ErrorRow]:
        """The earliest first, since one mistake often causes the next."""
        groups = {
            self._ids[key]: own
            for key, members in self._mistakes.items()
            if (own := [each for each in members if each[0].process.id in processes])
        }
        in_order = sorted(groups, key=lambda id: groups[id][0][0].report.at)
        return [self._row(id, groups[id], table) for id in in_order]

    def _row(
        self, id: str, members: list[tuple[Incident, ErrorStacks]], table: StackTable
    ) -> ErrorRow:
        def frames(stack: int | None) -> Stack | None:
            return None if stack is None else table.trace(stack).stack

        it, whole = next((each for each in members if each[0].crash), members[0])
        shown = self._folding.shown_one
        stacks = whole._replace(
            own=shown(whole.own),
            allocated=whole.allocated and shown(whole.allocated),
            freed=whole.freed and shown(whole.freed),
        )
        report, crash, own = it.report, it.crash, table.trace(stacks.own)
        threads = it.told.threads.get(crash.number, []) if crash else []
        others = [each for each in threads if not (crash and each.tid == crash.tid)]
        far_ends = (shown(self._finder.of_thread(each)) for each in threads[:1])
        thread_stacks = tuple(shown(self._finder.of_thread(each)) for each in others)
        has_block = report.place in _BLOCKS
        error = ProgramError(
            id=id,
            process=it.process.id,
            tid=report.tid or None,
            kind=report.kind,
            count=sum(each.times for each, _ in members),
            signal=crash.signal if crash else None,
            size=report.size if report.size or (has_block and report.allocated_site) else None,
            offset=report.offset if has_block else None,
            stack=own.stack,
            allocated_stack=frames(stacks.allocated),
            freed_stack=frames(stacks.freed),
            processes=tuple(sorted({each.process.id for each, _ in members}, key=process_index)),
            time_ns=report.at + self._epoch_ns,
            thread=report.thread or None,
            address=report.address if report.place else None,
            place=report.place or None,
            access=report.access or None,
            noticed=report.noticed or None,
            function=report.function or None,
            allocator=stacks.allocator,
            code=crash.code if crash and it.is_reported else None,
            sender=(crash and crash.sender) or None,
            message=(crash and crash.message.strip()) or None,
            exception=_type_name(crash.exception) if crash else None,
            complete=own.complete,
            threads=tuple(
                ErrorThread(each.tid, each.thread, *table.trace(stack))
                for each, stack in zip(others, thread_stacks, strict=True)
            ),
            outermost_stack=frames(next(far_ends, None)) if len(others) < len(threads) else None,
        )
        ended = tuple(each.process.id for each, _ in members if each.crash)
        return ErrorRow(error, stacks, thread_stacks, ended, _program(it), whole)
