"""What the views of the heap's sites share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from forktail.analysis.views._table import Coded, StackIds, Table, TableRows, processes

if TYPE_CHECKING:
    from forktail.model.gaps import Gap
    from forktail.recording import Recording


NOTHING_ALLOCATED = "the chosen processes allocated nothing"


def bears_on_sites(gap: Gap) -> bool:
    return gap.what not in ("cpu", "events", "leak-scan")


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
