"""Another project's tests, of which those named `over` must fail."""

import ctypes
import unittest

import pytest

KEPT = []


@pytest.fixture
def large_fixture():
    return bytearray(8 << 20)


@pytest.mark.forktail_limit_memory("1 MB")
@pytest.mark.forktail_limit_leaks("10K")
def test_within(large_fixture):
    import wave  # noqa: F401

    for _ in range(100):
        cycle = [bytes(2000)]
        cycle.append(cycle)


@pytest.mark.forktail_limit_memory("1M")
def test_over_in_small_objects():
    rows = [str(number) * 20 for number in range(20000)]
    assert rows


class Older(unittest.TestCase):
    @pytest.mark.forktail_limit_leaks("10K")
    def test_over_in_what_it_keeps(self):
        for _ in range(100):
            KEPT.append(bytes(300))


@pytest.mark.forktail_limit_leaks("10K", kinds=["lost", "possible"])
def test_over_in_what_it_loses():
    KEPT.append(bytes(900000))
    malloc = ctypes.CDLL(None).malloc
    malloc.restype = None
    for _ in range(100):
        malloc(3000)


@pytest.mark.forktail_limit_memory("1M")
def test_fails_by_itself():
    raise KeyError("its own failure")


@pytest.mark.forktail_limit_memory("plenty")
def test_bad_size():
    pass


@pytest.mark.forktail_limit_leaks("1K", kinds="lost")
def test_bad_kinds():
    pass


@pytest.mark.forktail_limit_memory("1M")
def test_idle():
    pass
