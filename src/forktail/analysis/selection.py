"""The samples that were chosen, with the CPU time that is in none."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from forktail.model.cpu import Hotspot, Remainder


@dataclass(frozen=True)
class Selection:
    """The time that a view divides up."""

    hotspots: Sequence[Hotspot]
    remainders: Sequence[Remainder] = ()
    off_cpu: bool = False

    @property
    def total_ns(self) -> int:
        return sum(h.cpu_ns for h in self.hotspots) + sum(r.cpu_ns for r in self.remainders)

    def by_process(self) -> Counter[str | None]:
        sums: Counter[str | None] = Counter()
        for hotspot in self.hotspots:
            sums[hotspot.process] += hotspot.cpu_ns
        for remainder in self.remainders:
            sums[remainder.process] += remainder.cpu_ns
        return sums

    def by_kind(self) -> Counter[str]:
        sums: Counter[str] = Counter()
        for remainder in self.remainders:
            sums[remainder.kind] += remainder.cpu_ns
        return sums
