"""Several traces under one folder, and streams that are spread over files."""

import os
import uuid

import pytest
from ctf.builder import UUID, Packets, numbers, patched, tick, write
from ctf.random_traces import RandomTrace, seen

from forktail.ctf import open_trace
from forktail.errors import InputError

PACKETS = Packets()


@pytest.fixture
def made():
    """With a UUID and sequence numbers, as LTTng writes."""
    traces = (RandomTrace(seed, ctf2=False, packets=9) for seed in range(99))
    return next(
        t for t in traces if t.uuid and not t.checksummed and "packet_seq_num" in t.context.members
    )


def chunk(made, folder, start, stop):
    files = {name: b"".join(p.data for p in all[start:stop]) for name, all in made.streams.items()}
    return made.write(folder, files)


def test_traces_below_a_folder_merge_by_time(tmp_path):
    odd = os.fsdecode(b"a [*] \xff\n")
    write(tmp_path / odd / "x", PACKETS.metadata, s=PACKETS.packet(0, [tick(0), tick(2)]))
    write(tmp_path / "metadata", PACKETS.metadata, s=PACKETS.packet(0, [tick(1), tick(3)]))
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "other").mkdir()
    (tmp_path / "other/metadata").write_text("Name: some package\n")
    trace = open_trace(tmp_path)
    assert [(event.fields["n"], event.trace) for event in trace.events()] == [
        (0, f"{odd}/x"),
        (1, "metadata"),
        (2, f"{odd}/x"),
        (3, "metadata"),
    ]
    assert trace.damage == []
    assert numbers(open_trace(tmp_path / odd, tmp_path / "metadata/metadata", tmp_path)) == [
        0,
        1,
        2,
        3,
    ]


def test_rotated_chunks_are_one_trace(tmp_path, made):
    for name, start in (("z", 0), ("b", 3), ("a", 6)):
        chunk(made, tmp_path / name, start, start + 3)
    trace = open_trace(tmp_path)
    assert (seen(trace.events()), trace.damage) == (made.events, [])
    for index in range(0, len(made.events), 7):
        assert seen(trace.events(begin=made.events[index][0])) == made.events[index:]


def test_a_missing_chunk_is_reported(tmp_path, made):
    chunk(made, tmp_path / "0", 0, 3)
    chunk(made, tmp_path / "2", 6, 9)
    trace = open_trace(tmp_path)
    trace.count()
    assert [(damage.file, damage.code, damage.packets) for damage in trace.damage] == [
        (f"2/{name}", "missing-packets", 3) for name in made.streams
    ]


def test_snapshots_that_overlap_give_each_event_once(tmp_path, made):
    for name, start, stop in (("1", 0, 5), ("2", 1, 3), ("3", 2, 9), ("4", 2, 9)):
        chunk(made, tmp_path / name, start, stop)
    trace = open_trace(tmp_path)
    assert (seen(trace.events()), trace.damage) == (made.events, [])


def test_a_damaged_time_in_one_snapshot_does_not_hide_the_next(tmp_path, made):
    chunk(made, tmp_path / "2", 2, 9)
    packets = [packet.data for packet in made.streams["ch_0"]]
    # The packet's start follows a header of 32 bytes.
    spoiled = b"".join(packets[:4]) + patched(packets[4], 32, b"\x7f" * 8)
    made.write(tmp_path / "1", {"ch_0": spoiled})
    read = seen(open_trace(tmp_path).events())
    assert all(event in read for packet in made.streams["ch_0"][5:] for event in packet.events)


def test_streams_that_share_an_id_but_not_their_packets_are_both_read(tmp_path, made):
    other = made._stream(0, 9, 5)
    files = {"a": made.files()["ch_0"], "b": b"".join(packet.data for packet in other)}
    trace = open_trace(made.write(tmp_path, files))
    assert trace.count() == sum(len(packet.events) for packet in made.streams["ch_0"] + other)


@pytest.mark.parametrize("left", [None, 0, 300, -30])
def test_a_chunk_borrows_the_metadata_that_it_has_lost(tmp_path, made, left):
    chunk(made, tmp_path / "0", 0, 4)
    metadata = chunk(made, tmp_path / "1", 4, 9) / "metadata"
    metadata.unlink() if left is None else metadata.write_bytes(made.metadata()[:left])
    trace = open_trace(tmp_path)
    assert seen(trace.events()) == made.events
    (damage,) = trace.damage
    assert damage.file == "1/metadata" and "0/metadata was used in its place" in damage.cause


def test_one_unusable_trace_does_not_cost_the_others(tmp_path, made):
    write(tmp_path / "good", PACKETS.metadata, s=PACKETS.packet(0, [tick(1)]))
    (made.write(tmp_path / "bad") / "metadata").write_text("/* CTF 1.8 */\ntrace {")
    trace = open_trace(tmp_path)
    assert numbers(trace) == [1]
    assert [(damage.file, damage.line) for damage in trace.damage] == [("bad/metadata", 2)]


def test_what_is_no_trace(tmp_path):
    os.mkfifo(tmp_path / "metadata")
    for path, words in (
        ("", "not a regular file"),
        ("x", "not exist"),
        ("metadata", "not a folder"),
    ):
        with pytest.raises(InputError, match=words):
            open_trace(tmp_path / path)


def test_a_stream_is_read_whatever_its_name_ends_in_but_its_copy_is_not(tmp_path):
    packets = Packets()
    first, second, third = (packets.packet(0, [tick(n)]) for n in range(3))
    files = {"app.log": first, "s": second, "s.bak": second, "t.tmp": third, "a.log": b"\1\2"}
    trace = write(tmp_path, packets.metadata, **files)
    assert (numbers(trace), trace.damage) == ([0, 1, 2], [])


def test_a_trace_inside_anothers_folder_is_read_but_a_backup_is_not(tmp_path):
    packets, other = Packets(checksummed=False), uuid.uuid4()
    first, second = (packets.packet(0, [tick(n)]) for n in range(2))
    metadata = packets.metadata.replace(str(UUID), str(other))
    write(tmp_path / "inner", metadata, s=second.replace(UUID.bytes, other.bytes))
    write(tmp_path / "backup", packets.metadata, s=first)
    assert numbers(write(tmp_path, packets.metadata, s=first)) == [0, 1]
