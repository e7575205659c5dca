"""One image's totals, and its memory over time."""

from __future__ import annotations

from forktail import bulk
from forktail.model.usage import MemorySample, Usage
from forktail.recording.heap.image import ImageHeap


def usage_of(id: str, heap: ImageHeap, epoch_ns: int, end_ns: int, as_of_ns: int | None) -> Usage:
    allocations, size, temporary, _, live, peak = map(bulk.total, heap.totals.counters)
    timeline = tuple(
        MemorySample(
            min(it.at + epoch_ns, end_ns), it.heap_bytes, it.mapped_bytes, it.rss_bytes or None
        )
        for it in heap.samples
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
    )
