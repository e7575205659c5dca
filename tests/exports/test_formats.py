import json
import os
import re
import sys
from collections import Counter
from urllib.parse import unquote
from xml.etree import ElementTree

import pytest
from exports import readers

import forktail
from forktail.analysis.views import registry
from forktail.wording.numbers import amount

VIEWS = list(registry())
UNITS = dict.fromkeys(VIEWS, "bytes") | {"cpu": "ns", "off-cpu": "ns"}


def test_the_totals_are_those_that_the_text_prints(studio, service, reported):
    for view, flags in (("cpu", []), ("off-cpu", ["--off-cpu"])):
        text = studio.forktail("hotspots", *flags, service.path).stdout
        assert re.match(rf"[\w ]+: {amount(reported[view], 'ns')}\b", text)
    assert "Leaks: 6,000 B lost" in studio.forktail("leaks", service.path).stdout


@pytest.mark.parametrize("view", VIEWS)
def test_folded_and_speedscope_have_the_reported_total(service, reported, tmp_path, view):
    assert forktail.export(service, tmp_path / "a.folded", view=view).totals == {
        view: reported[view]
    }
    forktail.export(service, tmp_path / "a.speedscope.json", view=view)
    folded = readers.folded(tmp_path / "a.folded")
    assert folded.total() == reported[view]
    # A worker's first samples may come before its rename, and speedscope shows a thread's name.
    by_leaf = Counter()
    for stack, value in readers.speedscope(tmp_path / "a.speedscope.json").items():
        by_leaf[tuple(name for name in stack if not name.startswith("[thread "))] += value
    assert by_leaf == folded
    if view == "leaks":
        assert folded == {("worker", "main", "lose_receipts"): 6000}


@pytest.mark.parametrize("view", VIEWS)
def test_pprof_has_the_reported_total(service, reported, tmp_path, view):
    forktail.export(service, path := tmp_path / "a.pb.gz", view=view)
    assert readers.pprof_total(path, "ns" if UNITS[view] == "ns" else "B") == reported[view]


def test_pprof_has_counts_labels_and_lines(service, tmp_path):
    forktail.export(service, path := tmp_path / "a.pprof", view="allocated")
    top = readers.go_pprof(path, "-top", "-sample_index=alloc_objects", "-tagfocus=name=worker")
    assert re.search(r"^ +8 .* lose_receipts$", top, re.MULTILINE) and "churn" not in top
    assert re.search(
        r"100 +100 +\d+: +free\(last = malloc",
        readers.go_pprof(path, "-list=churn", "-sample_index=0"),
    )


def test_perfetto_has_the_reported_totals(service, reported, tmp_path):
    forktail.export(service, path := tmp_path / "a.pftrace")
    trace, hotspots = readers.Perfetto(path), service.hotspots()
    slices = trace.slices()
    for view in VIEWS:
        name = f"{view.replace('-', '_')}_{UNITS[view]}"
        assert sum(each["fields"].get(name, 0) for each in slices) == reported[view]
    assert sum(each["fields"].get("waited_ns", 0) for each in slices) == reported["off-cpu"]
    assert len(trace.samples) == sum(each.samples for each in hotspots)
    assert trace.samples[-1][1].timebase_count == sum(each.cpu_ns for each in hotspots)
    heaps = Counter()
    for dump in (dump for _, packet in trace.dumps for dump in packet.process_dumps):
        heaps[dump.heap_name] += sum(sample.self_allocated for sample in dump.samples)
    assert heaps == {view: reported[view] for view in ("allocated", "peak", "leaks")}
    in_time = sorted(trace.dumps, key=lambda dump: dump[0])
    assert [packet.index for _, packet in in_time] == list(range(len(in_time)))


def test_perfetto_has_samples_spans_and_processes_on_one_clock(service, tmp_path):
    forktail.export(service, path := tmp_path / "a.pftrace")
    trace = readers.Perfetto(path)
    spans = {s["track"].thread.pid: s for s in trace.slices() if s["name"] == "app:crunch"}
    lives = {s["fields"]["id"]: s for s in trace.slices() if "id" in s["fields"]}
    for worker in service.tree("worker"):
        span, life = spans[worker.pid], lives[worker.id]
        assert life["at"] < span["at"] < span["end"] < life["end"] and span["fields"] == {"job": -7}
        own = [(at, stack) for at, sample, stack in trace.samples if sample.pid == worker.pid]
        inside = [stack[:2] for at, stack in own if span["at"] < at < span["end"]]
        assert inside.count(["main", "crunch"]) > 0.8 * len(own)
    done = [each["fields"] for each in trace.events if each["name"] == "app:done"]
    assert done == [{"worker": n, "big": 2**64 - 1, "path": "/a"} for n in (0, 1)]
    counters = [e["event"].counter_value for e in trace.events if e["track"].name == "app:served"]
    assert counters == [1, 2]


