"""How much a process allocated, and where."""

from __future__ import annotations

from dataclasses import dataclass

from forktail.model.frames import Stack


@dataclass(frozen=True, slots=True)
class Site:
    """What one process allocated, or mapped, from one stack."""

    process: str
    allocations: int
    allocated_bytes: int
    peak_bytes: int
    """Its live bytes at the moment of its process's peak."""
    live_bytes: int
    live_blocks: int
    temporary: int
    """Blocks that their thread freed before it allocated again."""
    stack: Stack
    allocator: str
    complete: bool


@dataclass(frozen=True, slots=True)
class MemorySample:
    time_ns: int
    heap_bytes: int
    mapped_bytes: int
    rss_bytes: int | None
    """None if the process was gone before it could be measured."""


@dataclass(frozen=True, slots=True)
class Usage:
    """One process's totals. Mappings are the program's own, and apart from the heap."""

    process: str
    allocations: int
    allocated_bytes: int
    peak_bytes: int
    live_bytes: int
    temporary: int
    truncated: int
    """Allocations whose stack does not reach its thread's root."""
    mapped_bytes: int
    peak_rss_bytes: int | None
    timeline: tuple[MemorySample, ...]
    as_of_ns: int | None = None
    """If the recording was cut short while it ran, the moment up to which its sizes hold."""
