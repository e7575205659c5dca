"""A view of one recording, and its rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from forktail import bulk
from forktail.analysis.views._definition import Definition, Unit
from forktail.bulk import Column, Rows

if TYPE_CHECKING:
    from forktail.model.gaps import Gap
    from forktail.model.usage import Period
    from forktail.recording.cpu.samples import SampleTimes, Thread
    from forktail.recording.stacks.table import StackTable


class Stacked(Protocol):
    """The rows of sites, leaks or hotspots."""

    @property
    def process(self) -> Column: ...
    @property
    def stack(self) -> Column: ...
    @property
    def stacks(self) -> StackTable: ...


@dataclass(eq=False, repr=False)
class Weights(Rows):
    process: Column
    """NOBODY for CPU time of processes that were too short to be seen."""
    stack: Column
    value: Column
    """In the view's unit."""
    number: Column
    """Of what the view counts."""
    thread: Column
    kind: Column
    stacks: StackTable
    threads: Sequence[Thread | None] = (None,)
    kinds: Sequence[str | None] = (None,)
    """Of a leak, or of CPU time that is in no sample."""
    times: Callable[[], SampleTimes] | None = None
    """Gives the samples that the rows add up, if they do."""


def weighed(rows: Stacked, value: Column, number: Column | None = None) -> Weights:
    zeros = bulk.repeated(0, len(value))
    counts = zeros if number is None else number
    return Weights(rows.process, rows.stack, value, counts, zeros, zeros, rows.stacks)


@dataclass(frozen=True)
class View:
    definition: Definition
    rows: Weights
    gaps: list[Gap]
    """Those that bear on this view."""
    estimated: bool
    """Whether the figures come from a sampled heap."""
    periods: Sequence[Period] | None = None
    """If it is of the heap in a part of the recording's time, how exact that is."""

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def summed_peaks(self) -> int:
        """How many processes' peaks its total adds up; 0 if it is no such sum."""
        count = len(bulk.distinct(self.rows.process)) if self.definition.is_summed_from_peaks else 0
        return count if count > 1 else 0

    @property
    def title(self) -> str:
        """Of its total."""
        return "Sum of peak heaps" if self.summed_peaks else self.definition.title

    @property
    def unit(self) -> Unit:
        return self.definition.unit

    @property
    def total(self) -> int:
        return bulk.total(self.rows.value)

    @cached_property
    def shown(self) -> Column:
        """The rows' stacks down to main, and never empty. One that is cut ends in `[truncated]`."""
        return self.rows.stacks.shown(self.rows.stack)
