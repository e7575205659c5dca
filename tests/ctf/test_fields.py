"""Each kind of field decodes to the value that was written."""

import array
import random
import struct

import pytest
from ctf.builder import pack_bits, payload, tsdl, write

both_orders = pytest.mark.parametrize("order", ["le", "be"])


def decode(folder, metadata, data, packed=False):
    trace = write(folder, metadata, stream=data)
    (event,) = trace.events(packed=packed)
    assert trace.damage == []
    return event.fields


@both_orders
@pytest.mark.parametrize("signed", [False, True])
def test_integers_of_every_width_at_every_bit_offset(tmp_path, order, signed):
    rng = random.Random(1)
    fields, position = [], 0
    for bits in range(1, 65):
        for offset in range(8):
            filler = (offset - position) % 8 or 8
            fields += [(0, filler), (rng.getrandbits(bits) - (signed << (bits - 1)), bits)]
            position += filler + bits
    declarations = "".join(
        f"integer {{ size = {bits}; align = 1; signed = {int(signed)}; }} f{index};"
        for index, (_, bits) in enumerate(fields)
    )
    values = decode(tmp_path, payload(declarations, order), pack_bits(order, *fields))
    assert list(values.values()) == [value for value, _ in fields]


@both_orders
def test_floats_and_a_field_with_its_own_byte_order(tmp_path, order):
    fields = """floating_point { exp_dig = 8; mant_dig = 24; } f;
        floating_point { exp_dig = 11; mant_dig = 53; } d;
        integer { size = 16; byte_order = network; } port;"""
    data = struct.pack("<fd" if order == "le" else ">fd", 1.5, -1e100) + b"\x1f\x90"
    assert decode(tmp_path, payload(fields, order), data) == {"f": 1.5, "d": -1e100, "port": 8080}


def test_structs_and_empty_arrays_align_to_their_contents(tmp_path):
    fields = """u8 a; struct { u8 b; integer { size = 8; align = 32; } c; } inner;
        integer { size = 8; align = 16; } none[0]; u8 d; struct { u8 e; } align(64) far;"""
    values = decode(tmp_path, payload(fields), bytes(range(17)))
    assert values == {"a": 0, "inner": {"b": 4, "c": 8}, "none": [], "d": 10, "far": {"e": 16}}


def test_text(tmp_path):
    fields = """typealias integer { size = 8; encoding = UTF8; } := char;
        string empty; string { encoding = UTF8; } path; char comm[6]; u8 n; char full[n];
        integer { size = 8; align = 16; encoding = ASCII; } spaced[2];"""
    data = b"\0caf\xc3\xa9\xff\0" + b"sh\0old" + b"\3abc" + b"o.k"
    values = decode(tmp_path, payload(fields), data)
    assert list(values.values()) == ["", "café\udcff", "sh", 3, "abc", "ok"]


def test_enum_labels(tmp_path):
    fields = 'enum : s8 { LOW = -9 ... 1, ONE = 1, TWO, "a b" = 5, LOW = 0 ... 1, } e[5];'
    values = decode(tmp_path, payload(fields), struct.pack("5b", -3, 1, 2, 5, 100))["e"]
    assert [value.value for value in values] == [-3, 1, 2, 5, 100]
    assert [value.labels for value in values] == [("LOW",), ("LOW", "ONE"), ("TWO",), ("a b",), ()]


def test_named_types_and_variants(tmp_path):
    metadata = tsdl("""
        typealias u8 := int;
        typealias u16 := unsigned long;
        typealias u8 := void *;
        typedef u8 pair[2];
        enum kind { number, _string, nothing };
        variant value { const unsigned long number; string _string; struct {} nothing; };
        struct item { enum kind tag; variant value <tag> v; };
        event { name = e; fields := struct { struct item items[3]; pair grid[3]; void *p, q; }; };
    """)
    values = decode(tmp_path, metadata, b"\0\x34\x12" + b"\1hi\0" + b"\2" + bytes(range(8)))
    assert [item["v"] for item in values.pop("items")] == [0x1234, "hi", {}]
    assert values == {"grid": [[0, 1], [2, 3], [4, 5]], "p": 6, "q": 7}


def test_lengths_by_relative_and_absolute_path(tmp_path):
    metadata = tsdl("""
        env { width = 1; };
        stream { packet.context := struct { u8 cpus; }; event.context := struct { u8 depth; }; };
        event { name = e; context := struct { u8 own; }; fields := struct {
            u8 n;
            struct { u8 outer[n]; u8 n; u8 inner[n]; u8 top[event.fields.n]; } s;
            u8 nested[s.n]; u8 per_cpu[stream.packet.context.cpus]; u8 frames[depth];
            u8 mine[event.context.own]; u8 fixed[env.width];
        }; };
    """)
    data = bytes([3, 0, 1, 1, 10, 2, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20])
    (event,) = write(tmp_path, metadata, stream=data).events()
    assert event.context == {"cpus": 3, "depth": 0, "own": 1}
    assert event.fields.pop("s") == {"outer": [10], "n": 2, "inner": [11, 12], "top": [13]}
    assert list(event.fields.values()) == [1, [14, 15], [16, 17, 18], [], [19], [20]]


def test_one_underscore_is_stripped_unless_names_would_clash(tmp_path):
    fields = "u8 _event; u8 __v_length; u8 _v[__v_length]; u8 _a; u8 a; u8 __a; u8 w[_a];"
    values = decode(tmp_path, payload(fields), bytes([7, 0, 1, 2, 3, 9]))
    assert values == {"event": 7, "_v_length": 0, "v": [], "_a": 1, "a": 2, "__a": 3, "w": [9]}


@both_orders
@pytest.mark.parametrize("code", "bBhHiIqQ")
def test_packed_arrays(tmp_path, order, code):
    bits = struct.calcsize(code) * 8
    items = [1, 100, -(1 << (bits - 1)) if code.islower() else (1 << bits) - 1]
    metadata = payload(f"u8 n; {'s' if code.islower() else 'u'}{bits} v[n];", order)
    data = struct.pack(f"{'<' if order == 'le' else '>'}B3{code}", 3, *items)
    assert decode(tmp_path, metadata, data)["v"] == items
    assert decode(tmp_path, metadata, data, packed=True)["v"] == array.array(code, items)


def test_packing_leaves_other_arrays_as_lists(tmp_path):
    fields = "integer { size = 8; align = 16; } gaps[2]; integer { size = 4; } nibbles[2];"
    values = decode(tmp_path, payload(fields), b"\1\0\2\x43", packed=True)
    assert values == {"gaps": [1, 2], "nibbles": [3, 4]}


@pytest.mark.parametrize(
    ("fields", "data", "code"),
    [
        ("u64 n; u8 v[n];", b"\xff" * 20, "bad-length"),
        ("s8 n; string v[n];", b"\xff\0\0", "bad-length"),
        ("u32 n; struct {} v[n];", b"\xff" * 4, "bad-length"),
        ("u8 n; struct {} v[n][n][n][n];", b"\xff", "zero-width"),
        ("", b"\1", "zero-width"),
        ("string v;", b"never ends", "overrun"),
        ("enum : u8 { a } t; variant <t> { u8 a; } v;", b"\1\1", "bad-tag"),
    ],
)
def test_impossible_values_are_damage(tmp_path, fields, data, code):
    trace = write(tmp_path, payload(fields), stream=data)
    assert list(trace.events()) == []
    assert [(d.code, d.offset, d.bytes) for d in trace.damage] == [(code, 0, len(data))]
