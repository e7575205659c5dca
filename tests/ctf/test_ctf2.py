"""What CTF 2 has that 1.8 lacks, and the errors in its metadata."""

import json
import math
import re
import struct

import pytest
from ctf.builder import printed, write
from ctf.random_traces import RandomTrace, seen

from forktail.ctf.printing import Style
from forktail.errors import InputError

PREAMBLE, STREAM = {"type": "preamble", "version": 2}, {"type": "data-stream-class"}


def fixed(kind="unsigned-integer", length=8, order="little", **more):
    more = {name.replace("_", "-"): value for name, value in more.items()}
    return {
        "type": f"fixed-length-{kind}",
        "length": length,
        "byte-order": f"{order}-endian",
    } | more


U8, VARINT = fixed(), {"type": "variable-length-unsigned-integer"}


def structure(**members):
    classes = [{"name": name, "field-class": type} for name, type in members.items()]
    return {"type": "structure", "member-classes": classes}


def dynamic(kind, *path, **origin):
    field = {"type": f"dynamic-length-{kind}", "length-field-location": {"path": path, **origin}}
    return field | ({"element-field-class": U8} if kind == "array" else {})


def variant(tag, *types):
    options = [{"field-class": t, "selector-field-ranges": [[n, n]]} for n, t in enumerate(types)]
    return {"type": "variant", "selector-field-location": {"path": [tag]}, "options": options}


def optional(tag, type, ranges=None):
    field = {"type": "optional", "selector-field-location": {"path": [tag]}, "field-class": type}
    return field | ({"selector-field-ranges": ranges} if ranges else {})


def fragments(*each):
    return "".join(f"\x1e{json.dumps(fragment)}\n" for fragment in each)


def payload(**members):
    event = {"type": "event-record-class", "name": "e", "payload-field-class": structure(**members)}
    return fragments(PREAMBLE, STREAM, event)


def decode(folder, metadata, data):
    trace = write(folder, metadata, stream=data)
    values = [event.fields for event in trace.events()]
    assert trace.damage == []
    return values


def test_variable_length_integers(tmp_path):
    metadata = payload(u=VARINT, s={"type": "variable-length-signed-integer"})
    data = b"\xb4\xc7\x72" * 2 + b"\xff" * 9 + b"\1" + b"\x80" * 9 + b"\x7f"
    assert decode(tmp_path, metadata, data) == [
        {"u": 1876916, "s": -220236},
        {"u": 2**64 - 1, "s": -(2**63)},
    ]
    trace = write(tmp_path, metadata, stream=b"\xff" * 9 + b"\2\0")
    assert (trace.count(), trace.damage[0].code, trace.damage[0].field) == (0, "bad-integer", "u")


def test_bit_orders_and_half_floats(tmp_path):
    metadata = payload(
        a=fixed(length=16, bit_order="last-to-first"),
        b=fixed(length=16, order="big", bit_order="first-to-last"),
        c=fixed(length=16, order="big", bit_order="last-to-first"),
        halves={"type": "static-length-array", "length": 4}
        | {"element-field-class": fixed("floating-point-number", 16)},
    )
    halves = [-1.5, 65504.0, 2.0**-24, math.inf]
    (values,) = decode(tmp_path, metadata, b"\x01\x03" * 3 + struct.pack("<4e", *halves))
    assert values == {"a": 0x80C0, "b": 0xC080, "c": 0x0103, "halves": halves}


def test_new_kinds_in_every_output(tmp_path):
    metadata = payload(
        on=fixed("boolean"),
        bits=fixed("bit-array"),
        flags=fixed("bit-map", flags={"low": [[0, 3]], "top": [[7, 7]]}),
        some=optional("on", U8),
        none=optional("bits", U8, ranges=[[0, 1]]),
        blob=dynamic("blob", "some"),
        wide={"type": "static-length-string", "length": 8, "encoding": "utf-16le"},
    )
    data = b"\4\xab\x11\2\xca\xfe" + "é🦀".encode("utf-16le") + b"\0\xd8"
    head = {"on": True, "bits": 0xAB, "some": 2, "none": None, "wide": "é🦀\ufffd"}
    assert decode(tmp_path, metadata, data) == [
        head | {"flags": (17, ("low",)), "blob": b"\xca\xfe"}
    ]
    trace = write(tmp_path, metadata, stream=data)
    assert printed(trace) == (
        'e: { on = true, bits = 0xAB, flags = ( "low" : container = 0x11 ), some = { 2 }, '
        'none = <none>, blob = { CA FE }, wide = "é🦀\ufffd" }\n'
    )
    rest = {"flags": {"value": 17, "labels": ["low"]}, "blob": [0xCA, 0xFE]}
    assert json.loads(printed(trace, Style.JSON))["fields"] == head | rest


