"""The sites of several processes, as columns that refer to the stack table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from forktail import bulk
from forktail.bulk import Column, column
from forktail.model.processes import process_id
from forktail.model.usage import Site
from forktail.recording.heap.origins import Origins
from forktail.recording.heap.totals import COUNTERS, Counters, Totals
from forktail.recording.stacks.table import StackTable

if TYPE_CHECKING:
    from forktail.recording.stacks.narrowing import Narrowing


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

    def ranked(self, by: str, top: int | None = None) -> SiteRows:
        keys = self.counters[COUNTERS.index(by)], self.allocated_bytes, self.process
        return self.take(bulk.ranked(*keys, top=top))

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
    narrowing: Narrowing | None
    """If it has a focus, all these sites go through that."""

    def ranked(self, by: str, top: int | None = None) -> SiteTotals:
        keys = self.counters[COUNTERS.index(by)], self.allocated_bytes, self.process, self.site
        return self.take(bulk.ranked(*keys, top=top))

    def largest(self, by: str, top: int | None) -> SiteRows:
        if self.narrowing or self.origins.folding.is_on:  # small sites may merge into the largest
            return self.with_stacks().merged().ranked(by, top)
        return self.ranked(by, top).with_stacks().merged()

    def with_stacks(self) -> SiteRows:
        stack, allocator = self.origins.of(self.process, self.site)
        if self.origins.folding.is_on:
            stack, allocator = self.origins.folding.origins(stack, allocator, self.allocated_bytes)
        stack = self.narrowing(stack).stacks if self.narrowing else stack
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
    narrowing: Narrowing | None

    def in_focus(self, process: Column, site: Column) -> Column:
        """The rows that it lets through."""
        if not self.narrowing or self.narrowing.filters.focus is None:
            return bulk.counting(len(site))
        return self.narrowing(self.origins.folding.shown(self.origins.of(process, site)[0])).rows

    def totals(self, by_process: Mapping[int, Totals]) -> SiteTotals:
        parts = by_process.values()
        columns: dict[str, Any] = {
            name: bulk.joined(getattr(each, name) for each in parts) for name in (*COUNTERS, "site")
        }
        process = bulk.joined(bulk.repeated(index, len(it)) for index, it in by_process.items())
        totals = SiteTotals(**columns, process=process, **self._asdict())
        return totals.where(self.in_focus(process, totals.site)) if self.narrowing else totals

    def rows(self, rows: Sequence[tuple[int, ...]]) -> SiteRows:
        """A row is a process, a site, and its COUNTERS."""
        names = ("process", "site", *COUNTERS)
        columns: dict[str, Any] = {
            name: column(row[n] for row in rows) for n, name in enumerate(names)
        }
        return SiteTotals(**columns, **self._asdict()).with_stacks()
