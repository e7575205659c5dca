"""Events as numpy arrays."""

import struct

import numpy as np
import pytest
from ctf.builder import EPOCH_NS, Packets, payload, table, tick, tsdl, write

from forktail.ctf import open_trace
from forktail.errors import InputError

PACKETS = Packets()


def listed(columns):
    return {name: column.tolist() for name, column in columns.items()}


def test_each_kind_of_field(tmp_path):
    metadata = tsdl("""
        stream { packet.context := struct { u8 packet_size; u8 cpu; };
            event.context := struct { s16 vtid; }; };
        event { name = e; fields := struct {
            u64 big; struct { enum : u8 { a } kind;
                floating_point { exp_dig = 8; mant_dig = 24; } f; } s;
            u8 grid[1][2]; string time_ns; u8 n; u8 v[n]; }; };""")
    data = b"".join(
        struct.pack("<BBhQBf2B2sBB", 184, n, -n, 2**64 - n, n, n / 2, n, 9, b"%d" % n, 1, n)
        for n in (1, 2)
    )
    columns = write(tmp_path, metadata, stream=data).columns()
    assert listed(columns) == {
        "big": [2**64 - 1, 2**64 - 2],
        "s.kind": [1, 2],
        "s.f": [0.5, 1.0],
        "grid": [[[1, 9]], [[2, 9]]],
        "time_ns_": ["1", "2"],
        "n": [1, 1],
        "v": [[1], [2]],
        "context.vtid": [-1, -2],
        "context.cpu": [1, 2],
    }
    dtypes = [columns[name].dtype for name in ("big", "s.f", "context.vtid", "v")]
    assert dtypes == [np.uint64, np.float32, np.int16, object]


def test_several_types_are_masked_where_they_lack_a_field(tmp_path):
    a, b = PACKETS.packet(0, [tick(0), tick(2)]), PACKETS.packet(0, [table(1, [7])])
    trace = write(tmp_path, PACKETS.metadata, a=a, b=b)
    assert listed(trace.columns("app:*")) == {
        "time_ns": [EPOCH_NS + 1000 + n for n in range(3)],
        "event": ["app:tick", "app:table", "app:tick"],
        "n": [0, 1, 2],
        "count": [None, 1, None],
        "sizes": [None, [7], None],
        "names": [None, ["size 7"], None],
    }
    later = trace.columns("app:tick", begin=EPOCH_NS + 1001)
    assert listed(later) == {"time_ns": [EPOCH_NS + 1002], "n": [2]}
    assert listed(trace.columns("app:tick", end=0)) == {"time_ns": [], "n": []}


@pytest.mark.parametrize(("other", "dtype"), [("s64", np.int64), ("u64", object)])
def test_a_field_of_two_widths_loses_nothing(tmp_path, other, dtype):
    write(tmp_path / "32", payload("s32 n;"), stream=struct.pack("<i", -5))
    write(tmp_path / "64", payload(f"{other} n;"), stream=struct.pack("<Q", 2**63 - 1))
    column = open_trace(tmp_path).columns("e")["n"]
    assert (column.tolist(), column.dtype) == ([-5, 2**63 - 1], dtype)


def test_more_strings_than_are_remembered(tmp_path):
    words = [f"w{n % 9000}" * (1 + n % 40) for n in range(20_000)]
    trace = write(tmp_path, payload("string s;"), stream="\0".join([*words, ""]).encode())
    assert trace.columns()["s"].tolist() == words


def test_a_name_that_matches_nothing(tmp_path):
    with pytest.raises(InputError, match="matches 'app:tock'; the trace has app:tick"):
        write(tmp_path, PACKETS.metadata).columns("app:tock")
