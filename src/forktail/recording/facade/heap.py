"""A recording's sites, and their course over time."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from forktail import bulk
from forktail.model.processes import process_index
from forktail.recording.facade.holders import HolderMethods
from forktail.recording.facade.opened import Globs, Selectors, by_index
from forktail.recording.heap.image import ImageHeap

if TYPE_CHECKING:  # most commands do without, and start sooner
    from forktail.model.growth import Change, Growth, ProcessChange, ProcessGrowth, SharedGrowth
    from forktail.model.usage import Period, Site, Usage
    from forktail.recording.heap.growth import ChangeOrder, Course
    from forktail.recording.heap.sites import SiteRows, Sites, SiteTotals
    from forktail.recording.heap.timeline import Timeline

SiteOrder = Literal["peak_bytes", "allocations", "allocated_bytes", "live_bytes", "temporary"]


class HeapMethods(HolderMethods):
    @property
    def _sites(self) -> Sites:
        from forktail.recording.heap.sites import Sites

        return Sites(self._origins, self.stack_table, self._narrowing)

    def heap(
        self,
        process: Selectors = None,
        *,
        by: SiteOrder = "peak_bytes",
        top: int | None = None,
        begin_ns: int | None = None,
        end_ns: int | None = None,
        focus: str | None = None,
        hide: Globs = (),
    ) -> list[Site]:
        """Where memory was allocated, largest first. For how exact a period is, see `periods`."""
        chosen = self.narrowed(focus, hide)
        return chosen.site_rows(process, by=by, top=top, begin_ns=begin_ns, end_ns=end_ns).objects()

    def site_rows(
        self,
        process: Selectors = None,
        *,
        by: SiteOrder = "peak_bytes",
        top: int | None = None,
        begin_ns: int | None = None,
        end_ns: int | None = None,
    ) -> SiteRows:
        return self.site_totals(process, begin_ns=begin_ns, end_ns=end_ns).largest(by, top)

    def site_totals(
        self,
        process: Selectors = None,
        *,
        begin_ns: int | None = None,
        end_ns: int | None = None,
        of_mappings: bool = False,
    ) -> SiteTotals:
        """In no order, and without stacks until those are asked for."""
        if begin_ns is None and end_ns is None:
            return self._site_totals(self._heaps(process), of_mappings)
        timeline = self._timeline(self._alive(process, begin_ns, end_ns), of_mappings)
        return timeline.within(self._span(begin_ns, end_ns))[0]

    def _site_totals(self, heaps: dict[str, ImageHeap], of_mappings: bool) -> SiteTotals:
        chosen = by_index(heaps).items()
        return self._sites.totals(
            {n: it.mapping_totals if of_mappings else it.totals for n, it in chosen}
        )

    def _alive(
        self, process: Selectors, begin_ns: int | None, end_ns: int | None
    ) -> dict[str, ImageHeap]:
        heaps, alive = self._heaps(process), self.tree(begin_ns=begin_ns, end_ns=end_ns)
        return {each.id: heaps[each.id] for each in alive if each.id in heaps}

    def _timeline(self, heaps: dict[str, ImageHeap], of_mappings: bool = False) -> Timeline:
        from forktail.recording.heap.history import Life
        from forktail.recording.heap.steps import Lived
        from forktail.recording.heap.timeline import Timeline

        lived = {
            process_index(id): Lived(heap, Life.of(self.process(id), self._contents))
            for id, heap in heaps.items()
        }
        return Timeline(lived, self._site_totals(heaps, of_mappings), self._contents.epoch_ns)

    def site_timeline(self) -> Timeline:
        """All the sites, and how their figures moved over time."""
        return self._timeline(self._heaps(None))

    def periods(
        self,
        process: Selectors = None,
        *,
        begin_ns: int | None = None,
        end_ns: int | None = None,
        focus: str | None = None,
    ) -> list[Period]:
        """For each process that was alive then, what its sites add up to, and how exact that is."""
        timeline = self.narrowed(focus)._timeline(self._alive(process, begin_ns, end_ns))
        return timeline.within(self._span(begin_ns, end_ns))[1]

    def mappings(
        self,
        process: Selectors = None,
        *,
        top: int | None = None,
        begin_ns: int | None = None,
        end_ns: int | None = None,
        focus: str | None = None,
        hide: Globs = (),
    ) -> list[Site]:
        """The program's own anonymous mappings, by the bytes that were still mapped at the end."""
        chosen = self.narrowed(focus, hide)
        if not any(heap.has_mappings for heap in self._heaps(process).values()):
            return []
        totals = chosen.site_totals(process, begin_ns=begin_ns, end_ns=end_ns, of_mappings=True)
        return totals.largest("live_bytes", top).objects()

    def _course(self, process: Selectors, begin_ns: int | None, end_ns: int | None) -> Course:
        from forktail.recording.heap.growth import Course

        chosen = {self.process(id): it for id, it in self._alive(process, begin_ns, end_ns).items()}
        return Course(chosen, self._span(begin_ns, end_ns), self._contents, self._sites)

    def growth(
        self,
        process: Selectors = None,
        *,
        begin_ns: int | None = None,
        end_ns: int | None = None,
        top: int | None = None,
        focus: str | None = None,
        hide: Globs = (),
    ) -> list[Growth]:
        """The sites that keep rising, the likeliest leak first; then those that only moved.

        A process that was seen too briefly has none: see `trends`.
        """
        chosen = self.narrowed(focus, hide)
        sites = chosen._course(process, begin_ns, end_ns).growth(top)[0]
        return [chosen._with_holder(each) for each in sites]

    def shared_growth(
        self,
        process: Selectors = None,
        *,
        begin_ns: int | None = None,
        end_ns: int | None = None,
        top: int,
    ) -> list[SharedGrowth]:
        """As `growth`, but a stack that moves in several processes is there once."""
        found = self._course(process, begin_ns, end_ns).shared_growth(top)
        return [each._replace(site=self._with_holder(each.site)) for each in found]

    def growth_with_stacks(self, *, top: int) -> tuple[list[Growth], bulk.Column]:
        """Of the whole recording, and beside them their stacks of the table."""
        return self._course(None, None, None).growth(top)

    def trends(
        self, process: Selectors = None, *, begin_ns: int | None = None, end_ns: int | None = None
    ) -> list[ProcessGrowth]:
        """How each process's heap, mappings and RSS moved."""
        return self._course(process, begin_ns, end_ns).trends()

    def changes(
        self,
        process: Selectors = None,
        *,
        begin_ns: int | None = None,
        end_ns: int | None = None,
        by: ChangeOrder = "change",
        top: int | None = None,
        focus: str | None = None,
        hide: Globs = (),
    ) -> list[Change]:
        """Sites at two moments, those that changed most first, up or down."""
        return self.narrowed(focus, hide)._course(process, begin_ns, end_ns).changes(by, top)

    def comparisons(
        self, process: Selectors = None, *, begin_ns: int | None = None, end_ns: int | None = None
    ) -> list[ProcessChange]:
        """Whole processes at the same two moments."""
        return self._course(process, begin_ns, end_ns).comparisons()

    def usage(self, process: Selectors = None) -> list[Usage]:
        """Totals, and heap and RSS over time, for each process whose heap was recorded."""
        from forktail.recording.heap.usage import usage_of

        epoch = self._contents.epoch_ns
        return [
            usage_of(id, heap, epoch, self.process(id).end_ns or self.end_ns, self._as_of_ns(heap))
            for id, heap in self._heaps(process).items()
        ]

    def _as_of_ns(self, heap: ImageHeap) -> int | None:
        until = None if self.in_progress else self._images.known_until(heap)
        return None if until is None else until + self._contents.epoch_ns

    def as_of_ns(self) -> dict[str, int]:
        """By process, for those that ran when the recording was cut short: see `Usage`."""
        moments = {id: self._as_of_ns(heap) for id, heap in self._census.heaps.items()}
        return {id: moment for id, moment in moments.items() if moment is not None}
