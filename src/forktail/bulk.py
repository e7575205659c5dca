"""Work on whole columns of integers.

A column is an `array`. Loading numpy takes longer than all the work on a small recording, so each
function here turns to it only for long columns. Both ways give the same result. What it takes to
find the few largest of many rows is in `_bulk`, so that such a report needs no numpy at all.

Long results are as narrow as their values allow. So only a column from `column`, `filled` or `wide`
may be changed or added to, and `joined` puts any others together.
"""

from __future__ import annotations

import heapq
from array import array
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from itertools import accumulate, compress, count, pairwise
from operator import ne
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias, TypeVar

from forktail import _bulk

if TYPE_CHECKING:
    from numpy import int64
    from numpy.typing import NDArray

Column: TypeAlias = "array[int]"
Key = TypeVar("Key", bound=Hashable)

LONG = 60_000
"""From this many rows on, numpy pays for its loading."""
ABSENT = -1

_FEW = 256


def column(values: Iterable[int] | bytes = ()) -> Column:
    return array("q", values)


def filled(value: int, length: int) -> Column:
    return column([value]) * length


def repeated(value: int, length: int) -> Column:
    return array(_narrowest(value, value), [value]) * length


def wide(values: Column) -> Column:
    """A copy."""
    return column(values if len(values) < LONG else viewed(values).tobytes())


def _narrowest(least: int, most: int) -> str:
    bits = max(~least, most, 0).bit_length()
    return "b" if bits < 8 else "h" if bits < 16 else "i" if bits < 32 else "q"


def _numpy() -> Any:
    import numpy

    return numpy


def raw(values: Column) -> NDArray[Any]:
    """Without a copy, and so unfit for arithmetic."""
    view: NDArray[Any] = _numpy().frombuffer(
        values, "q" if values.itemsize == 8 else values.typecode
    )
    return view


def viewed(values: Column) -> NDArray[int64]:
    """For numpy."""
    return raw(values).astype("q", copy=False)


def kept(values: NDArray[Any]) -> Column:
    """From numpy."""
    result = array(_narrowest(int(values.min(initial=0)), int(values.max(initial=0))))
    result.frombytes(_numpy().ascontiguousarray(values, result.typecode).view("B"))
    return result


def narrowed(values: Column) -> Column:
    return values if len(values) < LONG else _bulk.joined([values])


def narrow_in_place(fields: dict[str, Any]) -> None:
    """Each value that is a column, however short."""
    _bulk.narrow_in_place(fields)


def counting(length: int) -> Column:
    return (
        column(range(length))
        if length < LONG
        else kept(_numpy().arange(length, dtype=_narrowest(0, length)))
    )


def joined(parts: Iterable[Column]) -> Column:
    """End to end."""
    parts = [each for each in parts if each]
    if len(parts) == 1:
        return parts[0]
    if sum(map(len, parts)) >= LONG:
        return _bulk.joined(parts)
    result = column()
    for part in parts:
        result += column(part.tobytes() if part.itemsize == result.itemsize else part)
    return result


def take(values: Sequence[int], rows: Column) -> Column:
    if len(rows) < LONG:
        return column([values[row] for row in rows])
    return narrowed(_bulk.take(values if isinstance(values, array) else column(values), rows))


def put(target: Column, rows: Column, values: Column) -> None:
    """Of two values for one row, the later stands."""
    assert target.typecode == "q"
    if len(rows) >= LONG:
        raw(target)[raw(rows)] = raw(values)
        return
    for row, value in zip(rows, values, strict=True):
        target[row] = value


def among(values: Column, wanted: Collection[int], *, invert: bool = False) -> Column:
    """The rows that have one of these values."""
    if not wanted:
        return counting(len(values) if invert else 0)
    if len(values) < LONG:
        chosen = set(values).difference(wanted) if invert else set(wanted)
        return column(compress(count(), map(chosen.__contains__, values)) if chosen else ())
    listed = wanted if isinstance(wanted, array) else column(wanted)
    if len(wanted) <= _FEW and not invert:
        return _bulk.among(values, column(sorted(_bulk.joined([listed]))))
    np = _numpy()
    return kept(np.flatnonzero(np.isin(raw(values), raw(listed), invert=invert)))