def test_field_locations(tmp_path):
    rows = structure(n=U8, v=dynamic("array", "rows", "n", origin="event-record-payload"))
    metadata = payload(
        tag=U8,
        size=variant("tag", structure(n=U8), structure(n=fixed(length=16))),
        inner=structure(text=dynamic("string", None, "size", "n")),
        rows={"type": "static-length-array", "length": 2, "element-field-class": rows},
    )
    first, second = decode(tmp_path, metadata, b"\0\2hi\1\7\0" + b"\1\3\0abc\0\2\5\6")
    assert (first["inner"], [row["v"] for row in first["rows"]]) == ({"text": "hi"}, [[7], []])
    assert (second["inner"], [row["v"] for row in second["rows"]]) == (
        {"text": "abc"},
        [[], [5, 6]],
    )


def test_a_length_that_is_absent_is_not_that_of_the_event_before(tmp_path):
    metadata = payload(on=fixed("boolean"), n=optional("on", U8), v=dynamic("array", "n"))
    assert [each["v"] for each in decode(tmp_path, metadata, b"\1\1\7" + b"\0")] == [[7], []]


def test_aliases_and_names_kept_as_they_are(tmp_path):
    alias = {"type": "field-class-alias", "name": "byte", "field-class": U8}
    metadata = payload(**{"_a b": "byte"}).replace("\n", "\n" + fragments(alias), 1)
    assert decode(tmp_path, metadata, b"\5") == [{"_a b": 5}]


def in_packets(text, more=b""):
    """As LTTng 2.15 wraps it, unless the header has `more`."""
    parts = [text[start : start + 400] for start in range(0, len(text), 400)]
    header = struct.Struct("<I20xII3x2B")
    heads = (header.pack(0x75D11D57, (37 + len(more + p)) * 8, 4096, 2, 0) + more for p in parts)
    return b"".join((head + p).ljust(512, b"\0") for head, p in zip(heads, parts, strict=True))


FORMS = {
    "packets": in_packets,
    "packets with long headers": lambda text: in_packets(text, struct.pack("<3xI", 352)),
    "bom and crlf": lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_forms(tmp_path, form):
    made = RandomTrace(3, ctf2=True)
    assert seen(write(tmp_path, form(made.metadata()), **made.files()).events()) == made.events


def test_metadata_cut_short_keeps_the_whole_types(tmp_path):
    made = next(each for seed in range(99) if len((each := RandomTrace(seed, True)).types) > 2)
    trace = write(tmp_path, made.metadata()[:-20], **made.files())
    read = seen(trace.events())
    assert read and all(event in made.events for event in read)
    assert trace.damage[0].cause == f"line {4 + len(made.types)}: the fragment is cut short"


DOUBLING = [
    {"type": "field-class-alias", "name": f"t{n + 1}", "field-class": structure(a=t, b=t)}
    for n, t in enumerate([U8, *(f"t{n}" for n in range(1, 40))])
]
DEEP = U8
for _ in range(70):
    DEEP = structure(a=DEEP)
ERRORS = {
    "line 1: the fragment: 'type' is missing": "\x1e{}",
    "line 1: data-stream-class: the first fragment must be": fragments(STREAM),
    "line 1: preamble: version 3 is not": fragments(PREAMBLE | {"version": 3}),
    "the extensions of 'x' are not": fragments(PREAMBLE | {"extensions": {"x": {"zip": 1}}}),
    "line 2: the record separator": payload().replace("\x1e", ""),
    "line 4: the fragment is not JSON: expecting value": fragments(PREAMBLE) + '\x1e{\n\n"a": ?}',
    "line 3: event-record-class 'e', field 'x': the alias 'u9' is not": payload(x="u9"),
    "field 'x': 'length' is not an integer": payload(x=fixed(length=True)),
    "field 'x': the length is 65 bits": payload(x=fixed(length=65)),
    "field 'x': 'odd' is not a known type": payload(x={"type": "odd"}),
    "-enumeration' is from a draft": payload(x=fixed("signed-enumeration")),
    "'length-field-location' is from a draft": payload(
        x={"type": "dynamic-length-blob", "length-field-location": ["event-record-payload", "n"]}
    ),
    "in place of an 'id' is from a draft": fragments(
        PREAMBLE, {"type": "clock-class", "name": "c", "frequency": 1}
    ),
    "field 'x': 'middle-endian' is not a known byte-order": payload(x=fixed(order="middle")),
    "line 3: 'n' names no earlier integer": payload(v=dynamic("blob", "n"), n=U8),
    "line 3: 'n' names no earlier boolean": payload(n=U8, v=optional("n", U8)),
    "line 3: '(parent).n' names no": payload(n=U8, v=dynamic("blob", None, "n")),
    "line 3: types are nested more than 64": payload(x=DEEP),
    "line 2: types are nested": fragments(PREAMBLE) + "\x1e" + "[" * 100_000,
    "a fragment is larger than 4 MiB": fragments(PREAMBLE | {"a": " " * (5 << 20)}),
    "more than 100,000": payload(x="t40").replace("\n", "\n" + fragments(*DOUBLING), 1),
}


@pytest.mark.parametrize("message", ERRORS)
def test_errors_give_the_line_and_the_cause(tmp_path, message):
    with pytest.raises(InputError, match=re.escape(message)):
        write(tmp_path, ERRORS[message])
