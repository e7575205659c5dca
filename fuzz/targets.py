"""What is fuzzed. Each target takes any bytes, and fails if a promise does not hold for them."""

import functools
import json
import random
import shutil
import struct
import zlib
from itertools import islice

import direct
from ctf.builder import printed
from ctf.random_traces import RandomTrace

from forktail.ctf import _decoder, folders, open_trace, request
from forktail.ctf.model import MetadataError
from forktail.ctf.printing import Style
from forktail.ctf.tsdl.writer import Declarations

_BARE = "trace { byte_order = le; }; typealias integer { size = 8; } := u8;"
# What the random traces never have: no packets, no clock, values of no width, and the like.
_ODD_TSDL = [
    "event { name = e; fields := struct { string s; }; };",
    """event { name = e; fields := struct {
        u8 n; struct {} v[n][n]; integer { size = 1; } b[n]; }; };""",
    """event { name = e; fields := struct { u8 n; floating_point { exp_dig = 3; mant_dig = 4; } f;
        integer { size = 8; align = 1; encoding = UTF8; } a[n];
        integer { size = 8; align = 16; encoding = UTF8; } b[3];
        integer { size = 64; } big; u8 v[big];
        integer { size = 5; signed = 1; base = 2; } two;
        integer { size = 9; base = 8; } eight; }; };""",
    """clock { name = c; freq = 3; offset_s = -100; }; stream {
        packet.context := struct { u8 timestamp_begin, timestamp_end, packet_size, packet_seq_num,
            events_discarded, n; string s; };
        event.header := struct { u8 id; u8 timestamp; u8 m; }; };
        event { name = a; id = 0; fields := struct { u8 v[stream.packet.context.n]; }; };
        event { name = b; id = 9; context := struct { u8 s; }; fields := struct { u8 v[m]; }; };""",
]


def _odd_ctf2():
    def byte(kind, **more):
        return {"type": f"fixed-length-{kind}", "length": 8, "byte-order": "big-endian", **more}

    def at(purpose, *path):
        return {f"{purpose}-field-location": {"path": [*path]}}

    def struct_of(**members):
        classes = [{"name": name, "field-class": type} for name, type in members.items()]
        return {"type": "structure", "member-classes": classes}

    number = {"type": "variable-length-unsigned-integer"}
    options = [
        {"field-class": "n", "selector-field-ranges": [[0, 9]]},
        {"field-class": byte("unsigned-integer"), "selector-field-ranges": [[5, 200]]},
    ]
    payload = struct_of(
        flags=byte(
            "bit-map", flags={"a": [[0, 3]], "b": [[2, 7]]}, **{"bit-order": "first-to-last"}
        ),
        on=byte("boolean"),
        n={"type": "optional", "field-class": "n", **at("selector", "on")},
        v={"type": "variant", "options": options, **at("selector", "n")},
        inner=struct_of(blob={"type": "dynamic-length-blob", **at("length", None, "v")}),
        text={"type": "dynamic-length-string", "encoding": "utf-16le", **at("length", "n")},
    )
    header = struct_of(time=number | {"roles": ["default-clock-timestamp"]})
    fragments = [
        {"type": "preamble", "version": 2},
        {"type": "field-class-alias", "name": "n", "field-class": number},
        {"type": "clock-class", "id": "c", "frequency": 1},
        {
            "type": "data-stream-class",
            "default-clock-class-id": "c",
            "event-record-header-field-class": header,
        },
        {"type": "event-record-class", "payload-field-class": payload},
    ]
    return "".join(f"\x1e{json.dumps(fragment)}\n" for fragment in fragments).encode()


def _in_packets(text, version):
    parts = [text[start : start + 500] for start in range(0, len(text), 500)]
    sizes = ((37 + len(part)) * 8 for part in parts)
    heads = (struct.pack("<I20xII3xBx", 0x75D11D57, bits, bits, version) for bits in sizes)
    return b"".join(head + part for head, part in zip(heads, parts, strict=True))


