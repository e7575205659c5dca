"""Tells a lock from an idle wait by the waiter's stack, where the futex's own words cannot."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from forktail.model.frames import Stack, is_runtime
from forktail.model.locks import LockKind

_RUST_FRAMES, _BARE_FRAMES = 8, 4
_RUST = re.compile(r"\b(?:Mutex|RwLock)>?::(lock|read|write)_contended\b")
_IDLE = re.compile(r"(?i)cond|park|platform_wait|atomic_wait|latch|barrier|semaphore|once")
_LIBC_IDLE = re.compile(r"pthread_(barrier|cond)_")
_LOCKING = re.compile(r"(?<![bc])lock|Lock|[mM]utex")


class Verdict(NamedTuple):
    kind: LockKind
    shift: int = 0
    """From the address that the collector gave to the lock's start."""


_RUST_VERDICTS = {
    "lock": Verdict("rust-mutex"),
    "read": Verdict("rust-rwlock"),
    "write": Verdict("rust-rwlock", -4),  # writers sleep on a counter after the state
}


def _is_libc_idling(stack: Stack) -> bool:
    """A barrier sleeps on a count, as did a condition variable before glibc 2.25. That may be 2,
    just as in a contended lock."""
    names = (it.function or "" for it in stack[:_BARE_FRAMES] if is_runtime(it.module))
    return bool(_LIBC_IDLE.search(next((it for it in names if "futex_" not in it), "")))


def judge(kind: str, stack: Stack) -> Verdict | Literal["idle", "nameless", "unclear"]:
    """`kind` is the collector's, and the stack starts at the function that made the system call."""
    if kind in ("mutex", "rwlock"):
        return Verdict("mutex" if kind == "mutex" else "rwlock")
    is_bare = kind == "lock"
    # libc's own code sleeps in this way for few reasons. Its `syscall` does so for anybody.
    if is_bare and stack and is_runtime(stack[0].module) and stack[0].function != "syscall":
        return "idle" if _is_libc_idling(stack) else Verdict("lock")
    for frame in stack[: _BARE_FRAMES if is_bare else _RUST_FRAMES]:
        if not frame.function:
            return "nameless"
        if not is_bare and (found := _RUST.search(frame.function)):
            return _RUST_VERDICTS[found[1]]
        if _IDLE.search(frame.function):
            return "idle"
        if is_bare and _LOCKING.search(frame.function):
            return Verdict("lock")
    return "unclear"
