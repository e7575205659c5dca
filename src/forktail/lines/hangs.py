"""In words, what a thread waits for, and the deadlocks."""

from __future__ import annotations

from collections.abc import Sequence

from forktail.lines.page import Page
from forktail.model.cpu import ThreadStack, Wait
from forktail.recording import Recording
from forktail.wording.frames import from_blamed, one_line, source_line

_NAMED_OWNERS = 4
_SHOWN_MEMBERS = 12
_LOCKS = {"mutex": "the mutex", "rwlock": "the read-write lock", "lock": "the lock"}
_FATES = {
    "ended": "whose owner{} has ended",
    "at-fork": "which was locked when this process was forked, by the parent's thread{}",
    "ended-or-at-fork": "whose owner{} has ended, or was left behind by a fork",
    "unseen": "whose owner{} has ended, or is in another pid namespace",
}


class Waits:
    def __init__(self, recording: Recording, threads: Sequence[ThreadStack]) -> None:
        self._recording = recording
        self._threads = {each.tid: each for each in threads}
        self._processes = {each.pid: each for each in recording.tree()}

    def _thread(self, tid: int, waiter: ThreadStack) -> str:
        if tid == waiter.tid:
            return "itself"
        if not (thread := self._threads.get(tid)):
            return f"thread {tid}"
        pid = self._recording.process(thread.process).pid
        is_plain = thread.process == waiter.process or pid == tid
        return f"{thread.thread_name} ({tid}{'' if is_plain else f' of pid {pid}'})"

    def _process(self, pid: int, waiter: ThreadStack) -> str:
        if not (process := self._processes.get(pid)):
            return f"pid {pid} (outside this tree)"
        return "its own process" if process.id == waiter.process else f"{process.name} (pid {pid})"

    def _any_process(self, wait: Wait, waiter: ThreadStack, joint: str) -> str:
        names = [self._process(pid, waiter) for pid in wait.owners[:_NAMED_OWNERS]]
        names += [f"{len(wait.owners) - _NAMED_OWNERS} more"] * (len(wait.owners) > _NAMED_OWNERS)
        return f" {joint} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))

    def _lock(self, wait: Wait, waiter: ThreadStack) -> str:
        name = f"at {wait.name}" if wait.name.startswith("0x") else wait.name
        lock = "the GIL" if wait.kind == "gil" else f"{_LOCKS[wait.kind]} {name}"
        if wait.owner_state:
            return f"{lock}, {_FATES[wait.owner_state].format(f' {wait.owner}' * bool(wait.owner))}"
        if wait.owner:
            return f"{lock}, held by {self._thread(wait.owner, waiter)}"
        return f"{lock}, whose owner is unknown"

    def _object(self, wait: Wait, waiter: ThreadStack) -> str:
        either = self._any_process(wait, waiter, "or")
        match wait.kind:
            case "join":
                return f"for {self._thread(wait.owner, waiter) if wait.owner else wait.name} to end"
            case "child" | "vfork":
                act = "end" if wait.kind == "child" else "exec or end"
                return f"for its child {either} to {act}" if either else f"for a child to {act}"
            case "pipe-read":
                return f"to read {wait.name}, until {either or 'an unknown process'} writes to it"
            case "pipe-write":
                return f"to write to {wait.name}, until {either or 'an unknown process'} reads it"
            case "file-lock":
                holders = self._any_process(wait, waiter, "and") or "an unknown process"
                return f"for a lock on {wait.name}, held by {holders}"
            case "futex":
                return f"on {wait.name}, which has no known owner"
            case "refused":
                return f"for {wait.name} that the kernel refused: a cycle, or a dead owner"
            case _:
                return f"for {self._lock(wait, waiter)}"

    def sentence(self, waiter: ThreadStack) -> str:
        """Without its subject."""
        assert waiter.waits_for
        limit = " (with a timeout)" * waiter.waits_for.timed
        return f"waits {self._object(waiter.waits_for, waiter)}{limit}"

    def add_deadlock(
        self, page: Page, tids: Sequence[int], most: int = _SHOWN_MEMBERS, with_source: bool = True
    ) -> None:
        members = [self._threads[tid] for tid in tids]
        count = len({each.process for each in members})
        who = f"{len(members)} threads" if members[1:] else "1 thread"
        where = f"pid {self._recording.process(members[0].process).pid}"
        page.space()
        page.add(("Deadlock", "bad"), f": {who} of {f'{count} processes' if count > 1 else where}")
        for each in members[:most]:
            subject = f"{each.thread_name} ({each.tid})"
            page.add("  ", (subject, "bold"), f" {self.sentence(each)}", cut=False)
            if frames := from_blamed(each.stack):
                page.add("    in ", one_line(each.stack, page.width - 7), cut=False)
                if with_source and (line := source_line(self._recording, frames[0])):
                    page.add("        ", line)
        if len(members) > most:
            page.add("  ", (f"... {len(members) - most} more (--json has all)", "dim"))
