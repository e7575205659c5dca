"""Writes small traces. Nothing here shares code with the reader."""

import struct
import uuid
import zlib

from forktail.ctf import open_trace
from forktail.ctf.printing import print_events

UUID = uuid.UUID("6f1c2b0e-93d4-4a57-8be1-5c07a2d9f344")
SIGNATURE = struct.pack("<I", 0xC1FC1FC1) + UUID.bytes
EPOCH_NS = 1_700_000_000 * 10**9

ALIASES = "".join(
    f"typealias integer {{ size = {bits}; align = 8; signed = {signed}; }} := {letter}{bits}; "
    for bits in (8, 16, 32, 64)
    for letter, signed in (("u", "false"), ("s", "true"))
)


def tsdl(body, order="le"):
    """Metadata in which `body` starts on line 2."""
    trace = f"trace {{ major = 1; minor = 8; byte_order = {order}; }};"
    return f"/* CTF 1.8 */ {ALIASES}{trace}\n{body}\n"


def payload(fields, order="le"):
    return tsdl(f'event {{ name = "e"; fields := struct {{ {fields} }}; }};', order)


def write(folder, metadata, **streams):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "metadata").write_bytes(metadata.encode() if isinstance(metadata, str) else metadata)
    for name, data in streams.items():
        (folder / name).write_bytes(data)
    return open_trace(folder)


def pack_bits(order, *fields):
    """Packs (value, bits) pairs with no gaps, and fills the last byte with zeros."""
    digits = [format(value % (1 << bits), f"0{bits}b") for value, bits in fields]
    size = -(-sum(bits for _, bits in fields) // 8)
    if order == "le":
        return int("".join(reversed(digits)), 2).to_bytes(size, "little")
    return int("".join(digits).ljust(size * 8, "0"), 2).to_bytes(size, "big")


class Packets:
    """A trace of variable-sized packets, with or without checksums."""

    def __init__(self, checksummed=True):
        self.checksummed = checksummed
        self.head_bytes = 76 if checksummed else 72
        self.metadata = f"""/* CTF 1.8 */ {ALIASES}
trace {{
    major = 1; minor = 8; byte_order = le; uuid = "{UUID}";
    packet.header := struct {{ u32 magic; u8 uuid[16]; u32 stream_id; }};
}};
env {{ tracer_name = "test"; version = 3; }};
clock {{ name = mono; freq = 1000000000; offset_s = {EPOCH_NS // 10**9}; }};
typealias integer {{ size = 64; align = 8; map = clock.mono.value; }} := time;
stream {{
    id = 0;
    packet.context := struct {{
        time timestamp_begin; time timestamp_end; u64 content_size; u64 packet_size;
        u64 packet_seq_num; u64 events_discarded; {"u32 crc32;" if checksummed else ""}
    }};
    event.header := struct {{ u16 id; time timestamp; }};
}};
event {{ name = "app:tick"; id = 0; stream_id = 0; fields := struct {{ u32 n; }}; }};
event {{
    name = "app:table"; id = 1; stream_id = 0;
    fields := struct {{ u32 n; u32 count; u64 sizes[count]; string names[count]; }};
}};
"""

    def packet(self, sequence, events, discarded=0, padding=0):
        times = [struct.unpack_from("<Q", event, 2)[0] for event in events] or [0]
        body = b"".join(events)
        bits = (self.head_bytes + len(body)) * 8
        context = times[0], times[-1], bits, bits + padding * 8, sequence, discarded
        head = SIGNATURE + struct.pack("<I6Q", 0, *context)
        checksum = struct.pack("<I", zlib.crc32(head + body)) if self.checksummed else b""
        return head + checksum + body + bytes(padding)


def tick(n, time=None):
    return struct.pack("<HQI", 0, 1000 + n if time is None else time, n)


def table(n, sizes):
    head = struct.pack(f"<HQII{len(sizes)}Q", 1, 1000 + n, n, len(sizes), *sizes)
    return head + b"".join(b"size %d\0" % size for size in sizes)


def numbers(trace, *args):
    return [event.fields["n"] for event in trace.events(*args)]


def printed(trace, style=0):
    pieces = []
    print_events(trace, trace.request(), style, pieces.append, lambda _: None)
    return b"".join(pieces).decode()


def patched(data, offset, new):
    return data[:offset] + new + data[offset + len(new) :]
