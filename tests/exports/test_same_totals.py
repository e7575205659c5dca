"""The terminal, JSON, Python, SQL and each export give the same totals for the same selection.

The page is held to the same selections in tests/html/test_same_totals.py.
"""

import gzip
import json
import re
from collections import Counter
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from exports import readers
from support.commands import answer, printed
from support.selections import generated, selections

import forktail
from forktail import bulk
from forktail.wording.numbers import duration, size

IN_SELECTION = "(? = [] OR process IN ?) AND (?::VARCHAR IS NULL OR ? IN functions)"


def fields(data):
    """Of a protobuf message whose fields are all varints or bytes."""

    def varint(at):
        end = next(place for place in range(at, len(data)) if data[place] < 128) + 1
        return sum((byte & 127) << 7 * n for n, byte in enumerate(data[at:end])), end

    at = 0
    while at < len(data):
        key, at = varint(at)
        value, at = varint(at)
        if key & 7:
            value, at = data[at : at + value], at + value
        yield key >> 3, value


def pprof_total(path):
    samples = (dict(fields(it)) for n, it in fields(gzip.decompress(path.read_bytes())) if n == 2)
    last_values = (re.search(rb"[\x80-\xff]*[\0-\x7f]\Z", each[2])[0] for each in samples)
    return sum(next(fields(b"\x08" + each))[1] for each in last_values)


def perfetto_total(path, view):
    trace = readers.Perfetto(path)
    if view in ("cpu", "off-cpu"):
        name = f"{view.replace('-', '_')}_ns"
        return sum(each["fields"].get(name, 0) for each in trace.events)
    dumps = (each for _, packet in trace.dumps for each in packet.process_dumps)
    return sum(sample.self_allocated for each in dumps for sample in each.samples)


class Outputs:
    def __init__(self, recording, chosen, folder):
        self.recording, self.chosen, self.folder = recording, chosen, folder

    def command(self, run, name, *flags):
        chosen = self.chosen.flags(self.recording, with_threads=name == "hotspots")
        return run(name, self.recording.path, *flags, *chosen)

    def sql(self, value, rows, *parameters):
        it = self.chosen
        sql = f"SELECT sum({value}) FROM {rows} JOIN stacks USING (stack_id) WHERE {IN_SELECTION}"
        ids = list(it.process)
        given = [*parameters, ids, ids, it.focus, it.focus]
        return forktail.query(sql, self.recording, parameters=given).rows[0][0] or 0

    def exports(self, view):
        it, is_sampled = self.chosen, view in ("cpu", "off-cpu")
        flags = it.flags(self.recording, with_threads=is_sampled)
        totals = {}
        for name, total in {
            "a.folded": lambda path: readers.folded(path).total(),
            "a.speedscope": lambda path: readers.speedscope(path).total(),
            "a.pprof": pprof_total,
            "a.pftrace": lambda path: perfetto_total(path, view),
        }.items():
            path = self.folder / name
            printed("export", "-q", self.recording.path, "--view", view, "-o", path, *flags)
            totals[name] = total(path)
        keywords = it.span | it.filters | {"thread": it.thread if is_sampled else None}
        path = self.folder / "b.folded"
        exported = forktail.export(self.recording, path, view=view, process=it.process, **keywords)
        assert path.read_text() == (self.folder / "a.folded").read_text()
        return totals | {"export()": exported.totals[view]}


def stacks_of(rows, field):
    sums = Counter()
    for row in rows:
        sums[tuple(frame["function"] for frame in row["stack"])] += row[field]
    return +sums


def all_are(total, found):
    assert found == dict.fromkeys(found, total)


def check_samples(out, view):
    recording, it, off_cpu = out.recording, out.chosen, view == "off-cpu"
    choice = {"thread": it.thread, "off_cpu": off_cpu, **it.span}
    try:
        expected = it.by_stack(recording.hotspots(it.process, **choice), "cpu_ns")
    except forktail.InputError as error:  # in so short a period, that thread did not run
        assert "no sampled thread matches" in str(error)
        return check_samples(Outputs(recording, replace(it, thread=()), out.folder), view)
    has_rest = not (off_cpu or it.thread or it.focus)
    rest = recording.remainders(it.process, **it.span) if has_rest else []
    total, flags = expected.total() + sum(each.cpu_ns for each in rest), ["--off-cpu"] * off_cpu

    document = out.command(answer, "hotspots", *flags)
    assert stacks_of(document["stacks"], "cpu_ns") == expected
    assert f": {duration(total)}" in out.command(printed, "hotspots", *flags).partition("\n")[0]
    all_are(total, out.exports(view) | {"JSON": document["cpu_ns"]})
    narrowed = recording.hotspots(it.process, **choice, **it.filters)
    assert sum(each.cpu_ns for each in narrowed) == expected.total()

    table = "waits" if off_cpu else "(FROM samples WHERE kind = 'sample')"
    rows = f"(FROM {table} WHERE time_ns BETWEEN ? AND ? AND thread_name GLOB ?)"
    edges = it.begin_ns or 0, it.end_ns or 2**63 - 1
    in_sql = out.sql("wait_ns" if off_cpu else "cpu_ns", rows, *edges, *it.thread or ["*"])
    if recording.sampler.name != "cycles" or off_cpu:  # cycles become time at the period's speed
        assert in_sql == expected.total()
    assert out.sql("1", rows, *edges, *it.thread or ["*"]) == document["samples"]
    return total


