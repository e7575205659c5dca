"""A CPU recording is plain CTF, holds no stack memory, and damage to it stays local."""

import random
import shutil
from collections import Counter

import pytest
from cpu.tools import record
from support.readers import events_read_by

import forktail


@pytest.fixture
def run(lab, script):
    steps = "times 4 [ fork [ spin 50 nap 20 ] join ]"
    flags = ("-F", 20000, "--off-cpu")
    return record(lab, *script(steps), flags=flags, env={"SECRET": "hunter2"})


def samples_by_pid(recording):
    counts = Counter()
    for each in recording.hotspots():
        counts[recording.process(each.process).pid] += each.samples
    return counts


@pytest.mark.parametrize("reader", ["babeltrace", "babeltrace2"])
def test_babeltrace_reads_every_event(lab, run, reader):
    ours = events_read_by(lab, run, reader)
    assert {"forktail:samples", "forktail:cpu_time"} <= set(ours)


def test_it_holds_nothing_of_the_stacks_that_were_copied(run):
    files = [path for path in run.path.rglob("*") if path.is_file()]
    assert run.recording.hotspots() and not any(b"hunter2" in path.read_bytes() for path in files)


@pytest.mark.slow
def test_damage_costs_some_samples_and_is_never_silent(lab, run):
    whole, chance, survivors = samples_by_pid(run.recording), random.Random(1), []
    for attempt in range(30):
        copy = shutil.copytree(run.path, lab.folder / f"copy-{attempt}")
        for name in chance.sample(["processes", "heap", "cpu", "spare"], chance.choice([1, 2])):
            data = bytearray((copy / "trace" / name).read_bytes())
            at = chance.randrange(len(data))
            data[at:] = chance.choice([b"", bytes([data[at] ^ 1]) + data[at + 1 :]])
            (copy / "trace" / name).write_bytes(data)

        damaged = forktail.open(copy)
        found = samples_by_pid(damaged) if "cpu" in damaged.recorded else Counter()
        assert found <= whole and {"damaged", "cut-short"} & {gap.code for gap in damaged.gaps()}
        survivors.append(found.total() / whole.total())
        shutil.rmtree(copy)
    assert sorted(survivors)[len(survivors) // 2] > 0.5


def test_hotspots_shows_what_is_left_and_the_gap(lab, run):
    path = run.path / "trace/cpu"
    data = bytearray(path.read_bytes())
    data[100] ^= 0x10
    path.write_bytes(data)
    done = lab.forktail("hotspots", run.path)
    assert (done.returncode, done.stderr) == (1, "")
    assert "damaged: trace/cpu at byte" in done.stdout and "spin" in done.stdout
