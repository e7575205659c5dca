"""Packed columns come back exactly, are small where they can be, and bad ones do no harm."""

import contextlib
import random
import struct
import subprocess
from array import array
from itertools import accumulate
from pathlib import Path

import pytest

import forktail
from forktail import _bulk
from forktail.recording.load.packed import unpacked

NATIVE = Path(__file__).parents[2] / "native"
ZEROS = tuple(array(code, [0]) for code in "BHIQ")


@pytest.fixture(scope="module")
def pack(build):
    includes = (f"-I{NATIVE / each}" for each in ("collector", "common"))
    packer = build("format/packer.c", *includes)

    def packed(*columns):
        """Each is its values, how far back its keys are, and whether it is of paths."""
        given = b"".join(
            struct.pack("4I", len(values), values.itemsize, *how) + values.tobytes()
            for values, *how in columns
        )
        result = subprocess.run([packer], input=given, capture_output=True, check=True).stdout[4:]
        assert _bulk.unpacked(result, ZEROS) == [values for values, *_ in columns]
        return result

    return packed


def any_column(chance, code, count):
    bits = 8 * array(code).itemsize
    few = [0, 1, 2**bits - 1, 2 ** (bits - 1), chance.getrandbits(bits)]
    values = chance.choice(
        [
            [chance.choice(few) for _ in range(count)],
            [chance.getrandbits(chance.randint(0, bits)) for _ in range(count)],
            [chance.getrandbits(bits) for _ in range(count)],
            [0] * (count - 1) + [2**bits - 1] * (count > 0),
            accumulate(few[-1] + chance.randrange(9) for _ in range(count)),
        ]
    )
    return array(code, [each % 2**bits for each in values])


def any_columns(chance):
    count = chance.choice([0, 1, 2, 40, 300])
    for place in range(12):
        code = chance.choice("BHIQ")
        is_of_paths = code == "I" and chance.random() < 0.5
        yield any_column(chance, code, count), chance.randint(0, min(place, 3)), is_of_paths


def test_any_columns_come_back(pack):
    for seed in range(40):
        pack(*any_columns(random.Random(seed)))


def test_the_times_of_threads_that_take_turns_cost_only_their_jitter(pack):
    chance, threads = random.Random(1), array("H", [0, 1, 2] * 300)
    times = [
        10**15 + row // 3 * 10**6 + 123_456 * thread**2 + chance.randrange(16)
        for row, thread in enumerate(threads)
    ]
    assert len(pack((threads, 0, 0), (array("Q", times), 1, 0))) < 1.5 * len(times)


def test_a_path_that_is_taken_again_costs_two_bits_a_frame(pack):
    frames = array("I", range(70_000, 70_700, 7)) * 40
    assert len(pack((frames, 0, 1))) < 100 * 3 + len(frames) / 4


def test_what_is_cut_or_garbled_is_refused_or_stays_in_proportion(pack):
    chance = random.Random(2)
    whole = pack((array("H", range(50)), 0, 0), (any_column(chance, "I", 50), 1, 1))
    for size in range(len(whole)):
        with pytest.raises(forktail.InputError, match="cannot be unpacked"):
            unpacked("locations", {"packed": whole[:size]})
    for _ in range(3000):
        garbled = bytearray(whole)
        garbled[chance.randrange(len(whole)) :] = chance.randbytes(chance.randrange(40))
        with contextlib.suppress(forktail.InputError):
            assert len(unpacked("locations", {"packed": garbled})["offset"]) <= 8 * len(garbled)