def check_heap(out):
    recording, it = out.recording, out.chosen
    whole = recording.heap(it.process, **it.span)
    narrowed = recording.heap(it.process, **it.span, **it.filters)
    document, totals = out.command(answer, "heap", "--sort=allocated"), {}
    for field in ("allocations", "allocated_bytes", "temporary", "peak_bytes", "live_bytes"):
        expected = it.by_stack(whole, field)
        assert stacks_of(document["sites"], field) == expected
        assert sum(getattr(each, field) for each in narrowed) == expected.total()
        totals[field] = expected.total()
        if it.is_ranged or not it.focus:
            sums = document["periods" if it.is_ranged else "usage"]
            assert sum(each[field] for each in sums) == expected.total()
    for field in ("allocations", "allocated_bytes"):
        assert out.sql(field, "allocated_between(?, ?)", *it.span.values()) == totals[field]
    all_are(totals["allocated_bytes"], out.exports("allocated"))
    all_are(totals["peak_bytes"], out.exports("peak"))

    text = out.command(printed, "heap", "--sort=allocated", "--top=100000").replace("~", "")
    calls = re.findall(r"\): ([\d,]+) allocation", text)
    assert sum(int(each.replace(",", "")) for each in calls) == totals["allocations"]
    if not it.is_ranged:
        assert out.sql("peak_bytes", "sites") == totals["peak_bytes"]
    elif document["periods"]:
        assert f"{size(totals['allocated_bytes'])} allocated in {totals['allocations']:,}" in text
        compared = out.command(answer, "heap")
        assert compared["periods"] == document["periods"]
        ends = {each["process"]: each["end"]["heap_bytes"] for each in compared["comparisons"]}
        assert it.focus or ends == {p["process"]: p["live_bytes"] for p in document["periods"]}
    return totals["allocated_bytes"]


def check_leaks(out):
    """They have no times."""
    out = Outputs(out.recording, replace(out.chosen, begin_ns=None, end_ns=None), out.folder)
    recording, it = out.recording, out.chosen
    leaks = forktail.check_leaks(recording, process=it.process).leaks
    total = it.by_stack(leaks, "bytes").total()
    found = out.exports("leaks")
    found["SQL"] = out.sql(
        "bytes", "(FROM leaks WHERE kind != 'reachable' AND suppressed_by IS NULL)"
    )
    for name in ("a.sarif", "a.xml"):
        forktail.export(recording, out.folder / name, process=it.process, **it.filters)
    (run,) = json.loads((out.folder / "a.sarif").read_text())["runs"]
    found["SARIF"] = sum(each["properties"]["bytes"] for each in run["results"])
    said = {
        p.get("name"): p.get("value")
        for p in ElementTree.parse(out.folder / "a.xml").iter("property")
    }
    found["JUnit"] = sum(int(said.get(f"{k}_bytes", 0)) for k in ("lost", "indirect", "possible"))
    all_are(total, found)
    return total


@pytest.mark.parametrize(
    ("seed", "count"), [(1, 1), *(pytest.param(n, 4, marks=pytest.mark.slow) for n in (2, 3))]
)
def test_every_output_has_the_same_totals(lab, build, tmp_path, monkeypatch, seed, count):
    if seed == 3:  # as in a recording with very many stacks
        monkeypatch.setattr(bulk, "LONG", 2)
    recording, totals = generated(lab, build, seed), []
    for chosen in selections(recording, seed, count):
        print(chosen)
        out = Outputs(recording, chosen, tmp_path)
        totals += [check_samples(out, "cpu"), check_samples(out, "off-cpu")]
        totals += [check_heap(out), check_leaks(out)]
    assert totals[3] > 0 and all(totals[4:8])
