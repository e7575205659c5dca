"""What a repair keeps, and how it marks what it could not."""

import re
import struct

import pytest
from ctf import test_ctf2 as ctf2
from ctf.builder import Packets, numbers, patched, payload, table, tick, tsdl, write
from ctf.peers import READERS, babeltrace
from ctf.random_traces import RandomTrace, seen

from forktail.ctf import open_trace
from forktail.errors import InputError

PACKETS = Packets(checksummed=False)
each_reader = pytest.mark.parametrize("reader", READERS)


def repaired(trace, folder):
    trace.repair(folder / "repaired")
    return open_trace(folder / "repaired")


def holds(new, old):
    """A repair may add a length or a tag, and may wrap a value in a struct with it."""
    if isinstance(new, dict) and "value" in new:
        return holds(new["value"], old)
    if isinstance(old, dict):
        return all(holds(new[name], value) for name, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == ({} if old is None else old)


def test_every_value_is_kept(tmp_path):
    for seed in range(60):
        made = RandomTrace(seed)
        trace = repaired(open_trace(made.write(tmp_path / f"{seed}/in")), tmp_path / str(seed))
        assert holds([[*e] for e in seen(trace.events())], [[*e] for e in made.events]), seed
        assert (trace.damage, trace.checksummed) == ([], made.checksummed), seed


@each_reader
@pytest.mark.parametrize("lost", [{0}, {1}, {2}, {0, 1, 2}])
def test_a_loss_is_marked_wherever_it_is(tmp_path, reader, lost):
    packets = [PACKETS.packet(n, [tick(n)]) for n in range(3)]
    data = b"".join(patched(p, 20, b"?") if n in lost else p for n, p in enumerate(packets))
    trace = repaired(write(tmp_path / "in", PACKETS.metadata, stream=data), tmp_path)
    assert numbers(trace) == sorted({0, 1, 2} - lost)
    assert [damage.packets for damage in trace.damage] == [len(lost)]
    done = babeltrace(reader, tmp_path / "repaired")
    assert len(done.stdout.splitlines()) == 3 - len(lost)
    assert re.search(rf"Tracer (discarded|lost) {len(lost)} (trace )?packet", done.stderr)


@each_reader
def test_discarded_events_stay_marked(tmp_path, reader):
    data = PACKETS.packet(0, [tick(0)], discarded=3) + PACKETS.packet(1, [], discarded=10)
    trace = repaired(write(tmp_path / "in", PACKETS.metadata, stream=data), tmp_path)
    assert (numbers(trace), trace.discarded, trace.damage) == ([0], 10, [])
    warnings = babeltrace(reader, tmp_path / "repaired").stderr
    assert re.findall(r"discarded (\d+) events", warnings) == ["3", "7"]


BYTE_TIME = "integer {{ size = 8; map = clock.{}.value; }} timestamp;"
AWKWARD = {
    "time goes back": (
        PACKETS.metadata,
        {"s": PACKETS.packet(0, [tick(0, 10), tick(1, 50), tick(2, 40), tick(3, 60)])},
    ),
    "metadata cut short": (
        PACKETS.metadata[:-30],
        {"s": PACKETS.packet(0, [tick(0), table(1, [])])},
    ),
    "no packets, cut short": (payload("string s;"), {"s": b"one\0two\0thr"}),
    "two clocks": (
        tsdl(
            "clock { name = a; }; clock { name = b; freq = 1000; };"
            + "".join(
                f"stream {{ id = {id}; event.header := struct {{ {BYTE_TIME.format(clock)} }}; }};"
                f"event {{ name = e; stream_id = {id}; fields := struct {{ u8 n; }}; }};"
                for id, clock in enumerate("ab")
            )
        ).replace(
            "byte_order = le;", "byte_order = le; packet.header := struct { u8 stream_id; };"
        ),
        {"a": b"\0\1\1", "b": b"\1\1\2"},
    ),
    "names that TSDL lacks": (
        ctf2.payload(**dict.fromkeys(["a b", "a_b", "int", "Bool", "9", "_", "é"], ctf2.U8)),
        {"s": bytes(range(7))},
    ),
    "a length in another scope": (
        tsdl("""stream { event.header := struct { u8 m; }; };
            event { name = e; fields := struct { u8 v[m][m]; }; };"""),
        {"s": b"\2" + struct.pack("4B", 1, 2, 3, 4)},
    ),
}


@each_reader
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_traces(tmp_path, reader, case):
    metadata, files = AWKWARD[case]
    trace = write(tmp_path / "in", metadata, **files)
    lines = repaired(trace, tmp_path) and babeltrace(reader, tmp_path / "repaired").stdout
    assert len(lines.splitlines()) == open_trace(tmp_path / "repaired").count() == trace.count() > 0


def test_the_original_and_other_folders_are_never_touched(tmp_path):
    trace = write(tmp_path / "in", PACKETS.metadata, stream=PACKETS.packet(0, [tick(0)])[:-1])
    (tmp_path / "link").symlink_to("in")
    (tmp_path / "taken").mkdir()

    def state():
        return {
            p: (p.stat().st_mtime_ns, p.is_file() and p.read_bytes()) for p in tmp_path.rglob("*")
        }

    before = state()
    for output, words in (("in", "inside"), ("link/new", "inside"), ("taken", "exists")):
        with pytest.raises(InputError, match=words):
            trace.repair(tmp_path / output)
    trace.repair(tmp_path / "new")
    assert before.items() < state().items()


def test_a_repair_that_fails_leaves_nothing(tmp_path):
    trace = write(tmp_path / "in", PACKETS.metadata, stream=PACKETS.packet(0, [tick(0)])[:-1])

    def full_disk(_):
        raise OSError(28, "No space left on device")

    with pytest.raises(InputError, match="No space left on device; free some space"):
        trace.repair(tmp_path / "new", full_disk)
    assert not (tmp_path / "new").exists()
