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
    private_bytes: int | None = None
    shared_bytes: int | None = None
    file_bytes: int | None = None
    """The parts of the RSS: its own pages, shared memory, and files. None if they are not known."""


@dataclass(frozen=True, slots=True)
class SharedMapping:
    """Shared memory that a process had mapped, whoever made it."""

    name: str
    """As the kernel has it, such as "/dev/shm/cache". Empty for the rest of a long list."""
    bytes: int
    """The most that it had mapped, touched or not."""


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
    shared_mappings: tuple[SharedMapping, ...] = ()
    """The largest first. They are listed only if it had touched 1 MiB of shared memory."""


@dataclass(frozen=True, slots=True)
class Period:
    """One process's heap between two moments: the sums of its sites, and how exact they are."""

    process: str
    begin_ns: int
    end_ns: int
    """The part of the period in which it was alive."""
    allocations: int
    allocated_bytes: int
    temporary: int
    allocations_bounds: tuple[int, int]
    allocated_bytes_bounds: tuple[int, int]
    """The least and the most that they can be, since an edge may fall between two readings."""
    peak_bytes: int
    has_own_peak: bool
    """If not, `peak_bytes` is that of the period's highest reading, and not exact."""
    live_bytes: int
    read_ns: int
    """The time of the reading that `live_bytes` is from, which is the nearest to `end_ns`."""
    slack_bytes: int
    """By how much a site's live bytes may be off in those readings."""
