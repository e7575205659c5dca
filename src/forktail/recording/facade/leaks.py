"""What a recording's scans found of leaks."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from dataclasses import replace
from typing import Self

from forktail.model.gaps import Gap
from forktail.model.heap import LEAK_KINDS, Leak, LeakKind, Scan
from forktail.recording.facade.opened import Opened, Selectors, by_index
from forktail.recording.heap.leaks import LeakRows


class LeakMethods(Opened):
    def narrow_leaks(self, leaks: LeakRows) -> LeakRows:
        """For after the suppressions, which like a leak's id are about its whole stack."""
        if not self._narrowing:
            return leaks
        rows, stacks = self._narrowing(leaks.stack)
        return replace(leaks.where(rows), stack=stacks)

    def leaks(
        self, process: Selectors = None, *, kinds: Iterable[LeakKind] = LEAK_KINDS
    ) -> list[Leak]:
        """Biggest first, but with what is still reachable last."""
        return self.leak_rows(process, kinds=kinds).objects()

    def leak_rows(
        self, process: Selectors = None, *, kinds: Iterable[LeakKind] = LEAK_KINDS
    ) -> LeakRows:
        return self.whole_leak_rows(process, kinds=kinds).shown()

    def whole_leak_rows(
        self, process: Selectors = None, *, kinds: Iterable[LeakKind] = LEAK_KINDS
    ) -> LeakRows:
        """With the interpreter's frames, as suppressions must see them."""
        return self._leaks.rows(kinds, list(by_index(self._heaps(process))))

    def leaks_between(self, begin_ns: int | None = None, end_ns: int | None = None) -> Self:
        """A recording for `leaks` and the gate, in which each process has what its last scan in
        the span found, less what its last scan before the span had found."""
        span, view = self._span(begin_ns, end_ns), copy.copy(self)
        alive = {each.id for each in self.tree(begin_ns=begin_ns, end_ns=end_ns)}
        heaps = {id: heap.between(*span) for id, heap in self._heaps(None).items() if id in alive}
        census = view._census = copy.copy(self._census)
        census.heaps = {id: heap for id, heap in heaps.items() if heap}
        census.gaps = [
            gap
            for gap in census.gaps
            if gap.process in alive and (gap.what != "leak-scan" or gap.process in census.heaps)
        ]
        reason = "it neither ended nor was scanned between --begin and --end"
        remedy = "widen them; without them, forktail leaks --json lists the scans"
        view._unscanned_in_span = [
            Gap(id, "leak-scan", "outside-span", None, reason, remedy)
            for id, heap in heaps.items()
            if not heap
        ]
        view._outside_span = {each.id for each in census.processes} - alive
        view._refer_to(self._origins, self.stack_table)
        return view

    def scans(self, process: Selectors = None) -> list[Scan]:
        """Those of processes that ran on, failed ones too, in time order."""
        found = [
            Scan(
                process=id,
                time_ns=scan.at + self._contents.epoch_ns,
                pause_ns=scan.pause_ns,
                scan_ns=scan.scan_ns,
                cause=scan.cause or None,
                stands=scan is heap.standing_scan,
            )
            for id, heap in self._heaps(process).items()
            for scan in heap.scans
        ]
        return sorted(found, key=lambda scan: scan.time_ns)

    def held(self, kind: LeakKind, process: Selectors = None) -> tuple[int, int]:
        """The bytes and blocks of one kind of leak. Much quicker than listing them."""
        found = [heap.held(kind) for heap in self._heaps(process).values()]
        return sum(sum(each.bytes) for each in found), sum(sum(each.blocks) for each in found)

    def held_by_process(self, kind: LeakKind) -> dict[str, int]:
        """In bytes."""
        return {id: sum(heap.held(kind).bytes) for id, heap in self._heaps(None).items()}
