from array import array
from typing import Any

def joined(parts: list[array[int]], /) -> array[int]:
    """End to end, and as narrow as the values allow."""

def narrow_in_place(fields: dict[str, Any], /) -> None:
    """Replaces each array that can be narrower and has no negative value."""

def take(values: array[int], rows: array[int], /) -> array[int]:
    """A negative row counts from the end."""

def total(values: array[int], /) -> int:
    """It wraps at 64 bits."""

def among(values: array[int], wanted: array[int], /) -> array[int]:
    """The rows that have one of `wanted`, which is sorted."""

def highest(columns: list[array[int]], top: int, /) -> array[int]:
    """The first `top` rows of `bulk.ranked`."""

def last_rows(keys: array[int], /) -> array[int] | None:
    """As `bulk.last_rows`, or None if the keys are too far apart to index a table."""

def unpacked(
    packed: array[int] | bytes, zeros: tuple[array[int], ...], /
) -> list[array[int]] | None:
    """None if it is malformed. `zeros` are arrays of one item, of 1, 2, 4 and 8 bytes."""
