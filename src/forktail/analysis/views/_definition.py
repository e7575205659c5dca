"""What a view's file has to say."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from forktail.model.frames import Stack

if TYPE_CHECKING:
    from forktail.analysis.views._rows import Row
    from forktail.model.gaps import Gap
    from forktail.model.heap import Leak
    from forktail.recording import Recording
    from forktail.recording.recording import Selectors

Unit = Literal["ns", "bytes"]
StackId = Callable[[Stack, bool], int]
"""Gives the `stack_id` of a stack, and of whether it is complete."""
TableRows = Iterator[tuple[Any, ...]]


class Choice(NamedTuple):
    """Which of a view's rows are wanted."""

    process: Selectors = None
    begin_ns: int | None = None
    end_ns: int | None = None
    timed: bool = False
    """Whether rows are to have their `times`, if there are any."""
    leaks: Sequence[Leak] | None = None
    """They stand in for those that `forktail leaks` lists, which are all but the reachable."""


class Table(NamedTuple):
    """A table of SQL and Parquet, which several views may share."""

    name: str
    row: str
    """What one row is."""
    columns: str
    """As `sql/schema.py` writes them."""
    rows: Callable[[Recording, StackId], TableRows]
    lists: tuple[str, ...] = ()
    """Columns for which `rows` gives lists, with an item for each row of the table."""
    added: str | None = None
    """The column that the Parquet exports of earlier releases lack."""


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
    rows: Callable[[Recording, Choice], Iterable[Row]]
    table: Table | None = None
    """Without one, SQL has its rows as they are, in `view_NAME`."""
    has_periods: bool = False
    """Whether it can be of a part of the recording's time."""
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