_TRACES = [RandomTrace(seed, packets=3, events=4) for seed in range(24)]
_ODD = [*((_BARE + text).encode() for text in _ODD_TSDL), _odd_ctf2()]
_METADATA = [*(trace.metadata() for trace in _TRACES), *_ODD]
# In the decoder's input, this parts one stream file from the next.
_NEXT_FILE = b"FILE"
_NOISE = random.Random(1).randbytes(64).translate(bytes(range(4)) * 64)


# Compiling would take most of the decoder's time.
compile_metadata = folders.compile_metadata = functools.lru_cache(64)(folders.compile_metadata)


def _read(trace, choice, folder):
    """One of the outputs, which must agree with the count."""
    count = trace.check().events
    if choice == 0:
        assert printed(trace, Style.DATE).count("\n") == count
    elif choice == 1:
        assert len([*map(json.loads, printed(trace, Style.JSON).split("\n")[:-1])]) == count
    elif choice in (2, 3):
        assert len([*trace.events(packed=choice == 3)]) == count
    elif choice == 4:
        assert all(len(column) == count for column in trace.columns().values())
    elif choice == 5 and (start := trace.start_ns) is not None:
        assert trace.count(begin=start + 5000, end=start + 10**9) <= count
    elif choice == 6:
        verdict = trace.repair(folder / "repaired")
        try:
            repaired = open_trace(folder / "repaired")
            assert repaired.count() + verdict.unwritten == count or repaired.damage
            assert {damage.code for damage in repaired.damage} <= {"missing-packets", "zeroed"}
        finally:
            shutil.rmtree(folder / "repaired")


def decoder(data, folder):
    """Three bytes choose the metadata, the output and the window. The rest are stream files."""
    which, choice, window = data[:3].ljust(3, b"\0")
    files = [*data[3:].split(_NEXT_FILE, 1), b""]
    # The whole reader is mostly Python and files, and would leave the C a hundredth of the time.
    if zlib.crc32(data) % 32:
        return direct.decode(
            compile_metadata(_METADATA[which % len(_METADATA)]), files, choice, window
        )
    (folder / "trace").mkdir(exist_ok=True)
    (folder / "trace/metadata").write_bytes(_METADATA[which % len(_METADATA)])
    for name, content in zip("ab", files, strict=False):
        (folder / "trace" / name).write_bytes(content)
    request._SMALLEST_WINDOW, request._LARGEST_WINDOW = 1, window or 1 << 18
    return _read(open_trace(folder / "trace"), choice % 7, folder)


def _metadata(data, folder):
    """Metadata gives a message, or a plan that the decoder and the writer accept."""
    try:
        plan = compile_metadata(data)
    except MetadataError as error:
        assert str(error)
        return
    Declarations(plan, "clock")
    _decoder.read_head(plan.loaded, plan.signature + _NOISE)
    if len(data) % 4:
        return
    (folder / "trace").mkdir(exist_ok=True)
    (folder / "trace/a").write_bytes(plan.signature + _NOISE)
    (folder / "trace/metadata").write_bytes(data)
    _read(open_trace(folder / "trace"), len(data) // 4 % 5, folder)


def seeds(target):
    if target == "decoder":
        files = [_NEXT_FILE.join(islice(trace.files().values(), 2)) for trace in _TRACES]
        for which, content in enumerate([*files, *[_NOISE] * len(_ODD)]):
            yield from (bytes([which, choice, 40 * (choice % 2)]) + content for choice in range(7))
        return
    own = [text for text in _METADATA if text.startswith(b"\x1e") == (target == "ctf2")]
    shortest = sorted(own, key=len)[:8]
    yield from shortest
    yield _in_packets(shortest[0], 2 if target == "ctf2" else 1)


TARGETS = {"decoder": decoder, "tsdl": _metadata, "ctf2": _metadata}