def nonzero(*columns: Column) -> Column:
    """The rows in which any of the columns is."""
    if len(columns[0]) < LONG:
        return column(compress(count(), map(any, zip(*columns, strict=True))))
    np = _numpy()
    return kept(np.flatnonzero(np.any([raw(each) != 0 for each in columns], axis=0)))


def between(values: Column, least: float, most: float) -> Column:
    """The rows from the one value to the other, both included."""
    if len(values) < LONG:
        return column([row for row, value in enumerate(values) if least <= value <= most])
    return kept(_numpy().flatnonzero((viewed(values) >= least) & (viewed(values) <= most)))


def plus(values: Column, amount: int) -> Column:
    if len(values) < LONG:
        return column([value + amount for value in values])
    return kept(viewed(values) + amount)


def find(keys: Column, wanted: Column) -> Column:
    """For each of `wanted`, the last row of `keys` that has it, or ABSENT."""
    if len(wanted) < LONG or not keys:
        candidates = counting(len(keys)) if len(keys) < LONG else among(keys, wanted)
        rows = dict(zip(take(keys, candidates), candidates, strict=True))
        return column([rows.get(key, ABSENT) for key in wanted])
    np, all_keys, sought = _numpy(), raw(keys), raw(wanted)
    order = np.argsort(all_keys, kind="stable")
    found = order[np.searchsorted(all_keys[order], sought, "right") - 1]
    return kept(np.where(all_keys[found] == sought, found, ABSENT))


def last_rows(keys: Column) -> Column:
    """Of each distinct key, in the order in which the keys first come."""
    rows = _bulk.last_rows(keys) if len(keys) >= LONG else None
    return find(keys, distinct(keys)) if rows is None else rows


def total(values: Column) -> int:
    return sum(values) if len(values) < LONG else _bulk.total(values)


def _varying(columns: list[NDArray[int64]]) -> list[NDArray[int64]]:
    return [each for each in columns if each.min() != each.max()] or columns[:1]


def ranked(*columns: Column, top: int | None = None) -> Column:
    """The rows with the largest first, by the first column and then the next. Ties keep order."""
    if len(columns[0]) >= LONG:
        if top is not None and 0 < top <= _FEW:
            return _bulk.highest(list(columns), top)
        varying = _varying([raw(each) for each in reversed(columns)])
        return kept(_numpy().lexsort([~each for each in varying])[:top])
    keys: Sequence[Any] = list(zip(*columns, strict=True)) if columns[1:] else columns[0]
    rows = range(len(keys))
    return column(heapq.nlargest(len(rows) if top is None else top, rows, keys.__getitem__))


def ascending(values: Column) -> Column:
    """The rows with the smallest first. Ties keep their order."""
    if len(values) < LONG:
        return column(sorted(range(len(values)), key=values.__getitem__))
    return kept(_numpy().argsort(raw(values), kind="stable"))


def inverted(order: Column) -> Column:
    """For an order of all the rows, each row's place in it."""
    places = filled(0, len(order))
    put(places, order, counting(len(order)))
    return places


class Groups(NamedTuple):
    """Rows with equal keys. Groups are numbered in the order of their first rows."""

    of_row: Column
    first_rows: Column

    def sums(self, values: Column) -> Column:
        if len(self.first_rows) == len(values):
            return values
        return sums(self.of_row, values, len(self.first_rows))

    def firsts(self, values: Column) -> Column:
        return values if len(self.first_rows) == len(values) else take(values, self.first_rows)

    def rows_where(self, holds: Callable[[int], object]) -> Column:
        """All the rows of those groups whose first row passes the test."""
        return among(self.of_row, [n for n, row in enumerate(self.first_rows) if holds(row)])

    def each(self, convert: Callable[[int], int]) -> Column:
        """For each row, what `convert` gives for the first row of its group."""
        return take(column(map(convert, self.first_rows)), self.of_row)

    def sizes(self) -> Column:
        return self.sums(repeated(1, len(self.of_row)))


def sums(keys: Column, values: Column, size: int) -> Column:
    """By key, for the keys below `size`."""
    totals = filled(0, size)
    if len(keys) >= LONG:
        _numpy().add.at(viewed(totals), viewed(keys), viewed(values))
        return totals
    for key, value in zip(keys, values, strict=True):
        totals[key] += value
    return totals


