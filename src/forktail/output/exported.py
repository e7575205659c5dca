"""What is said of an export afterwards."""

from __future__ import annotations

from dataclasses import dataclass

from forktail.model.gaps import Gap


@dataclass(frozen=True, slots=True)
class Exported:
    summary: str
    totals: dict[str, int]
    """By view, in nanoseconds or bytes; for Parquet, the rows by table."""
    notes: list[str]
    """What a reader must know: that it is empty and why, estimates, and gaps."""
    gaps: list[Gap]
    masked: int = 0
    """How many different secrets were masked."""
