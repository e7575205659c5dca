"""One image's totals, and its memory over time."""

from __future__ import annotations

from forktail import bulk
from forktail.model.usage import MemorySample, SharedMapping, Usage
from forktail.recording.heap.image import ImageHeap
from forktail.recording.load.heap import Memory


def private_bytes(it: Memory) -> int:
    return max(it.rss_bytes - it.shared_bytes - it.file_bytes, 0)


def is_split(it: Memory) -> bool:
    return bool(it.shared_bytes or it.file_bytes)


def sample_of(it: Memory, time_ns: int, heap_bytes: int) -> MemorySample:
    parts = (private_bytes(it), it.shared_bytes, it.file_bytes) if is_split(it) else ()
    return MemorySample(time_ns, heap_bytes, it.mapped_bytes, it.rss_bytes or None, *parts)


def settled_samples(heap: ImageHeap) -> list[Memory]:
    """A process that runs on allocates between its last totals and its last sample, and a sample
    may catch its threads between a free and an allocation. The totals have the last word."""
    if not (heap.end and heap.samples and heap.samples[-1].at == heap.end.at and heap.totals):
        return heap.samples
    live, peak = bulk.total(heap.totals.live_bytes), bulk.total(heap.totals.peak_bytes)
    *earlier, last = heap.samples
    earlier = [it if it.heap_bytes <= peak else it._replace(heap_bytes=peak) for it in earlier]
    return [*earlier, last._replace(heap_bytes=live)]


def _shared_mappings(heap: ImageHeap) -> tuple[SharedMapping, ...]:
    most: dict[str, int] = {}
    for each in heap.shared:
        for path, size in zip(each.name, each.bytes, strict=True):
            name = path.removesuffix(" (deleted)")
            most[name] = max(most.get(name, 0), size)
    return tuple(SharedMapping(*each) for each in sorted(most.items(), key=lambda it: -it[1]))


def usage_of(id: str, heap: ImageHeap, epoch_ns: int, end_ns: int, as_of_ns: int | None) -> Usage:
    allocations, size, temporary, _, live, peak = map(bulk.total, heap.totals.counters)
    timeline = tuple(
        sample_of(it, min(it.at + epoch_ns, end_ns), it.heap_bytes) for it in settled_samples(heap)
    )
    kernels_peak = heap.end.peak_rss if heap.end else 0
    return Usage(
        process=id,
        allocations=allocations,
        allocated_bytes=size,
        peak_bytes=peak,
        live_bytes=live,
        temporary=temporary,
        truncated=heap.truncated_allocations(),
        mapped_bytes=timeline[-1].mapped_bytes if timeline else 0,
        peak_rss_bytes=max([kernels_peak, *(each.rss_bytes for each in heap.samples)]) or None,
        timeline=timeline,
        as_of_ns=as_of_ns,
        shared_mappings=_shared_mappings(heap),
    )
