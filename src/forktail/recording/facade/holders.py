"""What a recording's scans found to keep memory alive."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from forktail.errors import InputError
from forktail.model.gaps import Gap
from forktail.model.processes import process_index
from forktail.recording.facade.opened import Opened, Selectors, by_index

if TYPE_CHECKING:  # most commands do without, and start sooner
    from forktail.model.growth import Growth
    from forktail.model.holders import Holder, Root
    from forktail.recording.holders.rows import HolderRow, Holders


class HolderMethods(Opened):
    @property
    def _holders(self) -> Holders:
        from forktail.recording.holders.rows import Holders

        heaps, epoch = by_index(self._census.heaps), self._contents.epoch_ns
        self._found_holders = self._found_holders or Holders(
            heaps, self._names, self._origins, epoch
        )
        return self._found_holders

    def _moments(self, *times_ns: int | None) -> Iterator[int | None]:
        return (None if each is None else each - self._contents.epoch_ns for each in times_ns)

    def holders(
        self,
        process: Selectors = None,
        *,
        top: int | None = None,
        sites: int | None = 20,
        begin_ns: int | None = None,
        end_ns: int | None = None,
    ) -> list[Holder]:
        """What keeps memory alive at the scan nearest to `end_ns`, the largest first. With
        `begin_ns`, whose share grew most since the scan nearest to that."""
        rows = self.holder_rows(process, begin_ns=begin_ns, end_ns=end_ns)
        return [row.with_sites(sites) for row in rows[:top]]

    def holder_rows(
        self, process: Selectors = None, *, begin_ns: int | None = None, end_ns: int | None = None
    ) -> list[HolderRow]:
        chosen, (begin, end) = by_index(self._heaps(process)), self._moments(begin_ns, end_ns)
        if not self.tells_of_holders:
            raise InputError(f"{self.path} is of a release that found no holders; record again")
        return self._holders.rows(chosen, begin, end, self.stack_table)

    def holder_gaps(
        self, process: Selectors = None, *, begin_ns: int | None = None, end_ns: int | None = None
    ) -> list[Gap]:
        """Those that bear on `holders`. Some of them are not among `gaps`."""
        from forktail.recording.holders.gaps import holder_gaps

        begin, end = self._moments(begin_ns, end_ns)
        gaps = [gap for gap in self.gaps(process) if gap.may_hide_leaks or gap.what == "symbols"]
        for id, heap in self._heaps(process).items():
            gaps += holder_gaps(self.process(id), heap, begin, end)
        return gaps

    def _shown_root(self, root: Root) -> Root:
        return root

    def _with_holder(self, site: Growth) -> Growth:
        if site.mapping or not self._census.heaps[site.process].holdings:
            return site
        index = process_index(site.process)
        root = self._holders.holder_of(index, site.stack, self.stack_table, self._narrowing)
        return replace(site, holder=root and self._shown_root(root))
