"""What the views of the heap's sites share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from forktail import bulk
from forktail.analysis.views._table import Coded, StackIds, Table, TableRows, processes

if TYPE_CHECKING:
    from forktail.model.gaps import Gap
    from forktail.recording import Recording


NOTHING_ALLOCATED = "the chosen processes allocated nothing"


def bears_on_sites(gap: Gap) -> bool:
    return gap.what not in ("cpu", "events", "leak-scan", "errors")


def _table(recording: Recording) -> TableRows:
    s = recording.site_rows()
    sums = s.allocations, s.allocated_bytes, s.peak_bytes, s.live_bytes, s.live_blocks, s.temporary
    yield (
        processes(s.process),
        StackIds(s.stack),
        Coded(s.allocator, s.allocators.__getitem__),
        *sums,
    )


SITES = Table(
    "sites",
    "what one process allocated from one stack",
    "process stack_id:n allocator allocations:n allocated_bytes:n peak_bytes:n live_bytes:n "
    "live_blocks:n temporary:n",
    _table,
)


def _counts_table(recording: Recording) -> TableRows:
    timeline = recording.site_timeline()
    it = timeline.stretches
    s = timeline.sites.with_stacks().take(bulk.kept(it.site))
    times = (bulk.kept(each + timeline.epoch_ns) for each in (it.begin, it.end))
    yield (
        processes(s.process),
        StackIds(s.stack),
        Coded(s.allocator, s.allocators.__getitem__),
        *times,
        *map(bulk.kept, (*it.counts.values(), it.begin_count, it.end_count)),
    )


SITE_COUNTS = Table(
    "site_counts",
    "what a site allocated in one stretch of time",
    "process stack_id:n allocator begin_ns:n end_ns:n allocations:n allocated_bytes:n temporary:n "
    "begin_count:n end_count:n",
    _counts_table,
    has_new_stacks=False,
)
