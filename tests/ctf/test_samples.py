"""Traces that real tracers wrote, and agreement with babeltrace."""

import csv
import os
import re
from pathlib import Path

import pytest
from ctf.builder import Packets, printed, table, tick, write
from ctf.peers import READERS, babeltrace

from forktail.ctf import EnumValue, open_trace

BESIDE = Path(__file__).resolve().parents[2].parent / "shared" / "ctf"
SAMPLES = Path(os.environ.get("FORKTAIL_CTF_SAMPLES", BESIDE))
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="sample traces are absent")


def traces_under(name):
    return [open_trace(file.parent) for file in sorted((SAMPLES / name).rglob("metadata"))]


@needs_samples
def test_event_counts():
    with open(SAMPLES / "public/INVENTORY.tsv") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    expected = {f"public/{row['trace']}": row["events"] for row in rows if "ctf1/" in row["trace"]}
    # The inventory has no count for the two that crash babeltrace2.
    expected |= {"public/ctf1/def-clk-freq": 2, "public/ctf1/meta-ctx-sequence": 0}
    expected |= {"lttng/types": 200, "lttng/snapshot": 878, "lttng/rotation": 1000}
    for name, count in expected.items():
        traces = traces_under(name)
        assert sum(len(list(trace.events())) for trace in traces) == int(count), name
        assert traces and not any(trace.damage for trace in traces), name


@needs_samples
def test_discarded_events():
    (trace,) = traces_under("lttng/discarded")
    assert (len(list(trace.events())), trace.discarded, trace.damage) == (2288, 3712, [])


@needs_samples
def test_every_lttng_field_type():
    (trace,) = traces_under("lttng/types")
    event = list(trace.events())[2]
    assert event.context == {"cpu_id": 0, "vpid": 12944, "vtid": 12944, "procname": "app"}
    assert event.fields["i64"] == 2 - 2**63
    assert event.fields["x64"] == 2**64 - 3
    assert event.fields["f"] == pytest.approx(2 / 3)
    assert event.fields["s"] == "café €"
    assert (event.fields["seq"], event.fields["stext"]) == ([1, -2], "01")
    assert event.fields["col"] == (1, ("GREEN",))


@needs_samples
def test_one_bad_length_costs_the_rest_of_its_packet():
    whole = list(open_trace(SAMPLES / "lttng/seq").events())
    assert sorted(event.fields["i"] for event in whole) == list(range(5000))
    assert all(len(event.fields["v"]) == event.fields["_v_length"] for event in whole)

    trace = open_trace(SAMPLES / "lttng/bad-length")
    rescued = list(trace.events())
    kept = {event.fields["i"] for event in rescued}
    assert rescued == [event for event in whole if event.fields["i"] in kept]
    assert len(rescued) == 4936
    (damage,) = trace.damage
    assert (damage.code, (damage.offset + damage.bytes) % 4096) == ("bad-length", 0)


