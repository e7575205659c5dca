"""Damage costs only the packets that it touches, is reported, and never makes up an event."""

import os
import struct

import pytest
from ctf.builder import EPOCH_NS, Packets, numbers, patched, payload, table, tick, tsdl, write

CHECKED, UNCHECKED = Packets(), Packets(checksummed=False)
either_kind = pytest.mark.parametrize("packets", [CHECKED, UNCHECKED], ids=["crc", "no-crc"])

TICK_BYTES = len(tick(0))
STREAM_ID, BEGIN, END, CONTENT_SIZE, PACKET_SIZE, SEQUENCE, DISCARDED = 20, 24, 32, 40, 48, 56, 64
FIRST, SECOND, THIRD = (list(range(start, start + 10)) for start in (0, 10, 20))


def three(packets):
    return [packets.packet(i, [tick(n) for n in ns]) for i, ns in enumerate((FIRST, SECOND, THIRD))]


def places(trace):
    return [(damage.code, damage.offset, damage.bytes) for damage in trace.damage]


@either_kind
@pytest.mark.parametrize(
    ("code", "offset", "new"),
    [
        ("bad-magic", 1, b"?"),
        ("bad-uuid", 9, b"?"),
        ("bad-stream-id", STREAM_ID, b"\7"),
        ("bad-size", CONTENT_SIZE + 6, b"\1"),
        ("bad-size", PACKET_SIZE, bytes(8)),
        ("zeroed", 0, bytes(200)),
    ],
)
def test_a_bad_header_costs_its_packet(tmp_path, packets, code, offset, new):
    a, b, c = three(packets)
    trace = write(tmp_path, packets.metadata, stream=a + patched(b, offset, new) + c)
    assert numbers(trace) == numbers(trace) == FIRST + THIRD
    assert places(trace) == [(code, len(a), len(b))]
    assert trace.damage[0].file == "stream"


def test_the_checksum_catches_a_flip_in_any_byte(tmp_path):
    a, b, c = three(CHECKED)
    for offset in range(len(b)):
        flipped = patched(b, offset, bytes([b[offset] ^ 1 << offset % 8]))
        trace = write(tmp_path, CHECKED.metadata, stream=a + flipped + c)
        assert numbers(trace) == FIRST + THIRD
        assert [place[1:] for place in places(trace)] == [(len(a), len(b))]
    assert trace.damage[0].code == "bad-checksum"


@either_kind
def test_a_file_cut_at_any_byte(tmp_path, packets):
    a, b, _ = three(packets)
    for size in range(1, len(b)):
        trace = write(tmp_path, packets.metadata, stream=a + b[:size])
        whole = 0 if packets.checksummed else max(0, size - packets.head_bytes) // TICK_BYTES
        assert numbers(trace) == FIRST + SECOND[:whole]
        ((code, offset, count),) = places(trace)
        assert (code, offset + count) == ("truncated", len(a) + size)


@either_kind
def test_writing_resumes_after_half_a_packet(tmp_path, packets):
    a, b, c = three(packets)
    half = b[: packets.head_bytes + 3 * TICK_BYTES + 5]
    trace = write(tmp_path, packets.metadata, stream=a + half + c)
    assert numbers(trace) == FIRST + ([] if packets.checksummed else SECOND[:3]) + THIRD
    assert len(trace.damage) == 1


def test_a_size_too_large_does_not_swallow_the_next_packet(tmp_path):
    a, b, c = three(UNCHECKED)
    greedy = patched(a, PACKET_SIZE, struct.pack("<Q", len(a + b) * 8))
    trace = write(tmp_path, UNCHECKED.metadata, stream=greedy + b + c)
    assert numbers(trace) == FIRST + SECOND + THIRD
    assert places(trace) == [("truncated", len(a), 0)]


@pytest.mark.parametrize(
    ("code", "offset", "words", "field"),
    [
        ("bad-event-id", 1, "the id 32513, which the metadata does not declare", None),
        ("bad-time", 8, "outside", None),
        ("bad-length", 17, "a length of 2,130,706,433", "sizes"),
    ],
)
def test_events_before_a_fault_are_kept_without_checksums(tmp_path, code, offset, words, field):
    start = UNCHECKED.head_bytes + TICK_BYTES
    a = patched(UNCHECKED.packet(0, [tick(0), table(1, [9]), tick(2)]), start + offset, b"\x7f")
    trace = write(tmp_path, UNCHECKED.metadata, stream=a + UNCHECKED.packet(1, [tick(3)]))
    assert numbers(trace) == [0, 3]
    assert places(trace) == [(code, start, len(a) - start)]
    (damage,) = trace.damage
    assert words in damage.cause and (damage.field, damage.after) == (field, "app:tick")
    assert (damage.begin_ns, damage.end_ns) == (EPOCH_NS + 1000, EPOCH_NS + 1002)


