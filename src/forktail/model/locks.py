"""Locks that threads waited for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from forktail.model.cpu import Quality
from forktail.model.frames import Stack

LockKind = Literal["mutex", "rwlock", "rust-mutex", "rust-rwlock", "lock"]
"""The last is a bare word, such as malloc and stdio have."""


@dataclass(frozen=True, slots=True)
class LockStack:
    """The part of a lock's waiting that was done at one stack, or while one stack held the lock."""

    wait_ns: int
    tids: tuple[int, ...]
    quality: Quality | None
    stack: Stack
    """The holder that is not known has no tids, no quality and no frames."""


@dataclass(frozen=True, slots=True)
class Lock:
    process: str
    name: str
    """Its variable, or else its kind and address."""
    kind: LockKind
    address: int
    module: str | None
    """That has its variable."""
    allocated_stack: Stack | None
    block_offset: int | None
    """How far it is into the block that was allocated there."""
    wait_ns: int
    waiters: tuple[LockStack, ...]
    holders: tuple[LockStack, ...]
    """The longest come first, but the unknown holder is last. Each list adds up to `wait_ns`."""
