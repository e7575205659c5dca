"""What keeps memory alive."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from forktail.model.frames import Stack

RootKind = Literal["global", "tls", "stack", "mapping", "inherited", "shared"]


@dataclass(frozen=True, slots=True)
class Root:
    """A place outside the heap that points into it."""

    kind: RootKind
    name: str
    """Of a variable, or of a frame's function. Without symbols, a module and an offset. If it is
    shared, the name of the nearest root."""
    module: str | None = None
    offset: int | None = None
    """Of a variable, as nm prints it. It tells static variables of one name apart."""


@dataclass(frozen=True, slots=True)
class HeldSite:
    bytes: int
    blocks: int
    begin_bytes: int | None
    """At the earlier of two scans that are compared."""
    stack: Stack
    complete: bool
    path: tuple[Stack, ...]
    """The sites between the root and this one on the shortest way, from the root down."""


@dataclass(frozen=True, slots=True)
class Holder:
    """The blocks that only this root leads to, or those that it is the nearest of several to."""

    process: str
    root: Root
    shared_by: tuple[Root, ...]
    """Roots that lead to shared blocks, the nearest first. There may be more."""
    bytes: int
    blocks: int
    time_ns: int
    """Of the scan."""
    begin_bytes: int | None
    begin_ns: int | None
    """Both are of the earlier of two scans that are compared."""
    sites: tuple[HeldSite, ...]
    """The largest, or those that grew most."""
    site_count: int