def sums_by(keys: Column, values: Column) -> dict[int, int]:
    """In the order in which the keys first come."""
    groups = grouped(keys)
    return dict(zip(groups.firsts(keys), groups.sums(values), strict=True))


def grouped(*columns: Column) -> Groups:
    length = len(columns[0])
    if length and all(each[:1] * length == each for each in columns):
        return Groups(repeated(0, length), column([0]))
    if length >= LONG:
        return _grouped_by_sorting([raw(each) for each in columns])
    firsts: dict[object, int] = {}
    keys = zip(*columns, strict=True) if columns[1:] else columns[0]
    first_of_row = list(map(firsts.setdefault, keys, count()))
    numbers = dict(zip(firsts.values(), count()))
    return Groups(column([numbers[row] for row in first_of_row]), column(numbers))


def _grouped_by_sorting(columns: list[NDArray[int64]]) -> Groups:
    np = _numpy()
    columns = _varying(columns)
    if any((each[1:] > each[:-1]).all() for each in columns):
        return Groups(*[counting(len(columns[0]))] * 2)
    order = np.lexsort(columns)
    begins = np.zeros(len(order), bool)
    for each in columns:
        in_order = each[order]
        begins[1:] |= in_order[1:] != in_order[:-1]
    begins[0] = True
    first_of_row = np.empty_like(order)
    first_of_row[order] = order[begins][np.cumsum(begins) - 1]
    is_first = first_of_row == np.arange(len(order))
    return Groups(kept((np.cumsum(is_first) - 1)[first_of_row]), kept(np.flatnonzero(is_first)))


def runs(values: Column) -> Groups:
    """Only neighbours are grouped."""
    begins = column([1][: len(values)]) + column(map(ne, values, values[1:]))
    return Groups(column(accumulate(begins, initial=-1))[1:], nonzero(begins))


def distinct(values: Column) -> Column:
    """In the order in which they first come."""
    if len(values) < LONG:
        return column(dict.fromkeys(values))
    return grouped(values).firsts(values)


def mapped(values: Column, convert: Callable[[int], int]) -> Column:
    """`convert` is called once for each distinct value."""
    return grouped(values).each(lambda row: convert(values[row]))


def partitioned(values: Column) -> dict[int, Column]:
    """The rows that have each value, in the order in which the values first come."""
    groups = grouped(values)
    if len(groups.first_rows) == 1:
        return {values[0]: counting(len(values))}
    rows, bounds = ascending(groups.of_row), pairwise(accumulate(groups.sizes(), initial=0))
    return {key: rows[slice(*it)] for key, it in zip(groups.firsts(values), bounds, strict=True)}


class Numbering(dict[Key, int]):
    """Gives each new key the next number, from 0."""

    def __init__(self, first: Iterable[Key] = ()) -> None:
        self.keys_in_order = list(first)
        super().__init__(zip(self.keys_in_order, count()))

    def __missing__(self, key: Key) -> int:
        number = self[key] = len(self)
        self.keys_in_order.append(key)
        return number


class Rows:
    """For dataclasses. The first fields are columns of one length; the rest say what they mean."""

    def _columns(self) -> dict[str, Column]:
        return {name: value for name, value in vars(self).items() if isinstance(value, array)}

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def _with(self, columns: dict[str, Any]) -> Self:
        return type(self)(**vars(self) | columns)

    def take(self, rows: Column) -> Self:
        return self._with({name: take(each, rows) for name, each in self._columns().items()})

    def where(self, rows: Column) -> Self:
        """As `take`, for rows that are in order and distinct."""
        return self if len(rows) == len(self) else self.take(rows)

    def without(self, rows: Column) -> Self:
        return self.take(among(counting(len(self)), rows, invert=True)) if rows else self

    def __getitem__(self, part: slice) -> Self:
        return self._with({name: each[part] for name, each in self._columns().items()})

    def followed_by(self, *others: Self) -> Self:
        parts = [each for each in (self, *others) if len(each)]
        if len(parts) < 2:
            return parts[0] if parts else self
        return self._with(
            {name: joined(getattr(each, name) for each in parts) for name in self._columns()}
        )
