"""How a view is laid out in SQL and Parquet."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from forktail.bulk import Column
from forktail.model.processes import process_or_none

if TYPE_CHECKING:
    from forktail.recording import Recording


class Coded(NamedTuple):
    """Numbers that stand for other values."""

    codes: Column
    meaning: Callable[[int], object]


class StackIds(NamedTuple):
    stacks: Column


Cells: TypeAlias = "Column | Coded | StackIds | list[str] | str | None"
"""One column of some rows. A list has ids, which need no escapes. A single text, or None, is in
all the rows."""
TableRows = Iterator[Sequence[Cells]]


class Table(NamedTuple):
    """Several views may share one."""

    name: str
    row: str
    """What one row is."""
    columns: str
    """As `sql/schema.py` writes them."""
    rows: Callable[[Recording], TableRows]
    added: str | None = None
    """The column that the Parquet exports of earlier releases lack."""
    has_new_stacks: bool = True
    """If not, another table has them all."""


def processes(indexes: Column) -> Coded:
    return Coded(indexes, process_or_none)
