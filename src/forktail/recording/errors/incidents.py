"""What happened in each process: which of its reports count, and what ended it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import NamedTuple

from forktail.model.errors import BAD_FREES
from forktail.model.frames import is_runtime
from forktail.model.processes import Process
from forktail.recording.load.contents import Contents
from forktail.recording.load.errors import ImageErrors, Report
from forktail.recording.tree.census import Census
from forktail.recording.tree.nodes import Node


class Incident(NamedTuple):
    """One mistake in one process."""

    node: Node
    process: Process
    told: ImageErrors
    report: Report
    crash: Report | None
    """What ended the process: the report itself, or a crash in the call that it is about."""

    @property
    def times(self) -> int:
        return self.told.counts.get(self.report.number, 1)

    @property
    def is_reported(self) -> bool:
        """If not, only the process's status tells of it."""
        return bool(self.report.number)


def _crash(process: Process, told: ImageErrors, epoch_ns: int) -> Report | None:
    """A handler may jump out of abort, so a reported crash need not be the end."""
    crash, end = told.last_crash, process.end
    if crash and (end.signal == crash.signal if end else process.end_ns):
        return crash
    if not (end and end.signal and end.is_crash):
        return None
    at = (process.end_ns or process.start_ns) - epoch_ns
    return Report(at, 0, 0, "", "crash", signal=end.signal)


def _is_in_allocator(location: int, contents: Contents) -> bool:
    binary = contents.binaries.get(contents.locations.get(location, (0, 0))[0])
    return bool(binary and (is_runtime(binary.path) or "alloc" in os.path.basename(binary.path)))


def _is_within(crash: Report, free: Report, told: ImageErrors, contents: Contents) -> bool:
    """Whether the crash came inside that very call. Only its first time tells of a thread."""
    if free.kind not in BAD_FREES or (free.tid != crash.tid and free.number not in told.counts):
        return False
    outer, whole = (list(filter(None, each.frames)) for each in (free, crash))
    # A function that ends in a jump to free leaves only its caller, which may call others too.
    callee = whole[len(outer) : len(outer) + 1]
    is_in_call = bool(outer) and whole[: len(outer)] == outer
    return is_in_call and all(_is_in_allocator(each, contents) for each in callee)


def incidents(contents: Contents, census: Census) -> Iterator[Incident]:
    nothing = ImageErrors()
    for node, process in zip(census.ids, census.processes, strict=True):
        told = contents.errors.get(node.image or 0, nothing)
        crash = _crash(process, told, contents.epoch_ns)
        for report in reversed(told.reports):
            if crash and _is_within(crash, report, told, contents):
                yield Incident(node, process, told, report, crash)
                crash = None
            elif report.kind != "crash":
                yield Incident(node, process, told, report, None)
        if crash:
            yield Incident(node, process, told, crash, crash)
