"""The views of forktail hotspots, on one recording."""

import dataclasses
import json
import os
import re
import tempfile
import time
from collections import Counter
from pathlib import Path

import pytest
from support.lab import Lab

import forktail


@pytest.fixture(scope="module")
def lab(workshop, build):
    lab = Lab(Path(tempfile.mkdtemp(dir=workshop)), [], os.environ["XDG_CACHE_HOME"])
    flags = ["--cpu", "--off-cpu", "-o", "recording"]
    lab.summary = lab.forktail("record", *flags, "--", build("commands/phases.c")).stderr
    return lab


def view(lab, *flags):
    done = lab.forktail("hotspots", *flags)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def share(text, label, column=0):
    """A percentage from the first row that has the label."""
    row = next(line for line in text.splitlines() if re.search(label, line) and "%" in line)
    return float(row.split()[column].strip("<%"))


def test_the_summary_fits_a_screen_and_names_the_hottest_function(lab):
    assert len(lab.summary.splitlines()) <= 24
    assert re.search(
        r"CPU time: .* samples at \d+ Hz by .*\n +[\d.]+% .* spin  phases", lab.summary
    )
    assert re.search(r"Busiest: phases [\d.]+%, child [\d.]+%", lab.summary)


def test_flat(lab):
    text = view(lab)
    assert share(text, " spin ") > 80
    assert " first " not in text  # it has no time of its own
    assert " spin " not in view(lab, "--top", "0")


def test_top_down_has_callers_first_and_folds_recursion(lab):
    text = view(lab, "--top-down")
    assert re.search(r"main  phases\n.*\+ first  phases\n.*\| spin  phases", text)
    assert re.search(r"second  phases\n.*descend  phases  x21\n.*spin  phases", text)
    assert share(text, " first ") == pytest.approx(50, abs=10)
    assert "_start" not in text
    assert " second " not in view(lab, "--top-down", "--min-percent", "35")


def test_bottom_up_has_callers_last(lab):
    text = view(lab, "--bottom-up")
    assert re.search(r"spin  phases\n.*\+ first  phases\n.*\| main  phases", text)
    assert share(text, " descend ") == pytest.approx(100 / 6, abs=8)


def test_lines(lab):
    text = view(lab, "--lines")
    assert share(text, "the hot line") > 80
    assert share(text, "the first call", column=1) == pytest.approx(50, abs=10)


@pytest.mark.parametrize(
    ("by", "label", "expected"),
    [
        ("process", r"p2 \(pid \d+\) \(names: phases, child\)", 100 / 3),
        ("thread", r"helper \(tid \d+ of p1\)", 100 / 6),
        ("executable", "/phases$", 100),
    ],
)
def test_groups(lab, by, label, expected):
    assert share(view(lab, "--by", by), label) == pytest.approx(expected, abs=10)


def test_waits_are_named_by_their_system_call_and_callers(lab):
    text = view(lab, "--off-cpu")
    assert re.search(r" clock_nanosleep < nap < main", text)
    assert re.search(r" wait4 < main", text)


def functions(lab, *flags):
    stacks = json.loads(view(lab, "--json", *flags))["stacks"]
    return {frame["function"] for row in stacks for frame in row["stack"]} & {"first", "second"}


def test_a_thread_or_a_process_can_be_chosen(lab):
    assert functions(lab) == {"first", "second"}
    assert functions(lab, "--thread", "help*") == {"second"}
    assert functions(lab, "--process", "child") == set()


def test_a_time_range(lab):
    recording = forktail.open(lab.folder / "recording")
    forked = recording.process("p2").start_ns
    after = f"+{(forked - recording.start_ns) / 1e9}s"
    of_day = time.strftime("%H:%M:%S", time.localtime(forked // 10**9)) + f".{forked % 10**9:09}"

    assert functions(lab, "--end", after) == {"first", "second"}
    assert functions(lab, "--begin", after) == set()
    parts = [json.loads(view(lab, "--json", flag, of_day)) for flag in ("--end", "--begin")]
    whole = json.loads(view(lab, "--json"))
    assert sum(part["samples"] for part in parts) == whole["samples"]
    assert parts[1]["cpu_ns"] == pytest.approx(whole["cpu_ns"] / 3, rel=0.3)
    assert "no samples here" in view(lab, "--begin", "+1h")


def test_json_has_what_the_api_has(lab):
    document = json.loads(view(lab, "--json"))
    recording = forktail.open(lab.folder / "recording")

    assert (document["recorded"], document["attached"]) == (["cpu", "off-cpu"], False)
    assert document["samples"] == sum(row["samples"] for row in document["stacks"])
    for name, rows in (("stacks", recording.hotspots()), ("remainders", recording.remainders())):
        assert document[name] == json.loads(json.dumps([dataclasses.asdict(x) for x in rows]))
    assert len(json.loads(view(lab, "--json", "--top", "1"))["stacks"]) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["leaks"], "record again with --heap"),
        (["heap"], "record again with --heap"),
        (["hotspots", "--thread", "nobody"], "no sampled thread matches 'nobody'"),
        (["hotspots", "--top-down", "--lines"], "choose one of"),
        (["hotspots", "--begin", "soon"], "'soon'"),
    ],
)
def test_what_cannot_be_shown(lab, arguments, message):
    done = lab.forktail(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr and "Traceback" not in done.stderr


def test_sorted_by_total_a_function_that_only_calls_is_listed(lab):
    text = view(lab, "--sort", "total", "--top", 99)
    totals = [float(total) for total in re.findall(r"^ *\S+ +<?([\d.]+)% ", text, re.M)]

    assert totals == sorted(totals, reverse=True)
    assert share(text, " main ", column=1) > 50
    assert lab.forktail("hotspots", "--sort", "total", "--top-down").returncode == 2


def test_by_module_each_sample_counts_where_it_struck(lab):
    samples = Counter()
    for hotspot in forktail.open(lab.folder / "recording").hotspots():
        samples[hotspot.stack[0].module] += hotspot.samples
    rows = [line.split() for line in view(lab, "--by", "module").splitlines()]

    assert {
        row[-1]: int(row[3].replace(",", "")) for row in rows if row and row[-1] in samples
    } == samples
