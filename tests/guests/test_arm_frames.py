"""The ARM frame reader against what GCC wrote in `.debug_frame`, over all of Debian's C library."""

import random
import re
import subprocess
from bisect import bisect
from collections import Counter
from itertools import pairwise
from pathlib import Path

import pytest
from guests.machine import downloaded
from support.lab import need

pytestmark = pytest.mark.slow

COMMON = Path(__file__).parents[2] / "native/common"
SP, THUMB_NOP = 13, 0xBF00


def readelf(*arguments):
    need("readelf")
    return subprocess.run(["readelf", "-W", *arguments], capture_output=True, text=True).stdout


def true_rows(debug_file):
    """Each is (begin, end, what rows.c should print)."""
    for entry in readelf("--debug-dump=frames-interp", debug_file).split("\n\n"):
        if not (span := re.search(r"pc=(\w+)\.\.(\w+)", entry)):
            continue
        lines = [re.sub(r" \(\w+\)", "", x).split() for x in entry.strip().splitlines()[1:]]
        names, *table = lines or [["LOC", "CFA"], [span[1], "r13+0"]]
        for row, end in zip(table, [*(row[0] for row in table[1:]), span[2]], strict=True):
            rules = dict(zip(names, row, strict=True))
            if cfa := re.fullmatch(r"r(\d+)\+(\d+)", rules["CFA"]):
                saved = (rules.get(name, "u") for name in ("r7", "r11", "ra"))
                offsets = [int(rule[1:]) if rule[0] == "c" else 0 for rule in saved]
                yield int(row[0], 16), int(end, 16), (int(cfa[1]), int(cfa[2]), *offsets)


def instructions(image, debug_file):
    """Each is (address, the return address if it is a call)."""
    symbols = re.findall(r": (\w+) .* \$([atd])$", readelf("-s", debug_file), re.MULTILINE)
    for (at, kind), (end, _) in pairwise(sorted((int(at, 16), kind) for at, kind in symbols)):
        while kind != "d" and at < end:
            word = int.from_bytes(image[at : at + 4], "little")
            if kind == "a":
                size, calls = 4, word >> 24 & 15 == 11 or word & 0x0FFFFFF0 == 0x012FFF30
            else:
                size = 4 if word & 0xFFFF >= 0xE800 else 2
                calls = word & 0xC000F800 == 0xC000F000 or word & 0xFF87 == 0x4780
            if kind == "a" or word & 0xFFFF != THUMB_NOP:  # padding is never run
                yield at, calls and at + size + (kind == "t")
            at += size


class Library:
    def __init__(self, root, program):
        (self.path,) = root.glob("lib/*/libc.so.6")
        digits = re.search(r"Build ID: (\w+)", readelf("-n", self.path))[1]
        debug_file = root / f"usr/lib/debug/.build-id/{digits[:2]}/{digits[2:]}.debug"
        index = re.search(r"EXIDX +\S+ (\S+) \S+ (\S+)", readelf("-l", self.path))
        self._program, self._index = program, [int(number, 16) for number in index.groups()]
        rows = sorted(true_rows(debug_file))
        starts = [begin for begin, _, _ in rows]
        self.calls, self.places = [], []
        for at, return_address in instructions(self.path.read_bytes(), debug_file):
            begin, end, truth = rows[bisect(starts, at) - 1]
            if begin <= at < end:
                self.places.append((at, truth))
                self.calls += [(return_address, truth)] if return_address else []

    def shares(self, questions, interrupted, has_tables):
        address, size = self._index
        done = subprocess.run(
            [self._program, self.path, str(address), str(size * has_tables), "0"],
            input="".join(f"{pc} {interrupted:d}\n" for pc, _ in questions),
            capture_output=True,
            text=True,
            check=True,
        )
        counts = Counter()
        for (_, truth), answer in zip(questions, done.stdout.splitlines(), strict=True):
            row = tuple(map(int, answer.split())) if answer[0].isdigit() else None
            # A frame with a pointer and a fixed size may be counted from either register.
            is_equivalent = row and (row[0] == SP) != (truth[0] == SP) and row[2:] == truth[2:]
            counts[
                "none" if not row else "right" if row == truth or is_equivalent else "wrong"
            ] += 1
        shares = {verdict: counts[verdict] / len(questions) for verdict in ("right", "wrong")}
        print(f"{len(questions)} places, {shares['right']:.2%} right, {shares['wrong']:.2%} wrong")
        return shares


@pytest.fixture(scope="module", params=["armel", "armhf"])
def library(request, build):
    arm = COMMON / "arch/arm"
    sources = [*arm.glob("e*.c"), arm / "paths.c", arm / "values.c"]
    program = build("guest/rows.c", "-O2", f"-I{COMMON}", f"-I{arm}", *sorted(sources))
    return Library(downloaded(request.param) / "root", program)


@pytest.mark.parametrize("has_tables", [True, False])
def test_at_every_call(library, has_tables):
    shares = library.shares(library.calls, False, has_tables)
    assert len(library.calls) > 10000 and shares["wrong"] < 0.004
    assert shares["right"] > (0.997 if has_tables else 0.988)


def test_where_a_sample_may_strike(library):
    places = random.Random(1).sample(library.places, 30000)
    assert library.shares(places, True, True)["right"] > 0.99