def test_spans_that_overlap_keep_their_own_ends(tmp_path):
    code = """if True:
        import forktail, time
        spans = [forktail.span("app:job", n=n) for n in range(3)]
        for span in spans: span.__enter__(); time.sleep(0.02)
        for span in spans[:2]: span.__exit__(None, None, None); time.sleep(0.02)
        forktail.event("app:end"); import os; os._exit(0)"""
    recording = forktail.record([sys.executable, "-c", code], trace=True, output=tmp_path / "r")
    forktail.export(recording, path := tmp_path / "a.pftrace")
    found = {
        s["fields"]["n"]: s["end"] for s in readers.Perfetto(path).slices() if "n" in s["fields"]
    }
    ends = [event.time_ns for event in recording.events("app:job_end")]
    assert found == {0: ends[0], 1: ends[1], 2: None}


def test_a_process_and_a_period_can_be_chosen(lab, service):
    first = service.tree("worker")[0]
    until = f"{first.end_ns // 10**9}.{first.end_ns % 10**9:09}"
    chosen = [service.path, "--process", "worker", "--end", until]
    assert lab.forktail("export", *chosen, "-o", "a.speedscope").returncode == 0
    total = readers.speedscope(lab.folder / "a.speedscope").total()
    assert total == lab.json("hotspots", *chosen)["cpu_ns"] and 45e6 < total < 90e6


def test_sarif_has_one_alert_for_a_line_that_leaks_in_two_workers(lab, service, later):
    source = service.leaks(kinds=["lost"])[0].stack[0]
    root = os.path.dirname(os.path.dirname(source.file))
    done = lab.forktail("export", service.path, "--format", "sarif", "--fail-on-leak", cwd=root)
    assert done.returncode == 1
    (run,) = json.loads(done.stdout)["runs"]
    assert sum(each["properties"]["bytes"] for each in run["results"]) == 6000
    first = run["results"][0]
    assert (first["ruleId"], first["level"], first["properties"]["blocks"]) == (
        "leak/lost",
        "error",
        6,
    )
    top = unquote(run["originalUriBaseIds"]["%SRCROOT%"]["uri"]).removeprefix("file://")
    assert first["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": os.path.relpath(source.file, top), "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": source.line},
    }
    (flow,) = first["codeFlows"][0]["threadFlows"]
    steps = [step["location"] for step in flow["locations"]]
    assert [step["message"]["text"] for step in steps] == ["main", "lose_receipts"]
    assert steps[-1]["physicalLocation"] == first["locations"][0]["physicalLocation"]
    (rule,) = (it for it in run["tool"]["driver"]["rules"] if it["id"] == first["ruleId"])
    assert "last pointer" in rule["fullDescription"]["text"] and "Free it" in rule["help"]["text"]
    assert list(first["partialFingerprints"].values()) == [later.leaks(kinds=["lost"])[0].id]


def test_junit_fails_the_program_that_leaks_unless_that_is_suppressed(service, tmp_path):
    forktail.export(service, path := tmp_path / "a.xml")
    (suite,) = ElementTree.parse(path).getroot()
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["1", "1", "0"]
    assert suite.find("properties/property[@name='lost_bytes']").get("value") == "6000"
    failure = suite.find("testcase[@name='service']/failure")
    assert (
        failure.get("message") == "6,000 B leaked in 8 blocks" and "lose_receipts" in failure.text
    )

    (rules := tmp_path / "known.supp").write_text("leak:lose_receipts\n")
    forktail.export(service, path, suppressions=rules)
    (suite,) = ElementTree.parse(path).getroot()
    assert (suite.get("tests"), suite.get("failures")) == ("1", "0")


def test_a_process_that_could_not_be_checked_is_no_all_clear(tmp_path):
    killed = forktail.record(["sh", "-c", "kill -9 $$"], heap=True, output=tmp_path / "r")
    forktail.export(killed, tmp_path / "a.xml")
    assert "a signal ended it" in ElementTree.parse(tmp_path / "a.xml").find(".//error").text
    forktail.export(killed, tmp_path / "a.sarif")
    results = json.loads((tmp_path / "a.sarif").read_text())["runs"][0]["results"]
    assert [each["ruleId"] for each in results if each["level"] == "error"] == ["leak/unchecked"]


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_by_function_has_the_reported_total(studio, service, reported, view):
    document = studio.json("report", service.path, "--view", view)
    assert document["total"] == sum(each["own"] for each in document["functions"]) == reported[view]


def test_perfetto_has_a_wait_where_it_was(lab, tmp_path):
    recording = forktail.record(["sleep", "0.5"], cpu=True, off_cpu=True, output=lab.new_path())
    forktail.export(recording, path := tmp_path / "a.pftrace")
    slices = readers.Perfetto(path).slices()
    waits = [each for each in slices if "waited_ns" in each["fields"]]
    life = min((each for each in slices if each not in waits), key=lambda each: each["at"])

    assert waits and all(life["at"] <= each["at"] for each in waits)
    times = recording.hotspot_rows(off_cpu=True).times()
    last = max(at + ns - ns // 2 for at, ns in zip(times.time_ns, times.weight_ns, strict=True))
    assert max(each["end"] for each in waits) - life["at"] == last - recording.tree()[0].start_ns
