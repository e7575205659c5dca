"""What the threads of a snapshot wait for, and which of them never can go on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import cast

from forktail.model.cpu import OwnerState, ThreadStack, Wait, WaitKind
from forktail.model.frames import is_runtime
from forktail.model.variables import Variable
from forktail.recording.cpu.deadlocks import deadlocks, reached
from forktail.recording.cpu.lock_kinds import judge
from forktail.recording.load.cpu import ThreadWait

_FOR_PROCESSES = {"child", "vfork", "file-lock", "pipe-read", "pipe-write"}
_CONDITION_BYTES = 48
_LEAST_MUTEX_BYTES = 24
_RUST_LOCKS = {"lock_contended": "mutex", "read_contended": "rwlock", "write_contended": "rwlock"}
_RUST_FRAMES = 6


def _is_not_pthreads(thread: ThreadStack, variable: Variable | None) -> bool:
    """Whether the words after some other lock can only by chance look like a mutex's."""
    into = variable.offset - variable.whole.offset if variable else 0
    if variable and variable.size and variable.size - into < _LEAST_MUTEX_BYTES:
        return True
    frames = [frame for frame in thread.stack if not (frame.module or "").startswith("[vdso")]
    in_libc = [is_runtime(frame.module) for frame in frames]  # a static program has no such frame
    return bool(frames) and (frames[0].function == "syscall" or (any(in_libc) and not in_libc[0]))


def _kind(found: ThreadWait, thread: ThreadStack) -> str:
    """Rust's locks and condition variables look alike in memory."""
    if found.kind == "lock" and judge("lock", thread.stack) == "idle":
        return "futex"
    if found.kind not in ("futex", "maybe-lock"):
        return found.kind
    names = (frame.function or "" for frame in thread.stack[:_RUST_FRAMES])
    calls = (name.rpartition("::")[2] for name in names if "std::sys::" in name)
    return next((_RUST_LOCKS[call] for call in calls if call in _RUST_LOCKS), "futex")


def _name(found: ThreadWait, kind: str, variable: Variable | None) -> str | None:
    if kind == "join":
        return f"thread {found.owners[0]}" if found.owners else "a thread"
    if kind in ("child", "vfork"):
        return f"pid {found.owners[0]}" if len(found.owners) == 1 else "any child"
    if kind == "refused":
        return "a priority-inheriting mutex"
    if kind != "futex":
        return found.file or (variable.label if variable else f"{found.address:#x}")
    if not variable or not variable.name:  # idle threads would differ only in such addresses
        return None
    return variable.name if (variable.size or 0) <= _CONDITION_BYTES else variable.label


class Hangs:
    def __init__(
        self,
        threads: Sequence[ThreadStack],
        waits: Sequence[ThreadWait],
        variable: Callable[[int], Variable | None],
        pid_of: Callable[[str], int],
    ) -> None:
        self._found = {each.tid: each for each in waits}
        self._variable = variable
        self._pid_of = pid_of
        self._tids: dict[int, list[int]] = defaultdict(list)
        self._gil_holders: dict[str, list[int]] = defaultdict(list)
        for thread in threads:
            if thread.state != "zombie":
                self._tids[pid_of(thread.process)].append(thread.tid)
            if thread.gil == "holds":
                self._gil_holders[thread.process].append(thread.tid)
        self.threads = [replace(each, waits_for=self._wait(each)) for each in threads]

    def _wait(self, thread: ThreadStack) -> Wait | None:
        if thread.gil == "waits":  # each interpreter of a process may have its own
            holders = [tid for tid in self._gil_holders[thread.process] if tid != thread.tid]
            owner = holders[0] if len(holders) == 1 else None
            return Wait("gil", "GIL", owner, (owner,) if owner else ())
        found = self._found.get(thread.tid)
        if not found or found.kind == "gil":
            return None
        kind, variable = _kind(found, thread), self._variable(found.variable)
        if not (name := _name(found, kind, variable)):
            return None
        if found.kind in ("mutex", "rwlock") and _is_not_pthreads(thread, variable):
            return Wait("lock", name, None, (), timed=found.is_timed)
        owner = found.owners[0] if len(found.owners) == 1 else None
        state = cast(OwnerState, found.fate) or None
        return Wait(cast(WaitKind, kind), name, owner, found.owners, state, found.is_timed)

    def _wakers(self, thread: ThreadStack) -> Sequence[int] | None:
        """One of these must act for it to go on. None if there is no telling."""
        wait, found = thread.waits_for, self._found.get(thread.tid)
        if not wait or not found or not found.is_proven or wait.timed or wait.kind != found.kind:
            return None
        if wait.kind == "refused" or wait.owner_state == "ended":
            return []
        if wait.owner_state == "unseen":
            return None
        if wait.owner_state:  # if it was the thread that forked, its copy may yet let go
            return [self._pid_of(thread.process)]
        if wait.kind in _FOR_PROCESSES:
            return [tid for pid in wait.owners for tid in self._tids.get(pid, [pid])] or None
        return wait.owners or None

    def deadlocks(self) -> list[list[int]]:
        graph = {t.tid: tids for t in self.threads if (tids := self._wakers(t)) is not None}
        waits = {each.tid: each.waits_for for each in self.threads if each.waits_for}
        at_mutexes_of = defaultdict(list)
        for tid in graph:
            if waits[tid].kind == "mutex" and not waits[tid].owner_state:
                at_mutexes_of[graph[tid][0]].append(tid)
        found: dict[object, list[int]] = {}
        for members in deadlocks(graph):
            first = waits[members[0]]
            if first.kind == "refused":  # the kernel saw a cycle, whose last step it does not show
                members = reached(at_mutexes_of, members)
            is_abandoned = first.owner_state == "ended" and first.owner
            found.setdefault(first if is_abandoned else members[0], []).extend(members)
        return list(found.values())
