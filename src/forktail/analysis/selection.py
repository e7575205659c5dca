"""What was chosen: samples with the CPU time that is in none, and leaks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from forktail import bulk
from forktail.model.cpu import Quality, Remainder
from forktail.model.processes import process_id
from forktail.recording.cpu.samples import HotspotRows, quality

if TYPE_CHECKING:
    from forktail.analysis.gate import Checked
    from forktail.recording import Recording


def narrowed_check(recording: Recording, check: Checked) -> Checked:
    """With its leaks as the recording's focus and hidden functions leave them."""
    return check._replace(rows=recording.narrow_leaks(check.rows))


@dataclass(frozen=True)
class Selection:
    """The time that a view divides up."""

    hotspots: HotspotRows
    remainders: Sequence[Remainder] = ()
    off_cpu: bool = False

    @cached_property
    def total_ns(self) -> int:
        return bulk.total(self.hotspots.cpu_ns) + sum(each.cpu_ns for each in self.remainders)

    @property
    def samples(self) -> int:
        return bulk.total(self.hotspots.samples)

    @property
    def thread_count(self) -> int:
        tids = bulk.take([each.tid for each in self.hotspots.threads], self.hotspots.thread)
        return len(bulk.grouped(self.hotspots.process, tids).first_rows)

    def by_process(self) -> Counter[str | None]:
        sampled = bulk.sums_by(self.hotspots.process, self.hotspots.cpu_ns)
        sums: Counter[str | None] = Counter({process_id(n): ns for n, ns in sampled.items()})
        for remainder in self.remainders:
            sums[remainder.process] += remainder.cpu_ns
        return sums

    def by_quality(self) -> Counter[Quality]:
        sums: Counter[Quality] = Counter()
        for ending, ns in bulk.sums_by(self.hotspots.ending, self.hotspots.cpu_ns).items():
            sums[quality(self.hotspots.endings[ending])] += ns
        return sums

    def by_kind(self) -> Counter[str]:
        sums: Counter[str] = Counter()
        for remainder in self.remainders:
            sums[remainder.kind] += remainder.cpu_ns
        return sums
