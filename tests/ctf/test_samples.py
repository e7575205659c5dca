"""Traces that real tracers wrote, and agreement with babeltrace."""

import csv
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from ctf.builder import Packets, table, tick, write

from forktail.ctf import EnumValue, open_trace

SAMPLES = Path(__file__).resolve().parents[2].parent / "shared" / "ctf"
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
    if not shutil.which(program):
        pytest.skip(f"missing tool: {program}")
    command = [program, "--clock-seconds", "--no-delta", folder]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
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
