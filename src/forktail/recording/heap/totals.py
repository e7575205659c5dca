"""The counters of one image's sites, as columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from forktail import bulk
from forktail.bulk import Column, Rows, column
from forktail.recording.load.heap import Counts, TotalsBatch

COUNTERS = (
    "allocations",
    "allocated_bytes",
    "temporary",
    "live_blocks",
    "live_bytes",
    "peak_bytes",
)
COUNTS = COUNTERS[:3]
"""Those that never fall."""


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
        rows = bulk.last_rows(site)

        def latest(values: Column) -> Column:
            return values if len(rows) == len(site) else bulk.take(values, rows)

        return Totals(**{name: latest(whole(name)) for name in COUNTERS}, site=latest(site))

    def counted_on(self, batches: Sequence[Counts]) -> Totals:
        """With counts that came after the last totals, as in a recording that has no end."""
        if not batches:
            return self
        told = bulk.joined(each.site for each in batches)
        sites = bulk.distinct(told)
        new = bulk.take(sites, bulk.among(sites, self.site, invert=True))
        zeros = dict.fromkeys(COUNTERS, bulk.repeated(0, len(new)))
        totals = self.followed_by(Totals(**zeros, site=new))
        rows, latest, counts = bulk.find(totals.site, sites), bulk.find(told, sites), {}
        for name in COUNTS:
            counts[name] = values = bulk.wide(getattr(totals, name))
            later = bulk.take(bulk.joined(getattr(each, name) for each in batches), latest)
            # A large move may be later still.
            bulk.put(values, rows, column(map(max, later, bulk.take(values, rows))))
        return replace(totals, **counts)

    def with_true_peak(self) -> Totals:
        """The sites of a running process are read one after another, and so may add up to more
        than the peak that its agent had noted. Their live bytes are then the peak."""
        is_higher = bulk.total(self.live_bytes) > bulk.total(self.peak_bytes)
        return replace(self, peak_bytes=self.live_bytes) if is_higher else self


NO_TOTALS = Totals(**dict.fromkeys((*COUNTERS, "site"), column()))
