"""The sites of several processes, as columns that refer to the stack table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from forktail import bulk
from forktail.bulk import Column, column
from forktail.model.processes import process_id
from forktail.model.usage import Site
from forktail.recording.heap.origins import Origins
from forktail.recording.heap.totals import COUNTERS, Counters, Totals
from forktail.recording.stacks.table import StackTable


@dataclass(eq=False, repr=False)
class SiteRows(Counters):
    """The columns are the fields of a `Site`."""

    process: Column
    stack: Column
    allocator: Column
    allocators: Sequence[str]
    stacks: StackTable

    def merged(self) -> SiteRows:
        """An agent may give one stack two sites."""
        groups = bulk.grouped(self.process, self.stack, self.allocator)
        sums = {name: groups.sums(getattr(self, name)) for name in COUNTERS}
        return replace(self.where(groups.first_rows), **sums)  # type: ignore[arg-type]

    def objects(self, *, with_stacks: bool = True) -> list[Site]:
        traced = self.stacks.traced(self.stack, with_frames=with_stacks)
        return [
            Site(
                process=process_id(self.process[row]),
                allocations=self.allocations[row],
                allocated_bytes=self.allocated_bytes[row],
                peak_bytes=self.peak_bytes[row],
                live_bytes=self.live_bytes[row],
                live_blocks=self.live_blocks[row],
                temporary=self.temporary[row],
                stack=stack,
                allocator=self.allocators[self.allocator[row]],
                complete=complete,
            )
            for row, (stack, complete) in enumerate(traced)
        ]


@dataclass(eq=False, repr=False)
class SiteTotals(Totals):
    """Without stacks, which cost far more than the rest. So rows are best chosen here."""

    process: Column
    origins: Origins
    stacks: StackTable

    def ranked(self, by: str, top: int | None = None) -> SiteTotals:
        keys = self.counters[COUNTERS.index(by)], self.allocated_bytes, self.process, self.site
        return self.take(bulk.ranked(*keys, top=top))

    def with_stacks(self) -> SiteRows:
        stack, allocator = self.origins.of(self.process, self.site)
        return SiteRows(
            **dict(zip(COUNTERS, self.counters, strict=True)),
            process=self.process,
            stack=stack,
            allocator=allocator,
            allocators=self.origins.allocators,
            stacks=self.stacks,
        )


class Sites(NamedTuple):
    origins: Origins
    stacks: StackTable

    def totals(self, by_process: Mapping[int, Totals]) -> SiteTotals:
        parts = by_process.values()
        columns = {
            name: bulk.joined(getattr(each, name) for each in parts) for name in (*COUNTERS, "site")
        }
        process = bulk.joined(bulk.repeated(index, len(it)) for index, it in by_process.items())
        return SiteTotals(**columns, process=process, origins=self.origins, stacks=self.stacks)

    def rows(self, rows: Sequence[tuple[int, ...]]) -> SiteRows:
        """A row is a process, a site, and its COUNTERS."""
        names = ("process", "site", *COUNTERS)
        columns = {name: column(row[n] for row in rows) for n, name in enumerate(names)}
        return SiteTotals(**columns, origins=self.origins, stacks=self.stacks).with_stacks()
