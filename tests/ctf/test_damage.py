"""Damage costs only the packets that it touches, is reported, and never makes up an event."""

import random
import struct

import pytest
from ctf.builder import Packets, numbers, table, tick, write

CHECKED, UNCHECKED = Packets(), Packets(checksummed=False)
either_kind = pytest.mark.parametrize("packets", [CHECKED, UNCHECKED], ids=["crc", "no-crc"])

TICK_BYTES = len(tick(0))
STREAM_ID, CONTENT_SIZE, PACKET_SIZE = 20, 40, 48
FIRST, SECOND, THIRD = (list(range(start, start + 10)) for start in (0, 10, 20))


def three(packets):
    return [packets.packet(i, [tick(n) for n in ns]) for i, ns in enumerate((FIRST, SECOND, THIRD))]


def patched(data, offset, new):
    return data[:offset] + new + data[offset + len(new) :]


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
    ("code", "offset", "words"),
    [
        ("bad-event-id", 1, "does not declare"),
        ("bad-time", 8, "outside"),
        ("bad-length", 17, "(event 'app:table', field 'sizes')"),
    ],
)
def test_events_before_a_fault_are_kept_without_checksums(tmp_path, code, offset, words):
    start = UNCHECKED.head_bytes + TICK_BYTES
    a = patched(UNCHECKED.packet(0, [tick(0), table(1, [9]), tick(2)]), start + offset, b"\x7f")
    trace = write(tmp_path, UNCHECKED.metadata, stream=a + UNCHECKED.packet(1, [tick(3)]))
    assert numbers(trace) == [0, 3]
    assert places(trace) == [(code, start, len(a) - start)]
    assert words in trace.damage[0].cause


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


def test_a_file_that_vanishes_is_damage(tmp_path):
    trace = write(tmp_path, CHECKED.metadata, stream=b"".join(three(CHECKED)))
    events = trace.events()
    next(events)
    (tmp_path / "stream").unlink()
    assert [event.fields["n"] for event in events] == FIRST[1:]
    assert [damage.code for damage in trace.damage] == ["unreadable"]


def test_recovery_among_many_false_headers(tmp_path):
    head = patched(CHECKED.packet(0, []), CONTENT_SIZE, struct.pack("<2Q", 10**6, 10**6))
    trace = write(tmp_path, CHECKED.metadata, stream=head * 4000 + b"".join(three(CHECKED)))
    assert numbers(trace) == FIRST + SECOND + THIRD
    assert sum(damage.bytes for damage in trace.damage) == len(head) * 4000


def spoil(rng, packet):
    at, count = rng.randrange(len(packet)), rng.choice([1, 4, 50, 300])
    rest = packet[at + count :]
    lost = len(packet) - at - len(rest)
    middle = rng.choice([bytes(lost), rng.randbytes(lost), b"", rng.randbytes(2 * count)])
    return packet[:at] + middle + rest


@either_kind
def test_random_damage_spares_every_untouched_packet(tmp_path, packets):
    for seed in range(300):
        rng = random.Random(seed)
        data, originals = b"", []
        for sequence in range(8):
            ns = range(sequence * 100, sequence * 100 + rng.randrange(1, 20))
            events = [rng.choice([tick(n), table(n, [n] * rng.randrange(9))]) for n in ns]
            packet = packets.packet(sequence, events)
            written = spoil(rng, packet) if rng.random() < 0.3 else packet
            data += written
            originals.append((packet, ns))
        expected = [n for packet, ns in originals if packet in data for n in ns]
        trace = write(tmp_path, packets.metadata, stream=data)
        read = numbers(trace)
        if packets.checksummed:
            assert read == expected, seed
            intact = sum(len(packet) for packet, _ in originals if packet in data)
            assert sum(damage.bytes for damage in trace.damage) == len(data) - intact, seed
        else:
            remaining = iter(read)
            assert all(n in remaining for n in expected), seed
