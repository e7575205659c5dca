"""Each operation on columns, both for long ones and for short, beside its plain meaning."""

import random
from array import array
from itertools import groupby

import pytest

from forktail import bulk


@pytest.fixture(autouse=True, params=[1, 10**9], ids=["long", "short"])
def way(request, monkeypatch):
    monkeypatch.setattr(bulk, "LONG", request.param)


# The values at which a column has to become wider.
EDGES = [0, 1, 127, 128, 32_767, 32_768, 2**31 - 1, 2**31, 2**40]


@pytest.fixture(params=range(24))
def columns(request):
    """Two columns, each as narrow as it can be."""
    dice = random.Random(request.param)
    length = dice.choice([0, 1, 2, 50, 300])

    def one():
        choices = dice.sample(EDGES, dice.randint(1, 3))
        choices += [~each for each in choices if dice.random() < 0.3]
        return bulk.narrowed(bulk.column(dice.choices(choices, k=length)))

    return one(), one()


def test_choosing_rows(columns):
    a, b = columns
    rows = range(len(a))
    assert list(bulk.among(a, [0, 128])) == [n for n in rows if a[n] in (0, 128)]
    assert list(bulk.among(a, b, invert=True)) == [n for n in rows if a[n] not in b]
    assert list(bulk.nonzero(a, b)) == [n for n in rows if a[n] or b[n]]
    assert list(bulk.between(a, 1, 2**31)) == [n for n in rows if 1 <= a[n] <= 2**31]
    last = {value: n for n, value in enumerate(a)}
    assert list(bulk.find(a, b)) == [last.get(value, bulk.ABSENT) for value in b]


def test_ordering(columns):
    a, b = columns
    expected = sorted(range(len(a)), key=lambda n: (-a[n], -b[n]))
    order = bulk.ranked(a, b)
    assert list(order) == expected and list(bulk.ranked(a, b, top=3)) == expected[:3]
    assert list(bulk.ascending(a)) == sorted(range(len(a)), key=a.__getitem__)
    assert list(bulk.take(order, bulk.inverted(order))) == list(range(len(a)))


def test_arithmetic_never_wraps(columns):
    a, b = columns
    assert bulk.total(a) == sum(a)
    assert list(bulk.plus(a, 2**50)) == [value + 2**50 for value in a]
    assert list(bulk.joined([a, array("I", [2**32 - 1]), b])) == [*a, 2**32 - 1, *b]
    sums = {key: sum(y for x, y in zip(a, b, strict=True) if x == key) for key in a}
    assert list(bulk.sums_by(a, b).items()) == list(sums.items())


def test_grouping(columns):
    a, b = columns
    pairs = list(zip(a, b, strict=True))
    firsts, groups = list(dict.fromkeys(pairs)), bulk.grouped(a, b)
    assert list(groups.of_row) == list(map(firsts.index, pairs))
    assert list(groups.sizes()) == list(map(pairs.count, firsts))
    assert list(bulk.mapped(a, lambda value: value * 2)) == [value * 2 for value in a]
    assert list(bulk.runs(a).sizes()) == [len(list(run)) for _, run in groupby(a)]
    parts = {key: list(rows) for key, rows in bulk.partitioned(a).items()}
    assert parts == {key: [n for n, value in enumerate(a) if value == key] for key in a}


def test_the_last_row_of_each_key(columns):
    a, _ = columns
    for keys in (a, bulk.column(value % 7 for value in a)):
        last = {value: n for n, value in enumerate(keys)}
        assert list(bulk.last_rows(keys)) == list(last.values())


@pytest.mark.parametrize("code", "bBhHiIq")
def test_each_type_at_its_limits(code):
    bits = 8 * array(code).itemsize - code.islower()
    listed = [2**bits - 1, -(2**bits) * code.islower(), 0, 5] * 300
    values, rows = array(code, listed), [*range(1199, -1200, -1)]
    assert list(bulk.narrowed(values)) == listed and bulk.total(values) == sum(listed)
    assert list(bulk.take(values, bulk.column(rows))) == [listed[row] for row in rows]
    assert list(bulk.ranked(values, top=200)) == [*range(0, 800, 4)]
    assert list(bulk.among(values, [5, 5 + 4096, listed[0]])) == [
        row for row in range(1200) if row % 4 in (0, 3)
    ]
    for outside in (1200, -1201):
        with pytest.raises(IndexError):
            bulk.take(values, bulk.column([0, outside]))


def test_narrowing_an_event_keeps_its_values():
    given = {
        "small": array("Q", [127, 1]),
        "larger": array("I", [128]),
        "highest": array("Q", [2**64 - 1]),
        "full": array("I", [2**32 - 1]),
        "negative": array("q", [-1]),
        "other": [1],
    }
    bulk.narrow_in_place(fields := dict(given))
    assert fields == given
    assert [fields[name].itemsize for name in ("small", "larger", "full")] == [1, 2, 4]