def test_zeros_inside_a_packet_make_no_events(tmp_path):
    values = [0x01010101 + n for n in range(300)]
    data = UNCHECKED.packet(0, [tick(n) for n in values])
    for start in range(127 * TICK_BYTES, 130 * TICK_BYTES):
        zeroed = patched(data, UNCHECKED.head_bytes + start, bytes(512))
        trace = write(tmp_path, UNCHECKED.metadata, stream=zeroed)
        assert numbers(trace) == values[: start // TICK_BYTES]
        assert len(trace.damage) == 1


@either_kind
def test_missing_packets(tmp_path, packets):
    a, b = packets.packet(5, [tick(0)]), packets.packet(8, [tick(1)])
    trace = write(tmp_path, packets.metadata, stream=a + b)
    assert numbers(trace) == [0, 1]
    assert places(trace) == [("missing-packets", len(a), 0)]
    assert trace.damage[0].cause.startswith("2 packets are missing")


def test_a_repeated_packet_is_reported(tmp_path):
    a = CHECKED.packet(0, [tick(0)])
    trace = write(tmp_path, CHECKED.metadata, stream=a + a)
    assert numbers(trace) == [0, 0]
    assert places(trace) == [("out-of-order", len(a), 0)]


@pytest.mark.parametrize(("data", "code"), [(bytes(500), "zeroed"), (b"\xff" * 500, "bad-magic")])
def test_a_stream_with_nothing_left_is_not_taken_for_a_stray_file(tmp_path, data, code):
    trace = write(tmp_path, CHECKED.metadata, stream=data)
    assert (numbers(trace), places(trace)) == ([], [(code, 0, 500)])


@pytest.mark.parametrize("harm", [os.unlink, lambda path: os.truncate(path, 10)])
def test_a_file_that_vanishes_or_shrinks_is_damage(tmp_path, harm):
    packets = (CHECKED.packet(i, [tick(i * 500 + n) for n in range(500)]) for i in range(100))
    trace = write(tmp_path, CHECKED.metadata, stream=b"".join(packets))
    events = trace.events()
    next(events)
    harm(tmp_path / "stream")
    rest = [event.fields["n"] for event in events]
    assert rest == list(range(1, len(rest) + 1)) and 499 <= len(rest) < 49_999
    assert [damage.code for damage in trace.damage] == ["unreadable"]


def test_recovery_among_many_false_headers(tmp_path):
    head = patched(CHECKED.packet(0, []), CONTENT_SIZE, struct.pack("<2Q", 10**6, 10**6))
    trace = write(tmp_path, CHECKED.metadata, stream=head * 4000 + b"".join(three(CHECKED)))
    assert numbers(trace) == FIRST + SECOND + THIRD
    assert sum(damage.bytes for damage in trace.damage) == len(head) * 4000


def test_bytes_cut_from_the_padding_do_not_cost_the_next_packet(tmp_path):
    a, b = CHECKED.packet(0, [tick(0)], padding=50), CHECKED.packet(1, [tick(1)])
    trace = write(tmp_path, CHECKED.metadata, stream=a[:-9] + b)
    assert (numbers(trace), places(trace)) == ([0, 1], [("truncated", len(a) - 50, 41)])


def test_zeros_from_the_last_event_into_the_next_packet(tmp_path):
    values = [0x01010101 + n for n in range(29)]
    a = UNCHECKED.packet(0, [table(0x01010100, [])] * 2 + [tick(n) for n in values])
    b = UNCHECKED.packet(1, [tick(1)] * 50)
    # The sector starts inside the last event's value.
    assert len(a) - 4 < 512 < len(a)
    trace = write(tmp_path, UNCHECKED.metadata, stream=patched(a + b, 512, bytes(512)))
    assert numbers(trace, "app:tick") == values[:-1]
    assert {damage.code for damage in trace.damage} == {"zeroed"}


def test_a_zeroed_page_in_a_trace_with_no_clock_and_no_packets(tmp_path):
    data = b"".join(b"word %d\0" % n for n in range(2000))
    trace = write(tmp_path, payload("string s;"), stream=patched(data, 4096, bytes(4096)))
    words = [event.fields["s"] for event in trace.events()]
    assert words == data[:4096].decode().split("\0")[:-1]
    assert [damage.code for damage in trace.damage] == ["zeroed"]


def test_zeros_that_are_values_are_kept(tmp_path):
    events = [tick(0), table(0, [0] * 2000), tick(0), tick(0)]
    trace = write(tmp_path, UNCHECKED.metadata, stream=UNCHECKED.packet(0, events, padding=4000))
    assert (numbers(trace), trace.damage) == ([0] * 4, [])


def test_time_that_goes_back_is_reported_and_costs_nothing(tmp_path):
    events = [tick(0, 10), tick(1, 50), tick(2, 40), tick(3, 30), tick(4, 60)]
    trace = write(tmp_path, UNCHECKED.metadata, stream=UNCHECKED.packet(0, events))
    assert numbers(trace) == [0, 1, 2, 3, 4]
    assert places(trace) == [("out-of-order", UNCHECKED.head_bytes + 2 * TICK_BYTES, 0)]


@pytest.mark.parametrize("field", [SEQUENCE, DISCARDED])
def test_a_damaged_counter_is_not_believed(tmp_path, field):
    a, b, c = three(UNCHECKED)
    trace = write(tmp_path, UNCHECKED.metadata, stream=a + patched(b, field + 2, b"\1") + c)
    assert numbers(trace) == FIRST + SECOND + THIRD
    assert (places(trace), trace.discarded) == ([("bad-counter", len(a), 0)], 0)


@pytest.mark.parametrize("field", [BEGIN, END])
@pytest.mark.parametrize("time", [0, 2**60])
def test_a_damaged_time_does_not_lead_a_seek_astray(tmp_path, field, time):
    packets = [UNCHECKED.packet(n, [tick(n, 10**9 + n * 10**7)], padding=4010) for n in range(64)]
    for spoiled in range(64):
        data = b"".join(packets[:spoiled]) + patched(
            packets[spoiled], field, struct.pack("<Q", time)
        )
        trace = write(tmp_path, UNCHECKED.metadata, stream=data + b"".join(packets[spoiled + 1 :]))
        events = trace.events(begin=EPOCH_NS + 12 * 10**8, end=EPOCH_NS + 14 * 10**8)
        assert {event.fields["n"] for event in events} | {spoiled} == {*range(20, 41), spoiled}


@pytest.mark.parametrize("index", [b"", b"\xc1\xf1\xdc\xc1" + bytes(range(200))])
def test_an_index_is_never_trusted(tmp_path, index):
    (tmp_path / "index").mkdir()
    files = {"stream": b"".join(three(UNCHECKED)), "index/stream.idx": index}
    trace = write(tmp_path, UNCHECKED.metadata, **files)
    assert (numbers(trace), trace.damage) == (FIRST + SECOND + THIRD, [])
    assert trace.count(begin=EPOCH_NS + 1025) == 5


def test_packets_with_no_magic_number_are_found_by_their_size(tmp_path):
    metadata = tsdl("""stream { packet.context := struct { u8 packet_size; }; };
        event { name = e; fields := struct { u8 n; }; };""")
    trace = write(tmp_path, metadata, stream=bytes([16, 1, 3, 2, 16, 3]))
    assert (numbers(trace), places(trace)) == ([1, 3], [("bad-size", 2, 2)])


@pytest.mark.parametrize(
    ("kept", "wrong", "causes"),
    [(3, 0, []), (3, 8, ["disagrees with the packet at byte 0"]), (2, 0, ["after the end of"])],
)
@pytest.mark.parametrize(
    ("header", "entry"),
    [(struct.pack(">4I", 0xC1F1DCC1, 1, 1, 72), ">3Q48x"), (b"CTFIDX\0\0\0\1\0\0\0\0", ">3Q32x")],
    ids=["today", "lttng-2.3"],
)
def test_check_compares_an_index_with_the_packets(tmp_path, header, entry, kept, wrong, causes):
    packets = three(UNCHECKED)
    size = len(packets[0])
    entries = (struct.pack(entry, n * size, size * 8 + wrong, size * 8) for n in range(3))
    (tmp_path / "index").mkdir()
    index = {"index/stream.idx": header + b"".join(entries)}
    trace = write(tmp_path, UNCHECKED.metadata, stream=b"".join(packets[:kept]), **index)
    assert trace.check().events == 10 * kept
    for damage, cause in zip(trace.damage, causes, strict=True):
        assert (damage.file, damage.code) == ("index/stream.idx", "bad-index")
        assert cause in damage.cause


@either_kind
def test_a_seek_past_the_end_of_a_cut_file_is_told_of_the_cut(tmp_path, packets):
    trace = write(tmp_path, packets.metadata, stream=b"".join(three(packets))[:-20])
    assert trace.count(begin=EPOCH_NS + 10**12) == 0
    (damage,) = trace.damage
    assert damage.cause.startswith("the file ends inside a packet")
