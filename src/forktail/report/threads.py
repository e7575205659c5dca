"""A snapshot of a live tree as text, with the threads that are at the same place as one entry."""

from __future__ import annotations

from collections.abc import Sequence

from forktail.analysis.hotspots import REASONS
from forktail.lines.hangs import Waits
from forktail.lines.page import Page
from forktail.lines.stacks import add_stack
from forktail.model.cpu import ThreadStack
from forktail.recording import Recording
from forktail.wording.processes import command

_FRAMES = 64
_NAMED_THREADS = 4
_GIL = {"holds": ", holding the GIL", "waits": ", waiting for the GIL", None: ""}


def _add_group(
    page: Page, recording: Recording, waits: Waits, group: Sequence[ThreadStack]
) -> None:
    first = group[0]
    who = ", ".join(f"{each.thread_name} ({each.tid})" for each in group[:_NAMED_THREADS])
    if len(group) > _NAMED_THREADS:
        who += f" and {len(group) - _NAMED_THREADS} more"
    doing = f"{first.state} in {first.syscall}" if first.syscall else first.state
    count = f"{len(group)} threads" if group[1:] else "thread"
    page.add(f"  {count} ", (doing + _GIL[first.gil], "warning"), f": {who}")
    if first.waits_for:
        page.add("    ", (waits.sentence(first), "warning"), cut=False)
    add_stack(page, recording, first.stack, first.reason is None, _FRAMES)
    if first.reason:
        page.lines[-1] += f" {REASONS.get(first.reason, first.reason)}"


def add_threads(page: Page, recording: Recording, threads: Sequence[ThreadStack]) -> None:
    waits = Waits(recording, threads)
    for tids in recording.deadlocks():
        waits.add_deadlock(page, tids)
    groups: dict[str, dict[object, list[ThreadStack]]] = {}
    for thread in threads:
        key = thread.state, thread.syscall, thread.stack, thread.reason, thread.gil
        wait = thread.waits_for, bool(thread.waits_for and thread.waits_for.owner == thread.tid)
        groups.setdefault(thread.process, {}).setdefault((key, wait), []).append(thread)
    for id, own in groups.items():
        process = recording.process(id)
        parent = f", child of {recording.process(process.parent).pid}" if process.parent else ""
        page.space()
        page.add((f"pid {process.pid}", "bold"), f"{parent}: {command(process)}")
        for group in own.values():
            _add_group(page, recording, waits, group)
