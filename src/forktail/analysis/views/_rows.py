"""A view of one recording, and its rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from forktail.analysis.hotspots import TRUNCATED
from forktail.analysis.views._definition import Definition, Unit
from forktail.model.frames import Stack, down_to_entry

if TYPE_CHECKING:
    from forktail.model.gaps import Gap
    from forktail.recording.cpu.sample_times import Times


class Row(NamedTuple):
    process: str | None
    """None for CPU time of processes that were too short to be seen."""
    stack: Stack
    """Innermost first, down to main, and never empty. One that is cut ends in `[truncated]`."""
    value: int
    """In the view's unit. It is 0 only for blocks of no bytes."""
    number: int
    """Of what the view counts."""
    tid: int | None = None
    thread_name: str | None = None
    kind: str | None = None
    """Of a leak, or of CPU time that is in no sample."""
    times: Times | None = None
    """Of its samples, in a view that was asked for as `timed`."""


@dataclass(frozen=True, slots=True)
class View:
    definition: Definition
    rows: list[Row]
    gaps: list[Gap]
    """Those that bear on this view."""
    estimated: bool
    """Whether the figures come from a sampled heap."""

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def unit(self) -> Unit:
        return self.definition.unit

    @property
    def total(self) -> int:
        return sum(row.value for row in self.rows)


class Trimmer:
    """Rows with the same stack go on sharing one tuple, so that users may cache by identity."""

    def __init__(self) -> None:
        self._done: dict[tuple[int, bool], Stack] = {}

    def __call__(self, stack: Stack, complete: bool) -> Stack:
        key = id(stack), complete
        if (trimmed := self._done.get(key)) is None:
            trimmed = down_to_entry(stack) if complete and stack else (*stack, TRUNCATED)
            self._done[key] = trimmed
        return trimmed
