"""What a view's file has to say."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from forktail.analysis.views._rows import Weights
    from forktail.analysis.views._table import Table
    from forktail.model.gaps import Gap
    from forktail.recording import Recording, Selectors
    from forktail.recording.heap.leaks import LeakRows

Unit = Literal["ns", "bytes"]


class Choice(NamedTuple):
    """Which of a view's rows are wanted."""

    process: Selectors = None
    begin_ns: int | None = None
    end_ns: int | None = None
    leaks: LeakRows | None = None
    """They stand in for those that `forktail leaks` lists, which are all but the reachable."""
    thread: Selectors = None
    """Only for a view with a `timeline`."""


@dataclass(frozen=True, kw_only=True)
class Definition:
    name: str
    title: str
    order: int
    unit: Unit
    counts: str | None
    """What a row's `number` is, such as "samples" or "blocks"; None if it has none."""
    needs: str
    """The part that must have been recorded."""
    pprof_types: tuple[str | None, str]
    """Of the number and of the value. Go's own names make tools pick the right units."""
    bears_on: Callable[[Gap], bool]
    empty: str
    """Why it has no rows though nothing is missing. `{lasted}` is the recording's length."""
    rows: Callable[[Recording, Choice], Weights]
    table: Table | None = None
    """Without one, SQL has its rows as they are, in `view_NAME`."""
    has_periods: bool = False
    """Whether it can be of a part of the recording's time."""
    is_summed_from_peaks: bool = False
    """If so, the total of several processes is no size that they ever had together."""
    timeline: Literal["samples", "waits"] | None = None
    """What its rows' `times` are drawn as, on the page and in Perfetto. One view has each."""
    of_verdicts: bool = False
    """Whether it weighs `Choice.leaks`, and so needs a whole heap and heeds suppressions."""
    is_default: bool = False
    """The first of these that a recording has is exported when no view is named."""
    has_own_panels: bool = False
    """If not, the page and `live` show it by function."""

    @property
    def of_heap(self) -> bool:
        return self.needs == "heap"
