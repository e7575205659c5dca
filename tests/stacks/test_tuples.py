"""The reader's own NamedTuple, beside the real one."""

import copy
import typing

import pytest

from forktail.recording.load import tuples


@pytest.mark.parametrize("base", [typing.NamedTuple, tuples.NamedTuple], ids=["real", "ours"])
def test_it_is_made_read_and_copied_as_the_real_one(base):
    class Reading(base):
        at: int
        size: int = 7

    class Late(Reading):
        __slots__ = ()

    assert (Late._fields, Late._field_defaults) == (("at", "size"), {"size": 7})
    assert Reading(1) == Reading(size=7, at=1) == (1, 7)
    changed = copy.deepcopy(Late(1, 2))._replace(size=3)
    assert (repr(changed), changed._asdict()) == ("Late(at=1, size=3)", {"at": 1, "size": 3})
    match changed:
        case Reading(at, size=size):
            assert (at, size) == (1, 3)
        case _:
            pytest.fail("no match")
    for values, named in (((), {}), ((1, 2, 3), {}), ((1,), {"at": 1}), ((1,), {"other": 1})):
        with pytest.raises(TypeError):
            Reading(*values, **named)
    with pytest.raises(AttributeError):
        changed.at = 2
