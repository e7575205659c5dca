"""The commands that read, on a recording that is still being made."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
from support.lab import FORKTAIL, wait_until

import forktail
from forktail.cli.traces import is_in_progress, open_traces
from forktail.recording.load.folder import open_recorded_trace
from forktail.recording.watch import Watch


def live_bytes(sites, field="live_bytes"):
    return {site.stack[0].function: getattr(site, field) for site in sites}


def test_every_command_says_so_and_finds_nothing_wrong(lab, start):
    stepper = start()
    stepper.tell("spin 50", "tick")

    for command in ("report", "tree", "leaks", "heap", "hotspots", "events", "check"):
        done = lab.forktail(command, stepper.path)
        text = done.stdout + done.stderr
        assert done.returncode == 0 and "in progress" in text, text
        assert not any(words in text for words in ("cut short", "no end", "amaged", "Nothing lost"))
    answer = lab.json("report", stepper.path)
    assert answer["in_progress"] and not answer["passed"]
    assert {gap["code"] for gap in answer["gaps"] if gap["process"]} == {"in-progress"}

    stepper.finish()
    assert not json.loads(lab.forktail("check", stepper.path, "--json").stdout)["in_progress"]


def test_a_reader_sees_what_happened_a_moment_ago(start):
    stepper = start()
    for count in (1, 2, 3):
        stepper.tell("late 500", "spin 40", "tick")
        recording = forktail.open(stepper.path)

        assert live_bytes(recording.heap())["keep_late"] == 500 * count
        assert len(list(recording.events("app:tick"))) == count
        spent = [*recording.hotspots(), *recording.remainders()]
        assert sum(each.cpu_ns for each in spent) >= 35e6 * count


def test_reading_early_costs_no_names_later(lab, start):
    stepper = start("--heap")
    (lab.folder / "stepper").unlink()

    assert live_bytes(forktail.open(stepper.path).heap())["keep_early"] == 1001
    assert not (stepper.path / "symbols").exists()
    stepper.tell("late 2002")
    stepper.finish()

    recording = forktail.open(stepper.path)
    assert live_bytes(recording.heap()).items() >= {"keep_early": 1001, "keep_late": 2002}.items()
    assert not recording.in_progress and not [g for g in recording.gaps() if g.code != "no-perf"]


def test_a_packet_that_is_being_written_is_no_damage(lab, start):
    stepper = start("--heap")
    stepper.finish()
    heap = shutil.copytree(stepper.path, lab.folder / "copy") / "trace/heap"
    whole = heap.read_bytes()

    for size in (len(whole) - 1, len(whole) - 30, 90, 40, 2):
        heap.write_bytes(whole[:size])
        growing, ended = (open_recorded_trace(lab.folder / "copy", in_progress=x) for x in (1, 0))
        assert growing.count() == ended.count()
        assert not growing.damage and ended.damage


def test_a_watch_reads_only_what_is_new_and_agrees_with_a_fresh_reader(start, monkeypatch):
    monkeypatch.setattr(Watch, "_keep_samples_ns", 100_000_000)
    stepper = start("--heap", "--cpu")
    watch = Watch(stepper.path)
    for count in (1, 2, 3):
        stepper.tell("late 500", "spin 150")
        watch.update(with_totals=False)
        watch.learn_names(of_samples=False)
        assert live_bytes(watch.changes(), "end_bytes")["keep_late"] == 500 * count
    stepper.finish()
    watch.update(with_totals=False)

    fresh = forktail.open(stepper.path)
    assert (watch.in_progress, watch.ended_by, watch.status) == (False, "ended", 0)
    assert (watch.tree(), watch.heap(), watch.usage()) == (
        fresh.tree(),
        fresh.heap(),
        fresh.usage(),
    )
    kept, taken = (sum(each.samples for each in r.hotspots()) for r in (watch, fresh))
    assert kept < taken * 0.7


@pytest.mark.slow
def test_a_stopped_collector_is_in_progress_and_a_killed_one_is_not(lab, start):
    stepper = start("--heap")
    forktail.open(stepper.path)
    collector = stepper.collector()
    os.kill(collector, signal.SIGSTOP)
    try:
        assert lab.json("heap", stepper.path)["in_progress"]
    finally:
        os.kill(collector, signal.SIGKILL)
    answer = lab.json("heap", stepper.path)
    assert not answer["in_progress"] and "cut-short" in {gap["code"] for gap in answer["gaps"]}


@pytest.mark.slow
def test_reading_beside_a_busy_writer_finds_nothing_wrong(lab):
    script = (
        "import forktail, os, time\n"
        "end, turn = time.time() + 6, 0\n"
        "while time.time() < end:\n"
        "    turn += 1\n"
        "    for i in range(50): forktail.event(f'app:kind{turn // 20}', i=i, text='x' * 200)\n"
        "    os.system('true')\n"
    )
    command = lab.argv(FORKTAIL, "record", "-q", "-o", "rec", "--", sys.executable, "-c", script)
    path, rounds = str(lab.folder / "rec"), 0
    with subprocess.Popen(command, **lab.options()):
        wait_until((lab.folder / "rec/events.copy").exists)
        while is_in_progress([path]):
            assert not open_traces([path], in_progress=True).check().damaged
            codes = {gap.code for gap in forktail.open(path).gaps() if gap.what != "symbols"}
            assert codes <= {"in-progress", "no-perf", "polled", "samples-lost"}
            rounds += 1
    assert rounds >= 3
