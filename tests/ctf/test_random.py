"""Properties that hold of any trace, tried on seeded random ones."""

import json
import random
import re

import pytest
from ctf.builder import printed
from ctf.peers import READERS, babeltrace, cycles_and_names
from ctf.random_traces import RandomTrace, seen

from forktail.ctf import open_trace
from forktail.ctf import request as requests
from forktail.ctf.printing import Style


def seeds(quick, slow):
    ranges = [range(quick), pytest.param(range(quick, slow), marks=pytest.mark.slow)]
    return pytest.mark.parametrize("seeds", ranges, ids=["few", "many"])


@pytest.fixture
def windows(monkeypatch):
    """Makes the reader's windows so small that events straddle them, for some seeds."""

    def choose(seed):
        monkeypatch.setattr(requests, "_SMALLEST_WINDOW", 1)
        monkeypatch.setattr(requests, "_LARGEST_WINDOW", [1 << 18, 50, 300][seed % 3])

    return choose


def plain(value):
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, tuple):
        return {"value": value[0], "labels": [*value[1]]}
    return [*map(plain, value)] if isinstance(value, list) else value


@seeds(100, 700)
def test_every_output_gives_what_was_written(tmp_path, windows, seeds):
    for seed in seeds:
        windows(seed)
        made = RandomTrace(seed)
        trace = open_trace(made.write(tmp_path / str(seed)))
        assert seen(trace.events()) == made.events, seed
        assert trace.count() == len(made.events), seed
        rows = map(json.loads, printed(trace, Style.JSON).splitlines())
        assert [(r["time_ns"], r["name"], r["fields"], r["context"]) for r in rows] == [
            (time, name, plain(fields), plain(context))
            for time, name, fields, context in made.events
        ], seed
        columns = trace.columns("type0")
        own = [event for event in made.events if event[1] == "type0"]
        assert columns["time_ns"].tolist() == [event[0] for event in own], seed
        for name, value in own[0][2].items() if own else ():
            if isinstance(value, int | float | str) and columns[name].dtype != object:
                assert columns[name].tolist() == [event[2][name] for event in own], seed
        assert (trace.damage, trace.discarded) == ([], 0), seed


@seeds(30, 150)
def test_a_seek_gives_what_a_filter_would(tmp_path, seeds):
    for seed in seeds:
        made = RandomTrace(seed, packets=25, events=3, page=2048)
        trace = open_trace(made.write(tmp_path / str(seed)))
        for _ in range(5):
            begin, end = sorted(
                made.rng.choice(made.events)[0] + made.rng.randint(-1, 1) for _ in "ab"
            )
            wanted = [event for event in made.events if begin <= event[0] <= end]
            assert seen(trace.events(begin=begin, end=end)) == wanted, seed
        assert trace.damage == [], seed


def spoil(rng, packets):
    """Damages a file in a few places. Returns it, and the packets that were not touched."""
    data = bytearray(b"".join(packet.data for packet in packets))
    touched, limit = set(), len(data)
    # From the end, so that earlier offsets stay true.
    for at in sorted(rng.sample(range(len(data)), rng.randrange(4)), reverse=True):
        count = min(rng.choice([1, 2, 8, 60, 600]), limit - at)
        match rng.choice(["flip", "flip", "zero", "noise", "delete", "insert", "cut"]):
            case "flip":
                data[at], count = data[at] ^ 1 << rng.randrange(8), 1
            case "zero":
                data[at : at + count] = bytes(count)
            case "noise":
                data[at : at + count] = rng.randbytes(count)
            case "delete":
                del data[at : at + count]
            case "insert":
                data[at:at], count = rng.randbytes(count), 1
            case "cut":
                data, count = data[:at], 1 << 20
        start, limit = 0, at
        for index, packet in enumerate(packets):
            if start < at + count and at < start + len(packet.data):
                touched.add(index)
            start += len(packet.data)
    return bytes(data), [packet for index, packet in enumerate(packets) if index not in touched]


def damaged(folder, seed):
    made, rng = RandomTrace(seed), random.Random(~seed)
    spoiled = {name: spoil(rng, packets) for name, packets in made.streams.items()}
    made.write(folder, {name: data for name, (data, _) in spoiled.items()})
    return made, {name: whole for name, (_, whole) in spoiled.items()}


@seeds(250, 2500)
def test_damage_spares_every_event_of_every_untouched_packet(tmp_path, windows, seeds):
    for seed in seeds:
        windows(seed)
        made, untouched = damaged(tmp_path / str(seed), seed)
        trace = open_trace(tmp_path / str(seed))
        events = list(trace.events())
        for name, packets in untouched.items():
            read = iter(seen(event for event in events if event.stream == name))
            assert all(event in read for packet in packets for event in packet.events), seed
        if made.checksummed:
            assert all(event in made.events for event in seen(events)), seed
        assert trace.count() == len(events), seed


@seeds(60, 600)
def test_a_zeroed_sector_or_page_makes_no_event(tmp_path, windows, seeds):
    for seed in seeds:
        windows(seed)
        made = RandomTrace(seed, packets=3, events=150, page=4096)
        name, size = "ch_0", made.rng.choice([512, 4096])
        data = made.files()[name]
        at = made.rng.randrange(0, len(data), size)
        zeroed = data[:at] + bytes(size) + data[at + size :]
        trace = open_trace(made.write(tmp_path / str(seed), {name: zeroed}))
        written = [event for packet in made.streams[name] for event in packet.events]
        by_time = {event[0]: event for event in written}
        read = seen(trace.events())
        wrong = [event for event in read if by_time.get(event[0]) != event]
        # Zeros that cover no event's header are like any other change to a value.
        assert not wrong or (len(wrong) == 1 and not trace.damage), seed
        assert all(event[0] in by_time for event in read), seed
        assert len(read) == len(written) or trace.damage, seed


@seeds(20, 150)
def test_text_is_that_of_babeltrace2(tmp_path, seeds):
    for seed in seeds:
        folder = RandomTrace(seed, ctf2=False).write(tmp_path / str(seed))
        ours = printed(open_trace(folder), Style.CYCLES)
        theirs = babeltrace("babeltrace2", "--clock-cycles", folder).stdout
        theirs = re.sub(r"crc32 = \d+, ", "", theirs)
        for own, other in zip(ours.splitlines(), theirs.splitlines(), strict=True):
            # Version 2.0.4 prints a stale value for an empty string.
            assert own == other or '""' in own, seed


@seeds(20, 150)
def test_both_babeltraces_read_all_of_a_repair(tmp_path, seeds):
    for seed in seeds:
        damaged(tmp_path / str(seed), seed)
        trace, output = open_trace(tmp_path / str(seed)), tmp_path / f"{seed}-repaired"
        verdict = trace.repair(output)
        repaired = open_trace(output)
        ours = sorted((event.time_ns, event.name) for event in repaired.events())
        assert len(ours) == verdict.events - verdict.unwritten, seed
        if not verdict.unwritten:
            assert ours == sorted((event.time_ns, event.name) for event in trace.events()), seed
        assert {damage.code for damage in repaired.damage} <= {"missing-packets"}, seed
        assert repaired.damage or not verdict.lost_bytes, seed
        expected = cycles_and_names(printed(repaired, Style.CYCLES | Style.NO_DELTA))
        assert len(expected) == len(ours), seed
        for reader in READERS:
            text = babeltrace(reader, "--clock-cycles", "--no-delta", output).stdout
            assert cycles_and_names(text) == expected, (seed, reader)
