"""The result of a query."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from forktail.model.gaps import Gap


@dataclass
class Answer:
    """Iterating gives each row as a dict. JSON is decoded."""

    columns: list[str]
    rows: Any
    """Tuples: a list from `forktail.query`."""
    gaps: list[Gap] = field(default_factory=list)
    """Those that bear on the tables that were named."""
    notes: list[str] = field(default_factory=list)
    about: dict[str, Any] = field(default_factory=dict, repr=False)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (dict(zip(self.columns, row, strict=True)) for row in self.rows)
