"""Samples and remainders add up to the CPU time that the kernel accounted."""

import os
import re
import signal
from pathlib import Path

import pytest
from cpu.tools import MS, is_sampled, record, remainder, time_of, under
from processes.tools import outline
from support.lab import wait_until

from forktail.capture.control import refresh


def total(recording, process=None):
    return time_of(recording.hotspots(process)) + time_of(recording.remainders(process))


def test_the_whole_is_the_kernels_figure(any_lab, script, sampler):
    steps = """
        thread [ spin 60 ] fork [ kernel 60 ] times 20 [ fork [ exec [ true ] ] ] spin 60 join clock
    """
    run = record(any_lab, *script(steps), flags=(), env=sampler)
    assert 0.98 < total(run.recording) / int(run.stdout) < 1.2
    document = any_lab.json("hotspots", run.path)
    rows = document["stacks"] + document["remainders"]
    assert sum(row["cpu_ns"] for row in rows) == document["cpu_ns"] == total(run.recording)


def test_system_time_is_a_row_for_an_ordinary_user(user_lab, script):
    run = record(user_lab, *script("fork [ name reader kernel 200 ] join spin 100"), quiet=False)
    if run.recording.sampler.sees_system_time:
        pytest.skip("every user may sample the kernel here")
    assert remainder(run.recording, "system", "reader") > 0.7 * total(run.recording, "reader")
    assert total(run.recording, "reader") > 195 * MS
    assert remainder(run.recording, "system", "p1") < 20 * MS and "[system time]" in run.stderr


def test_a_higher_rate_gets_a_larger_buffer(root_lab, stage, script):
    live, target = stage.launch(root_lab, *script("await"), flags=("-F", 4000))
    target.ready()
    maps = Path(f"/proc/{live.collector()}/maps").read_text()
    target.go()
    live.finish()
    rings = re.findall(r"(?m)^(\w+)-(\w+) .*\[perf_event\]", maps)
    if not rings or os.cpu_count() > 8:
        pytest.skip("needs perf events, and no more than eight CPUs")
    assert max(int(end, 16) - int(begin, 16) for begin, end in rings) >> 20 == 16


def test_samples_lost_while_the_collector_was_stopped(any_lab, stage, script):
    flags = ("-F", 4000, "--sample-buffer", "4M")
    live, target = stage.launch(any_lab, *script("await spin 200 await clock"), flags=flags)
    target.ready()
    os.kill(live.collector(), signal.SIGSTOP)
    try:
        target.go().ready()
    finally:
        os.kill(live.collector(), signal.SIGCONT)
    run = live.finish()

    (gap,) = run.recording.gaps()
    assert gap.code == "samples-lost" and gap.count > 300
    assert remainder(run.recording, "lost") > 100 * MS
    assert 0.98 < total(run.recording) / int(run.stdout) < 1.2
    assert "[lost samples]" in any_lab.forktail("hotspots", run.path).stdout


def test_the_agent_is_a_row_and_past_five_percent_gets_advice(any_lab, script):
    busy = record(any_lab, *script("allocate 150"), flags=["--heap"], quiet=False)
    assert remainder(busy.recording, "agent") > 0.05 * total(busy.recording)
    assert "--cpu alone" in busy.stderr and "[forktail agent]" in busy.stderr
    modules = {frame.module for each in busy.recording.hotspots() for frame in each.stack}
    assert under(busy.recording.hotspots(), "malloc", "run", "main")
    assert not any("forktail-agent" in (module or "") for module in modules)

    calm = record(any_lab, *script("leak 101 spin 200"), flags=["--heap"], quiet=False)
    assert is_sampled(under(calm.recording.hotspots(), "spin"), 200)
    assert "--cpu alone" not in calm.stderr and calm.sizes() == {101: 1}


def test_a_process_with_no_samples_is_listed_with_all_its_names(any_lab, script):
    run = record(any_lab, *script("fork [ name brief name briefer ] join"), flags=("-F", 1))
    assert run.recording.hotspots() == []
    assert run.recording.tree("brief")[0].names == ("script", "brief", "briefer")
    text = any_lab.forktail("hotspots", "--by", "process", run.path).stdout
    assert "script, brief, briefer" in text


def test_arguments_and_statuses_with_no_agent(any_lab, stage, script, program):
    steps = """
        fork [ exec [ SELF name quitter await exit 3 ] ] join
        fork [ exec [ SELF name victim await raise 15 ] ] join exit 4
    """
    live, target = stage.launch(any_lab, *script(steps))
    for _ in ("quitter", "victim"):  # each waits until the collector has seen it
        target.ready()
        wait_until(lambda: refresh(live.path))
        target.go()
    run = live.finish()
    assert outline(run) == [
        "script code 4",
        " script exec",
        "  quitter code 3",
        " script exec",
        "  victim signal 15",
    ]
    processes = any_lab.json("tree", run.path)["processes"]
    assert processes[0]["argv"] == list(map(str, script(steps)))
    assert [each["argv"] for each in processes if "victim" in each["names"]] == [
        [str(program), "name", "victim", "await", "raise", "15"]
    ]
    assert {each["exe"] for each in processes} == {str(program)} and run.status == 4
