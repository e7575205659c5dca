"""The rows of a query as a table, as CSV and as JSON. Their text is the recorded program's."""

from __future__ import annotations

import json
import math
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import chain, islice
from typing import Any

from forktail.wording.text import printable

Row = Sequence[Any]

_MEASURED_ROWS = 1000
_NARROWEST = 12
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # and their full-width forms


def _plain(value: Any) -> Any:
    """As JSON can hold it."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | bytes):
        return list(map(_plain, value))
    return str(value)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def _text(value: Any) -> str:
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, bool | dict | list | tuple | bytes):
        return printable(json.dumps(_plain(value), ensure_ascii=False))
    return "" if value is None else str(value)


def _cell(value: Any) -> str:
    """A spreadsheet runs text that starts like a formula, even in quotes, unless ' comes first."""
    text = _text(value)
    if value is None or isinstance(value, int | float | Decimal):
        return text
    guard = "'" * text.lstrip().startswith(_FORMULA_STARTS)
    return '"' + guard + text.replace('"', '""') + '"'


def as_csv(columns: Sequence[str], rows: Iterable[Row]) -> Iterator[str]:
    names = (name if name.isidentifier() else _cell(name) for name in columns)
    yield ",".join(names) + "\n"
    yield from (",".join(map(_cell, row)) + "\n" for row in rows)


def as_json(columns: Sequence[str], rows: Iterable[Row]) -> Iterator[str]:
    """The last member of an object, and its end."""
    encode = json.JSONEncoder(separators=(",", ":")).encode
    yield ',\n "rows": ['
    for number, row in enumerate(rows):
        yield f"{',' * bool(number)}\n  {encode(dict(zip(columns, map(_plain, row), strict=True)))}"
    yield "\n ]\n}\n"


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide - sum(bool(unicodedata.combining(c)) for c in text)


def _fit(widths: list[int], is_number: list[bool], room: int) -> list[int]:
    """Narrows the widest columns of text, never those of numbers."""
    limit = max(widths)
    while limit > _NARROWEST:
        narrowed = [w if n else min(w, limit) for w, n in zip(widths, is_number, strict=True)]
        if sum(narrowed) + 2 * (len(widths) - 1) <= room:
            break
        limit = min(limit - 1, room)
    return [
        w if n else min(w, max(limit, _NARROWEST)) for w, n in zip(widths, is_number, strict=True)
    ]


def as_table(columns: Sequence[str], rows: Iterable[Row], room: int | None) -> Iterator[str]:
    """With `room`, text is cut to fit that many columns of a terminal."""
    rest = iter(rows)
    first = list(islice(rest, _MEASURED_ROWS))
    by_column = list(zip(columns, *first, strict=True))
    is_number = [any(map(_is_number, values)) for values in by_column]
    widths = [max(_width(_text(value)) for value in values) for values in by_column]
    widths = _fit(widths, is_number, room) if room else widths
    for row in chain([columns, ["-" * width for width in widths]], first, rest):
        cells = []
        for value, width, to_right in zip(row, widths, is_number, strict=True):
            text = _text(value)
            if room and not to_right and _width(text) > width:
                text = text[: max(width - 3, 0)]
                while text and _width(text) > width - 3:
                    text = text[:-1]
                text += "..."
            padding = " " * (width - _width(text))
            cells.append(padding + text if to_right else text + padding)
        yield "  ".join(cells).rstrip() + "\n"
