"""The counters of one image's sites, as columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from forktail import bulk
from forktail.bulk import Column, Rows, column
from forktail.recording.load.heap import TotalsBatch

COUNTERS = (
    "allocations",
    "allocated_bytes",
    "temporary",
    "live_blocks",
    "live_bytes",
    "peak_bytes",
)


@dataclass(eq=False, repr=False)
class Counters(Rows):
    allocations: Column
    allocated_bytes: Column
    temporary: Column
    live_blocks: Column
    live_bytes: Column
    peak_bytes: Column

    @property
    def counters(self) -> list[Column]:
        """In the order of COUNTERS."""
        return [getattr(self, name) for name in COUNTERS]


@dataclass(eq=False, repr=False)
class Totals(Counters):
    site: Column

    def updated(self, batches: Sequence[TotalsBatch]) -> Totals:
        """They are running totals, so the last word on a site stands."""

        def whole(name: str) -> Column:
            return bulk.joined(getattr(each, name) for each in (self, *batches))

        site = whole("site")
        sites = bulk.distinct(site)
        if len(sites) == len(site):
            return Totals(**{name: whole(name) for name in COUNTERS}, site=site)
        rows = bulk.find(site, sites)
        return Totals(**{name: bulk.take(whole(name), rows) for name in COUNTERS}, site=sites)


NO_TOTALS = Totals(**dict.fromkeys((*COUNTERS, "site"), column()))
