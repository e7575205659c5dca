"""The decoder has short ways for usual events, times and numbers. These sit on their edges."""

import itertools
import struct

import pytest
from ctf import builder
from ctf.peers import babeltrace

NUMBERS = [
    0,
    2**63 - 1,
    -(2**63),
    *(s * (10**n - d) for n in range(19) for d in (0, 1) for s in (1, -1)),
]
PAUSES = [
    0,
    1,
    999,
    1000,
    999_999,
    10**6,
    10**9 - 1_002_000 - 10**6,
    0,
    1,
    10**9 - 1,
    1,
    10**9,
    4 * 10**9,
]


def metadata(order, aligned):
    def integer(bits, more=""):
        return f"integer {{ size = {bits}; align = {bits if aligned else 8}; {more} }}"

    time, wide = (integer(bits, "map = clock.c.value;") for bits in (32, 64))
    return builder.tsdl(
        f"""clock {{ name = c; freq = 1000000000; offset_s = {builder.EPOCH_NS // 10**9}; }};
stream {{
    packet.context := struct {{ {wide} timestamp_begin; {wide} timestamp_end; }};
    event.header := struct {{ u16 id; {time} timestamp; }};
}};
event {{ name = "number"; id = 1; fields := struct {{ {integer(64, "signed = 1;")} n; }}; }};
event {{ name = "text"; id = 2; fields := struct {{ string s; {integer(16)} after; }}; }};
event {{ name = "items"; id = 4; fields := struct {{ u8 n; {integer(32)} items[n]; u8 end; }}; }};
event {{ name = "far"; id = 900; fields := struct {{ u8 n; }}; }};""",
        order,
    )


@pytest.mark.parametrize(("order", "aligned"), [("le", False), ("be", False), ("le", True)])
def test_text_and_count_are_those_of_babeltrace2(tmp_path, order, aligned):
    data, time, pauses = bytearray(), 5, itertools.cycle(PAUSES)

    def align(size):
        data.extend(b"\xee" * (-len(data) % size if aligned else 0))

    def put(code, *values):
        align(struct.calcsize(code[-1]))
        data.extend(struct.pack("<>"[order == "be"] + code, *values))

    def begin(id, alignment):
        nonlocal time
        time += next(pauses)
        align(4)
        put("H", id)
        put("I", time % 2**32)
        align(alignment)

    put("2Q", time, 10**12)
    for index, number in enumerate(NUMBERS):
        begin(1, 8)
        put("q", number)
        begin(2, 2)
        data.extend(b'~"'[: index % 3])
        data.extend(b"x" * (index % 26) + "é".encode() * (index % 2) + b"y\0")
        put("H", index)
        begin(4, 4)
        put("B", index % 12)
        put(f"{index % 12}I", *range(index % 12))
        put("B", 9)
        if index % 7 == 0:
            begin(900, 1)
            put("B", index)
    trace = builder.write(tmp_path, metadata(order, aligned), stream=data)
    theirs = babeltrace("babeltrace2", tmp_path).stdout.splitlines()
    assert builder.printed(trace).splitlines() == theirs
    assert trace.count() == len(theirs) and trace.count("text") == len(NUMBERS) and not trace.damage
