"""Numbers a page's threads. One that is renamed has a number for each name, as in `hotspots`."""

from __future__ import annotations

from collections import Counter

from forktail import bulk
from forktail.analysis.views import Weights
from forktail.bulk import Numbering
from forktail.html.frames import text
from forktail.html.payload import Column, Data, column

NONE = -1
OTHERS = "[other threads]"


class Threads:
    def __init__(self, most: int) -> None:
        self._most = most
        self._numbers: Numbering[tuple[int, int, str]] = Numbering()
        """By process, tid and name."""
        self._busiest: dict[tuple[int, int], int] = {}
        self._has_merged = False

    def of_rows(self, rows: Weights) -> Column:
        """Beyond the limit, the lightest threads of each process become one."""
        groups = bulk.grouped(rows.process, rows.thread)
        process, thread = groups.firsts(rows.process), groups.firsts(rows.thread)
        ranked = [n for n in bulk.ranked(groups.sums(rows.value)) if rows.threads[thread[n]]]
        light = Counter(process[n] for n in ranked[self._most :])
        numbers = [NONE] * len(process)
        for place, n in enumerate(ranked):
            it = rows.threads[thread[n]]
            assert it
            if place >= self._most and light[process[n]] > 1:
                numbers[n], self._has_merged = self._numbers[process[n], 0, OTHERS], True
            else:
                numbers[n] = self._numbers[process[n], it.tid, it.name]
                self._busiest.setdefault((process[n], it.tid), numbers[n])
        return bulk.viewed(bulk.take(numbers, groups.of_row))

    def of_event(self, process: int, tid: int | None, name: object) -> int:
        """A tracer reads a thread's name only now and then, so samples know it better."""
        if tid is None:
            return NONE
        key = process, tid, name if isinstance(name, str) else ""
        if key not in self._numbers and (process, tid) in self._busiest:
            return self._busiest[process, tid]
        return self._numbers[key]

    def processes(self) -> Column:
        return column(process for process, _, _ in self._numbers)

    def notes(self) -> dict[str, str]:
        note = (
            f"To keep the page small, it has the samples of only the {self._most:,} busiest "
            f"threads apart. The rest of each process are {OTHERS}. Totals are unchanged."
        )
        return {"threads": note} if self._has_merged else {}

    def data(self) -> Data:
        return {
            "process": self.processes(),
            # A foreign trace's may be any 64 bits.
            "tid": [str(tid) if name != OTHERS else "" for _, tid, name in self._numbers],
            "name": [text(name) for _, _, name in self._numbers],
        }
