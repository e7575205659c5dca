"""The forms that metadata takes, and the errors for those it must not."""

import random
import re
import struct

import pytest
from ctf.builder import UUID, Packets, numbers, payload, table, tick, tsdl, write

from forktail.ctf import open_trace
from forktail.errors import InputError

PACKETS = Packets()
TEXT = PACKETS.metadata.encode()


def packetized(order, text=TEXT):
    parts = [text[start : start + 300] for start in range(0, len(text), 300)]
    header = struct.Struct(order + "I16sIII5B")
    return b"".join(
        header.pack(0x75D11D57, UUID.bytes, 0, (37 + len(part)) * 8, 4096, 0, 0, 0, 1, 8)
        + part.ljust(512 - 37, b"\0")
        for part in parts
    )


FORMS = {
    "crlf": TEXT.replace(b"\n", b"\r\n"),
    "bom": b"\xef\xbb\xbf" + TEXT,
    "utf-16": TEXT.decode().encode("utf-16"),
    "comments": TEXT.replace(b";", b"/* \" ; \xff */; // it's /*\n"),
    "packets-le": packetized("<"),
    "packets-be": packetized(">"),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms(tmp_path, form):
    assert numbers(write(tmp_path, FORMS[form], stream=PACKETS.packet(0, [tick(7)]))) == [7]


def test_env_literals(tmp_path):
    env = r'env { a = 0x1fUL; b = 017; c = -5; d = "x\n\"\x41\101 // /*\\"; e = bare; f = 0; };'
    expected = {"a": 31, "b": 15, "c": -5, "d": 'x\n"AA // /*\\', "e": "bare", "f": 0}
    assert write(tmp_path, tsdl(env)).env == expected


def test_given_metadata_replaces_the_file(tmp_path):
    (tmp_path / "stream").write_bytes(PACKETS.packet(0, [tick(7)]))
    assert numbers(open_trace(tmp_path, metadata=TEXT)) == [7]
    (tmp_path / "metadata").write_text("rubbish")
    assert numbers(open_trace(str(tmp_path), metadata=TEXT)) == [7]


def test_missing_metadata(tmp_path):
    with pytest.raises(InputError, match="metadata: No such file or directory; give the folder"):
        open_trace(tmp_path)
    (tmp_path / "stream").write_bytes(PACKETS.packet(0, [tick(7)]))
    with pytest.raises(InputError, match="the packets here cannot be decoded without it"):
        open_trace(tmp_path)


DOUBLING = "typedef u8 t0;" + "".join(
    f"typedef struct {{ t{i} a, b; }} t{i + 1};" for i in range(50)
)
ERRORS = {
    "line 1: the metadata is empty": "",
    "line 1: there is no 'trace' block": "env {};",
    "line 1: trace: 'byte_order' must be": "trace { major = 1; };",
    "line 1: trace: 'uuid' is not a UUID": 'trace { byte_order = le; uuid = "x"; };',
    "line 3: the metadata is cut short": tsdl("event {\nname = e;"),
    "line 3: the comment is never closed": tsdl("\n/* open"),
    "line 2: the string has no closing quote": tsdl('env { a = "open; };'),
    "line 4: expected ';', found '}'": tsdl("env {\na = 1\n};"),
    "line 2: the type 'u9' is not declared": payload("u9 x;"),
    "line 2: the field 'x' is declared twice": payload("u8 x; u8 x;"),
    "line 3: 'n' names no earlier integer": payload("\nu8 v[n];\nu8 n;"),
    "line 2: 'v.n' names no earlier integer": payload("struct { u8 n; } v[0]; u8 w[v.n];"),
    "line 2: the variant's tag is not an enum": payload("u8 t; variant <t> { u8 a; } v;"),
    "line 2: a variant is used without a tag": payload("variant { u8 a; } v;"),
    "line 2: integer: the size is 128 bits": payload("integer { size = 128; } x;"),
    "line 2: integer: the alignment 3": payload("integer { size = 8; align = 3; } x;"),
    "line 2: clock: the frequency is not positive": tsdl("clock { name = c; freq = 0; };"),
    "line 2: event: the stream 4 is not": tsdl("event { name = a; stream_id = 4; };"),
    "line 2: types are nested more than 64": payload("struct {" * 5000),
    "line 2: types are nested": payload("u8 v" + "[1]" * 5000 + ";"),
    "line 2: event: the trace has more than 100,000": payload(DOUBLING + "t50 x;"),
    "more than 100,000 fields and labels": payload(
        "enum : u32 {" + "".join(f"l{n} = {n} ... {9999 - n}," for n in range(5000)) + "} e;"
    ),
    "it is larger than 16 MiB": " " * (17 << 20),
    "line 1: the metadata has more than 3,000,000 tokens": ";" * 4_000_000,
    "the packet at byte 512 is cut short": FORMS["packets-le"][:600],
}


@pytest.mark.parametrize("message", ERRORS)
@pytest.mark.slow
def test_errors_give_the_line_and_the_cause(tmp_path, message):
    with pytest.raises(InputError, match=re.escape(message)):
        write(tmp_path, ERRORS[message])


def test_damaged_metadata_opens_or_names_a_line(tmp_path):
    (tmp_path / "stream").write_bytes(PACKETS.packet(0, [tick(7)]))
    rng = random.Random(2)
    words = re.findall(rb"\w+|\W+", TEXT)
    refused = 0
    for _ in range(600):
        changed = words[: rng.randrange(1, len(words))] if rng.random() < 0.3 else words[:]
        changed[rng.randrange(len(changed))] = rng.choice(words)
        try:
            list(open_trace(tmp_path, metadata=b"".join(changed)).events())
        except InputError as error:
            assert re.search(r"metadata: line \d+: \w*", str(error))
            refused += 1
    assert 0 < refused < 600


STREAM = PACKETS.packet(0, [tick(0)]) + PACKETS.packet(1, [tick(1), table(2, [])])
STREAM += PACKETS.packet(2, [tick(3)])


def test_metadata_cut_at_any_byte(tmp_path):
    first_whole = TEXT.index(b"}; };", TEXT.index(b"app:tick")) + 4
    for size in range(first_whole - 400, len(TEXT) - 3):
        line = TEXT[:size].rstrip().count(b"\n") + 1
        try:
            trace = write(tmp_path, TEXT[:size], stream=STREAM)
        except InputError as error:
            assert size < first_whole and f"metadata: line {line}: " in str(error)
            continue
        assert numbers(trace) == ([0, 1, 3] if size >= first_whole else [])
        assert trace.damage
        if size > first_whole + 2:
            assert (trace.damage[0].code, trace.damage[0].line) == ("bad-metadata", line)


@pytest.mark.parametrize("wrong", [b"u3 n;", b"u32 n", b"u32 v[none];", b"\0" * 50, b"u32 n; {"])
def test_a_malformed_event_costs_only_that_type(tmp_path, wrong):
    metadata = TEXT.replace(b"struct { u32 n; };", b"struct { %s };" % wrong)
    data = PACKETS.packet(0, [table(1, [5]), tick(2)]) + PACKETS.packet(1, [table(3, [])])
    trace = write(tmp_path, metadata, stream=data)
    assert numbers(trace) == [1, 3]
    assert [(damage.code, damage.line) for damage in trace.damage] == [
        ("bad-metadata", 17),
        ("bad-event-id", None),
    ]


def test_a_zeroed_packet_of_metadata_costs_only_what_it_held(tmp_path):
    more = "".join(f"event {{ name = e{n}; id = {n}; }};\n" for n in range(2, 80)).encode()
    wrapped = bytearray(packetized("<", TEXT + more))
    wrapped[-1536:-1024] = bytes(512)
    trace = write(tmp_path, bytes(wrapped), stream=STREAM)
    assert numbers(trace) == [0, 1, 2, 3]
    assert {"e2", "e79"} < set(trace.names) and 69 <= len(trace.names) < 80
    assert "has the wrong magic number" in trace.damage[0].cause


def test_events_are_not_read_without_a_stream_block_that_was_lost(tmp_path):
    with pytest.raises(InputError, match="line 9: "):
        write(tmp_path, TEXT.replace(b"stream {", b"stre@m {"), stream=STREAM)
