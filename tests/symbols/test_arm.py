"""ARM and Thumb addresses in 32-bit files."""

import json
import re

import pytest
from symbols.samples import MAIN_C, WITH_LINES, binary_at, run

from forktail.symbols import resolve

TARGETS = ["armv5te-linux-gnueabi", "thumbv5te-linux-gnueabi", "thumbv7-linux-gnueabihf"]


def link(folder, target):
    (folder / "main.c").write_text(MAIN_C + "void other(void);\nvoid last(void) { other(); }\n")
    mode = "-mthumb" if target.startswith("thumb") else "-marm"
    flags = [mode, "-g", "-O2", "-fPIC", "-shared", "-nostdlib", "-fuse-ld=lld", "-Wl,--build-id"]
    run("clang", f"--target={target}", *flags, "main.c", "-o", "library.so", cwd=folder)
    return folder / "library.so"


def calls_in(path, function):
    """The last byte of each, and where it leads."""
    code = run("llvm-objdump", "-d", f"--disassemble-symbols={function}", path)
    found = re.findall(r"^ *(\w+):.*\t(?:blx?|b\.w|b)\t0x(\w+)", code, re.MULTILINE)
    return [(int(at, 16) + 3, int(target, 16)) for at, target in found]


@pytest.mark.parametrize("target", TARGETS)
def test_names_lines_and_inlined_frames(tmp_path, target):
    path = link(tmp_path, target)
    ((call, _),) = calls_in(path, "outer")
    rows = map(str.split, run("llvm-nm", "-S", "--defined-only", path).splitlines())
    spans = [(int(x[0], 16) & ~1, int(x[1], 16)) for x in rows if x[-1] in ("outer", "main")]
    addresses = [start + at for start, size in spans for at in range(0, size, 2)]
    frames = resolve(binary_at(path), [call, *addresses]).frames

    assert [(frame.function, frame.line) for frame in frames[call]] == WITH_LINES
    said = run("llvm-symbolizer", "--output-style=JSON", "-e", path, *map(hex, addresses))
    for address, answer in zip(addresses, json.loads(said), strict=True):
        theirs = [(each["FunctionName"], each["Line"] or None) for each in answer["Symbol"]]
        if theirs[0][1]:  # not a literal, or code of no line
            assert [(frame.function, frame.line) for frame in frames[address]] == theirs


def test_stubs_are_named_by_their_slots(tmp_path):
    path = link(tmp_path, TARGETS[0])
    stubs = [target for name in ("outer", "main", "last") for _, target in calls_in(path, name)]
    frames = resolve(binary_at(path), [at + step for at in stubs for step in (0, 8)]).frames
    for step in (0, 8):
        names = [frames[at + step][0].function for at in stubs]
        assert names == ["mark@plt", "outer@plt", "other@plt"]
