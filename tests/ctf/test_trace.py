"""Events, times and counters of traces that are whole."""

import resource
import struct
import subprocess
import sys

import pytest
from ctf.builder import EPOCH_NS, Packets, numbers, pack_bits, table, tick, tsdl, write

PACKETS = Packets()


def test_an_event(tmp_path):
    trace = write(tmp_path, PACKETS.metadata, main=PACKETS.packet(0, [table(5, [8, 2**64 - 1])]))
    (event,) = trace.events()
    assert (event.name, event.time_ns, event.stream) == ("app:table", EPOCH_NS + 1005, "main")
    assert event.fields["sizes"] == [8, 2**64 - 1]
    assert event.fields["names"] == ["size 8", f"size {2**64 - 1}"]
    assert event.context == {}
    assert trace.env == {"tracer_name": "test", "version": 3}
    assert (trace.checksummed, trace.damage, trace.discarded) == (True, [], 0)


def test_streams_merge_by_time_and_keep_their_own_order(tmp_path):
    a = PACKETS.packet(0, [tick(1, 10), tick(4, 30), tick(3, 30)])
    b = PACKETS.packet(0, [tick(0, 5), tick(2, 20)]) + PACKETS.packet(1, [tick(5, 40)])
    assert numbers(write(tmp_path, PACKETS.metadata, a=a, b=b, empty=b"")) == [0, 1, 2, 4, 3, 5]


@pytest.mark.parametrize("checksummed", [True, False])
def test_large_padded_and_empty_packets(tmp_path, checksummed):
    packets = Packets(checksummed)
    large = packets.packet(0, [tick(n) for n in range(5000)], padding=100)
    data = large + packets.packet(1, []) + packets.packet(2, [table(5000, [0] * 100)])
    trace = write(tmp_path, packets.metadata, stream=data)
    assert numbers(trace) == list(range(5001))
    assert (trace.checksummed, trace.damage) == (checksummed, [])


def test_name_is_a_glob(tmp_path):
    data = PACKETS.packet(0, [tick(0), table(1, [4, 5]), tick(2)])
    trace = write(tmp_path, PACKETS.metadata, stream=data)
    assert numbers(trace, "*:tick") == [0, 2]
    assert numbers(trace, "app:table") == [1]
    assert numbers(trace, "app") == []


def test_discarded_events_are_running_totals(tmp_path):
    a = PACKETS.packet(0, [tick(0)], discarded=2) + PACKETS.packet(1, [tick(1)], discarded=5)
    trace = write(tmp_path, PACKETS.metadata, a=a, b=PACKETS.packet(0, [], discarded=10))
    assert numbers(trace) == numbers(trace) == [0, 1]
    assert (trace.discarded, trace.damage) == (15, [])


def test_narrow_counters_wrap(tmp_path):
    metadata = tsdl("""stream { packet.context := struct {
        u8 packet_size; u8 packet_seq_num; u8 events_discarded; }; };
        event { name = e; fields := struct { u8 n; }; };""")
    trace = write(tmp_path, metadata, stream=bytes([32, 255, 250, 1, 32, 0, 4, 2]))
    assert [(event.fields["n"], event.time_ns) for event in trace.events()] == [
        (1, None),
        (2, None),
    ]
    assert (trace.discarded, trace.damage) == (260, [])


def test_a_32_bit_machine_s_packet_times_and_discards_wrap(tmp_path):
    metadata = tsdl("""stream { packet.context := struct {
            u32 timestamp_begin, timestamp_end, events_discarded; u8 packet_size; };
        event.header := struct { u16 timestamp; }; }; event { name = e; };""")
    times = [2**32 - 70_000 + n * 30_000 for n in range(6)]
    totals = [2**30 * n % 2**32 for n in range(6)]
    data = b"".join(
        struct.pack("<3IBH", time % 2**32, (time + 5) % 2**32, total, 120, time % 2**16)
        for time, total in zip(times, totals, strict=True)
    )
    trace = write(tmp_path, metadata, stream=data)
    assert [event.time_ns for event in trace.events()] == times
    assert [event.time_ns for event in trace.events(begin=2**32)] == times[3:]
    assert (trace.discarded, trace.damage) == (5 * 2**30, [])


@pytest.mark.parametrize("order", ["le", "be"])
def test_compact_headers_wrap_and_extend(tmp_path, order):
    body = """
        clock { name = c; freq = 3000; offset_s = 10; offset = -1500; };
        stream { event.header := struct {
            enum : integer { size = 5; } { compact = 0 ... 30, extended = 31 } id;
            variant <id> {
                struct { integer { size = 27; map = clock.c.value; } timestamp; } compact;
                struct { u32 id; integer { size = 64; map = clock.c.value; } timestamp; } extended;
            } v;
        } align(8); };
        event { name = near; id = 3; }; event { name = far; id = 70000; };"""
    cycles = [2**27 - 1, 2**27 + 2, 2**28 + 1, 2**62, 2**62 + 9]
    events = [pack_bits(order, (3, 5), (time, 27)) for time in cycles]
    events[3] = pack_bits(order, (31, 5), (0, 3), (70000, 32), (cycles[3], 64))
    read = list(write(tmp_path, tsdl(body, order), stream=b"".join(events)).events())
    assert [event.name for event in read] == ["near", "near", "near", "far", "near"]
    assert [event.time_ns for event in read] == [9_500_000_000 + c * 10**6 // 3 for c in cycles]


def test_stray_files_and_folders_are_ignored(tmp_path):
    data = PACKETS.packet(0, [tick(1)])
    (tmp_path / "index").mkdir()
    strays = {"notes.json": b"{}", "README": b"hi\n", "plot.png": b"\x89PNG\0\0\1", ".copy": data}
    trace = write(tmp_path, PACKETS.metadata, stream=data, **strays, **{"index/copy": data})
    assert (numbers(trace), trace.damage) == ([1], [])


def test_more_streams_than_descriptors(tmp_path):
    streams = {f"s{n}": PACKETS.packet(0, [tick(n), tick(n + 2000)]) for n in range(2000)}
    trace = write(tmp_path, PACKETS.metadata, **streams)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(256, limits[0]), limits[1]))
    try:
        assert numbers(trace) == list(range(4000))
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_importing_loads_nothing_heavy():
    code = "import sys; a = {*sys.modules}; import forktail.ctf; print(*{*sys.modules} - a)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "forktail.ctf.trace" in loaded
    assert not {"dataclasses", "typing", "pathlib", "numpy"} & set(loaded)
