"""The contended locks, each with the stacks that waited and those that held it meanwhile."""

from __future__ import annotations

from forktail.lines.page import Page, Piece
from forktail.lines.stacks import add_chain
from forktail.model.locks import Lock
from forktail.recording import Recording
from forktail.wording import locks as words
from forktail.wording.frames import fitted_chain, from_blamed
from forktail.wording.numbers import counted, duration, percent
from forktail.wording.processes import commands

_STACKS = 4


def _figures(ns: int, whole: int) -> str:
    return f"{percent(ns, whole):>6} {duration(ns):>8}  "


def _add_callers(page: Page, lock: Lock, callers: list[words.Caller], are_holders: bool) -> None:
    for it in callers[:_STACKS]:
        before = f"    {_figures(it.wait_ns, lock.wait_ns)}"
        after = f"  in {it.inside}" if are_holders and it.inside else ""
        after += f"  {it.threads} threads" if it.threads > 1 else ""
        page.shows(from_blamed(it.stack)[:1])
        chain = fitted_chain(words.own_frames(it.stack), page.width - len(before + after))
        page.add(before, chain, (after, "dim"), cut=False)
    if rest := callers[_STACKS:]:
        figures = _figures(sum(it.wait_ns for it in rest), lock.wait_ns)
        under = f", mostly under {path}" if (path := words.main_path(rest)) else ""
        page.add((f"    {figures}{counted(len(rest), 'more stack')}{under}", "dim"))


def _add_lock(page: Page, recording: Recording, lock: Lock, whole: int) -> None:
    page.space()
    who = f"in {commands(recording, [lock.process], 40)}" if recording.tree()[1:] else None
    share = f"{percent(lock.wait_ns, whole)}  {duration(lock.wait_ns)}  "
    facts = ", ".join(filter(None, [words.remark(lock), who]))
    page.add(share, (words.title(lock), "bold"), (f"  {facts}", "dim"), cut=False)
    if lock.allocated_stack and from_blamed(lock.allocated_stack)[1:]:
        add_chain(page, "  Allocated by ", lock.allocated_stack)
    page.add("  Waited for by")
    _add_callers(page, lock, words.callers(lock.waiters, by_line=True), are_holders=False)
    page.add("  Held meanwhile by")
    _add_callers(page, lock, words.callers(lock.holders, by_line=False), are_holders=True)
    if ns := words.unknown_ns(lock):
        why: Piece = f"  {words.why_unknown(lock)}", "dim"
        page.add(f"    {_figures(ns, lock.wait_ns)}", (words.UNKNOWN, "warning"), why, cut=False)


def add_locks(page: Page, recording: Recording, locks: list[Lock], top: int) -> None:
    if not locks:
        page.add(f"{words.NONE_SEEN}; forktail hotspots --off-cpu shows the other waits")
        return
    whole, shown = sum(it.wait_ns for it in locks), locks[:top]
    threads = len({(it.process, tid) for it in locks for at in it.waiters for tid in at.tids})
    facts = f"{duration(whole)} in {counted(threads, 'thread')}, for {counted(len(locks), 'lock')}"
    page.add(("Waiting for locks: ", "bold"), facts)
    for lock in shown:
        _add_lock(page, recording, lock, whole)
    page.space()
    if rest := locks[top:]:
        total = duration(sum(it.wait_ns for it in rest))
        page.add((f"and {total} for {counted(len(rest), 'more lock')}; raise --top", "dim"))
    if "heap" not in recording.recorded and not all(it.module for it in shown):
        page.add(("To see where a lock was allocated, record with --heap too", "dim"))


def add_leading_lock(page: Page, locks: list[Lock]) -> None:
    """One line, for the summary."""
    first, whole = locks[0], sum(it.wait_ns for it in locks)
    part = f", {percent(first.wait_ns, whole)} of it" if locks[1:] else ""
    holder = f", held by {name}" if (name := words.main_holder(first)) else ""
    page.add(("Locks: ", "bold"), f"{duration(whole)}{part} for {words.title(first)}{holder}")