def shown(value):
    """A value as babeltrace prints it, but with every integer in decimal."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{name} = {shown(item)}" for name, item in value.items()) + " }"
    if isinstance(value, list):
        return "[ " + ", ".join(f"[{i}] = {shown(item)}" for i, item in enumerate(value)) + " ]"
    if isinstance(value, EnumValue):
        labels = ", ".join(map(shown, value.labels)) or "<unknown>"
        return f"( {labels} : container = {value.value} )"
    if isinstance(value, str):
        return f'"{value}"'
    return f"{value:g}" if isinstance(value, float) else str(value)


def assert_agrees(program, folder):
    output = babeltrace(program, "--clock-seconds", "--no-delta", folder).stdout
    output = re.sub(r"\b0x[0-9A-F]+\b", lambda match: str(int(match[0], 16)), output)
    # A string can hold a line break.
    lines = re.split(r"\n(?=\[\d)", output.rstrip())
    events = list(open_trace(folder).events())
    assert len(events) == len(lines) > 0
    for event, line in zip(events, lines, strict=True):
        assert line.startswith(f"[{event.time_ns // 10**9}.{event.time_ns % 10**9:09}] ")
        assert f" {event.name}: " in line
        assert line.endswith(shown(event.fields).replace("[  ]", "[ ]").replace("{  }", "{ }"))


@pytest.mark.parametrize("program", ["babeltrace", "babeltrace2"])
def test_babeltrace_reads_the_same_from_a_checksummed_trace(tmp_path, program):
    packets = Packets()
    a = packets.packet(0, [tick(0), table(2, [1, 2**63])]) + packets.packet(1, [table(4, [])])
    write(tmp_path, packets.metadata, a=a, b=packets.packet(0, [tick(1), tick(3)]))
    assert_agrees(program, tmp_path)


@needs_samples
@pytest.mark.parametrize(
    "name", ["lttng/types", "lttng/seq", "public/ctf1/sequence", "public/ctf1/wk-heartbeat-u"]
)
def test_babeltrace_reads_the_same_from_samples(name):
    (metadata,) = (SAMPLES / name).rglob("metadata")
    assert_agrees("babeltrace", metadata.parent)


def samples(pattern):
    names = sorted(str(path.relative_to(SAMPLES)) for path in SAMPLES.glob(pattern))
    return names or [pytest.param("", marks=needs_samples)]


# Version 2.0.4 dies of the first three, and misprints the empty strings of the last.
BEYOND_BABELTRACE2 = ("def-clk-freq", "meta-ctx-sequence", "bad-length", "types")
EVERY_CTF1 = samples("public/ctf1/*") + samples("lttng/*")


@pytest.mark.parametrize("name", [n for n in EVERY_CTF1 if not str(n).endswith(BEYOND_BABELTRACE2)])
def test_text_and_discards_are_those_of_babeltrace2(name):
    trace, theirs = open_trace(SAMPLES / name), babeltrace("babeltrace2", SAMPLES / name)
    assert printed(trace) == theirs.stdout
    counts = re.findall(r"Tracer discarded (\d+) event", theirs.stderr)
    assert (trace.check().discarded, trace.damage) == (sum(map(int, counts)), [])


@pytest.mark.parametrize("name", samples("public/ctf2/*"))
def test_ctf2_gives_the_events_of_its_twin(name):
    trace, twin = open_trace(SAMPLES / name), SAMPLES / name.replace("ctf2", "ctf1")
    events = list(trace.events())
    if twin.is_dir():
        assert events == list(open_trace(twin).events())
    elif name.endswith("fl-bm"):
        assert [event.fields["lol"] for event in events] == [
            (0x00, ()),
            (0x02, ("SALUT",)),
            (0x12, ("SALUT", "MEOW")),
            (0xFF, ("SALUT", "MEOW", "MIX")),
            (0x10, ("MEOW",)),
        ]
    else:
        assert events == []
    assert trace.damage == []


def leaves(values):
    for name, value in values.items():
        if isinstance(value, dict):
            yield from leaves(value)
        else:
            yield name, "Empty" if value == [] else str(value)


@pytest.mark.parametrize("name", samples("public/expect/*"))
def test_expected_outputs(name):
    text = (SAMPLES / name).read_text()
    stem = re.sub(r"^trace-|(-ctf\d)?(-mip\d)?\.expect", "", Path(name).name)
    root = SAMPLES / "public" / f"ctf{1 + ('-ctf2' in name)}"
    folders = [stem] if (root / stem).is_dir() else stem.split("-", 1)
    events = list(open_trace(*(root / folder for folder in folders)).events())
    if "Payload:" not in text:
        # It has only times: of the events, or of the ends of packets that end with one.
        times = re.findall(rf" ([\d,]+)\] {{.*}} {'Event' if 'Event' in text else 'Packet'}", text)
        assert [event.time_ns for event in events] == [int(t.replace(",", "")) for t in times]
        return
    blocks = re.findall(r"(?:([\d,]+) ns from origin]\n)?{.*}\nEvent `(.*)`.*\n((?:.+\n)*)", text)
    assert len(events) == len(blocks) > 0
    for event, (time, type, body) in zip(events, blocks, strict=True):
        assert (event.name, event.time_ns) == (type, int(time.replace(",", "")) if time else None)
        event.context.pop("cpu_id", None)
        values = re.findall(r"^ +(\w+): (.+)", re.sub(r"(?<=\d),", "", body), re.MULTILINE)
        assert [*leaves(event.context | event.fields)] == values


@pytest.mark.slow
@pytest.mark.parametrize("name", EVERY_CTF1 + samples("public/ctf2/*"))
def test_a_repair_keeps_every_value_and_both_babeltraces_read_it(tmp_path, name):
    trace, output = open_trace(SAMPLES / name), tmp_path / "repaired"
    verdict, repaired = trace.repair(output), open_trace(output)
    if not name.endswith(("fl-bm", "keywords", "same-with-underscore")):
        assert sorted(map(repr, repaired.events())) == sorted(map(repr, trace.events()))
    assert (repaired.count(), repaired.discarded) == (verdict.events, verdict.discarded)
    for reader in READERS:
        lines = babeltrace(reader, "--names=all", output).stdout
        assert len(re.findall(r"(?m)(^|, )name = \S+( event)?(,|$)", lines)) == verdict.events
