"""What is said of a lock, in the report, the summary and the page alike."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from forktail.analysis.blame import blamed, is_own_source
from forktail.analysis.names import function_key
from forktail.model.frames import Frame, Stack
from forktail.model.locks import Lock, LockStack
from forktail.wording.frames import brief_name, call_chain, from_blamed

UNKNOWN = "[unknown]"
NONE_SEEN = "No thread was seen waiting for a lock"
_PATH_FRAMES = 3
_KINDS = {"rust-mutex": "Rust Mutex", "rust-rwlock": "Rust RwLock"}
_WHY_UNKNOWN = {
    "mutex": "it was changing hands, or its holder could not be seen",
    "rwlock": "readers, whom it does not name, or it was changing hands",
}


class Caller(NamedTuple):
    """The stacks that are alike from the program's own code outwards."""

    wait_ns: int
    stack: Stack
    """The one that has the most of that time."""
    threads: int
    inside: str | None
    """The library's function that they were mostly in."""


def kind(lock: Lock) -> str:
    return _KINDS.get(lock.kind, lock.kind)


def title(lock: Lock) -> str:
    if lock.allocated_stack:
        return f"{kind(lock)} allocated by {call_chain(from_blamed(lock.allocated_stack)[:1])}"
    return lock.name if lock.module else f"{kind(lock)} at {lock.address:#x}"


def remark(lock: Lock) -> str | None:
    """What its title leaves out."""
    if lock.allocated_stack:
        return f"at {lock.address:#x}, offset {lock.block_offset}"
    return kind(lock) if lock.module else None


def unknown_ns(lock: Lock) -> int:
    return sum(it.wait_ns for it in lock.holders if not it.tids)


def why_unknown(lock: Lock) -> str:
    return _WHY_UNKNOWN.get(lock.kind, "this kind of lock does not name its holder")


def own_frames(stack: Stack) -> Stack:
    """From the blamed frame outwards, without those by which C++ and Rust start a thread."""
    frames = from_blamed(stack)
    own = [index for index, frame in enumerate(frames) if is_own_source(frame)]
    return frames[: own[-1] + 1] if own else frames


def _caller(group: list[LockStack]) -> Caller:
    total, callees = sum(it.wait_ns for it in group), Counter[str | None]()
    for it in group:
        below = it.stack[: blamed(it.stack)]
        callees[next((brief_name(at) for at in below[::-1] if at.function), None)] += it.wait_ns
    callee, ns = callees.most_common(1)[0]
    threads = len({tid for it in group for tid in it.tids})
    return Caller(total, group[0].stack, threads, callee if 2 * ns > total else None)


def callers(stacks: Iterable[LockStack], *, by_line: bool) -> list[Caller]:
    """The longest first. A waiter is at one line, whereas a holder moves through its function."""
    groups: dict[Hashable, list[LockStack]] = {}
    for it in stacks:
        if it.tids:
            frames = own_frames(it.stack)
            line = frames[0].line if frames and by_line else None
            groups.setdefault((line, *map(function_key, frames)), []).append(it)
    return sorted(map(_caller, groups.values()), key=lambda it: -it.wait_ns)


def main_path(callers: list[Caller]) -> str | None:
    """The innermost calls that have most of the time. A critical section's time is spread over
    all that it calls, so no single stack need have much."""
    paths = [(own_frames(it.stack)[::-1], it.wait_ns) for it in callers]
    found: list[Frame] = []
    whole = sum(ns for _, ns in paths)
    while paths := [(frames, ns) for frames, ns in paths if frames[len(found) :]]:
        times = Counter[Hashable]()
        for frames, ns in paths:
            times[function_key(frames[len(found)])] += ns
        key, most = times.most_common(1)[0]
        if found and 2 * most <= whole:
            break
        whole = whole if found else most  # threads may start in different functions
        paths = [path for path in paths if function_key(path[0][len(found)]) == key]
        found.append(paths[0][0][len(found)])
    return " < ".join(map(brief_name, found[::-1][:_PATH_FRAMES])) or None


def main_holder(lock: Lock) -> str | None:
    return main_path(callers(lock.holders, by_line=False))
