"""-p takes in what is running already, and all that it starts."""

import os
import shutil
import signal
import sys
import textwrap
import time
from collections import Counter
from pathlib import Path

import pytest
from cpu.tools import (
    FAST,
    MS,
    OPTIMISED,
    PTRACE,
    Target,
    interrupt,
    is_sampled,
    qualities,
    record,
    remainder,
    thread_states,
    time_of,
    under,
)
from processes.tools import outline
from support.lab import KERNEL, wait_until

import forktail
from forktail.capture.control import refresh

pytestmark = pytest.mark.slow


def test_existing_and_future_threads_and_descendants(any_lab, stage, script, sampler):
    steps = """
        spin 100
        thread [ name old-thread await spin 100 ]
        fork [ name old-child await fork [ name grandchild spin 100 ] join exit 3 ]
        await join
        fork [ exec [ SELF name new-child spin 100 ] ]
        thread [ name new-thread spin 100 ]
        join await
    """
    target = stage.start(any_lab, *script(steps)).ready(3)
    live = stage.attach(any_lab, target, *(["-F", 300] if sampler else FAST), env=sampler)
    target.go(3).ready()
    run = interrupt(live)

    spins = under(run.recording.hotspots(), "spin")
    names = {"old-thread", "new-thread", "grandchild", "new-child"}
    assert {each.thread_name for each in spins} == names
    assert [each for each in spins if each.quality != "complete"] == []
    for name in names:
        assert is_sampled([each for each in spins if each.thread_name == name], 100), name
    assert sorted(outline(run)) == [
        "  grandchild code 0",
        "  new-child code 0",
        " old-child code 3",
        " script exec",
        "script ?",
    ]
    assert remainder(run.recording, "unsampled", "p1") < 90 * MS  # not what it used before
    assert run.gap_codes() == ["polled"] * bool(sampler) and run.recording.attached


@pytest.mark.parametrize("attempt", range(3))
def test_threads_born_during_the_attach_are_sampled_once(lab, stage, build, attempt):
    target = stage.start(lab, build("cpu/churn.c", *OPTIMISED)).ready()
    live = stage.attach(lab, target)
    target.go().ready()
    run = interrupt(live)

    last = under(run.recording.hotspots(), "last_of_chain")
    tids = {each.tid for each in last}
    assert len(tids) == 4 and len(run.recording.tree()) == 1 and run.gap_codes() == []
    assert all(is_sampled([each for each in last if each.tid == tid], 50) for tid in tids)
    assert time_of(each for each in run.recording.remainders() if not each.process) < 40 * MS


def has_stopped_opening_events(live):
    """For 0.1 s after a thread is given events, its child may be given more."""
    folder = f"/proc/{live.collector()}/fd"
    before = refresh(live.path) and len(os.listdir(folder))
    time.sleep(0.2)
    return refresh(live.path) and before == len(os.listdir(folder))


def test_events_do_not_pile_up_on_threads_born_during_the_attach(lab, stage, build):
    """While the collector is stopped, the kernel counts each copy of a sample as lost."""
    target = stage.start(lab, build("cpu/churn.c", *OPTIMISED)).ready()
    live = stage.attach(lab, target, *FAST, "--sample-buffer", "64K")
    wait_until(lambda: has_stopped_opening_events(live))
    os.kill(live.collector(), signal.SIGSTOP)
    try:
        target.go().ready()
    finally:
        os.kill(live.collector(), signal.SIGCONT)
    recording = interrupt(live).recording
    if recording.sampler.name == "ptrace":
        pytest.skip("needs perf events")

    copies = sum(gap.count for gap in recording.gaps() if gap.code == "samples-lost")
    due = 4 * 50 * FAST[1] // 1000
    # A thread keeps its own set, and the first that it inherited, which counts the total.
    assert 0.5 * due < copies < 2.75 * due


def test_children_born_during_the_attach_are_listed_once(lab, stage, script):
    steps = "times 200 [ thread [ pause ] ] say ready times 9999 [ fork [ nap 3 ] nap 1 ]"
    target = stage.start(lab, *script(steps)).ready()
    run = stage.attach(lab, target, "--duration", "100ms").finish()
    parent, *children = run.recording.tree()
    assert children and {child.parent for child in children} == {parent.id}
    assert max(Counter(child.pid for child in children).values()) == 1


def test_a_process_whose_main_thread_has_left(any_lab, stage, script, program, sampler):
    target = stage.start(any_lab, *script("thread [ await spin 100 await ] leave")).ready()
    wait_until(lambda: ("Z", 0) in thread_states(target.pid))
    live = stage.attach(any_lab, target, env=sampler)
    target.go().ready()
    target.go()
    run = live.finish()
    spins = under(run.recording.hotspots(), "spin", "run")
    assert is_sampled(spins, 100) and qualities(spins) == {"complete"}
    assert [(each.exe, each.argv[1]) for each in run.recording.tree()] == [(str(program), "thread")]


def test_several_pids_and_a_thread_id(lab, stage, script):
    first, second = (
        stage.start(lab, *script(f"name {name} thread [ await spin 40 ] join")).ready()
        for name in ("first", "second")
    )
    (tid,) = {int(t.name) for t in Path(f"/proc/{second.pid}/task").iterdir()} - {second.pid}
    live = stage.recorder(lab, "-q", *FAST, "-p", f"{first.pid},{tid}", "-p", first.pid)
    first.go(), second.go()
    recording = live.finish().recording
    assert [each.pid for each in recording.tree()] == [first.pid, second.pid]
    assert all(is_sampled(under(recording.hotspots(n), "spin"), 40) for n in ("first", "second"))
    assert recording.ended_by == "ended"


@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "duration"])
def test_the_recording_ends_and_the_target_goes_on(lab, stage, script, sampler, ending):
    target = stage.start(lab, *script("thread [ spin 60000 ] await exit 5")).ready()
    flags = ["--duration", "150ms"] if ending == "duration" else []
    live = stage.recorder(lab, "-p", target.pid, *flags, env=sampler)
    run = live.finish() if flags else interrupt(live, signal.Signals[ending])

    assert (run.status, run.recording.ended_by) == (0, "duration" if flags else "signal")
    assert "CPU time" in run.stderr and "cut-short" not in run.gap_codes()
    assert all(state in "RS" and not tracer for state, tracer in thread_states(target.pid))
    assert target.go().process.wait() == 5


def test_from_python(lab, stage, script):
    target = stage.start(lab, *script("say ready spin 60000")).ready()
    recording = forktail.record(pids=target.pid, duration=0.2, output=lab.new_path())
    assert recording.recorded == ("cpu",) and under(recording.hotspots(), "spin", "main")
    assert [thread.tid for thread in forktail.stacks(target.pid).threads()] == [target.pid]


def test_a_signal_that_comes_just_before_the_wait_for_the_collector(lab, stage, script):
    """Python notes such a signal, but its wait goes on. So it does if another thread takes one."""
    front = textwrap.dedent("""
        import signal, sys, threading
        from forktail.cli import main

        def take_a_signal():
            sys.stdin.read(1)
            signal.raise_signal(signal.SIGINT)

        del sys.argv[0]
        threading.Thread(target=take_a_signal).start()
        sys.exit(main())
    """)
    target = stage.start(lab, *script("await")).ready()
    live = stage.attach(lab, target, prefix=[sys.executable, "-c", front])
    wait_until(lambda: refresh(live.path) and thread_states(live.process.pid) == [("S", 0)] * 2)
    Target(live.process).go()

    assert live.process.wait(30) == 0 and live.finish().recording.attached


def test_a_child_that_is_reaped_late_has_its_status(lab, stage, script):
    if KERNEL < (6, 15):
        pytest.skip("before Linux 6.15 only the parent learns a status")
    target = stage.start(lab, *script("await fork [ nap 300 exit 3 ] nap 2000 join await")).ready()
    live = stage.attach(lab, target)
    target.go().ready()

    assert outline(interrupt(live)) == ["script ?", " script code 3"]


@pytest.mark.parametrize("flags", [[], ["--heap"]], ids=["polled", "with-agents"])
def test_a_fork_that_is_seen_in_mid_exec_keeps_its_own_program(lab, script, flags):
    other = shutil.copy(script("")[0], lab.folder / "other")
    steps = f"times 400 [ fork [ nap 1 exec [ {other} nap 1 ] ] join ]"
    run = record(lab, *script(steps), flags=(*flags, "-F", 1000), env=PTRACE)

    forks = [process for process in run.recording.tree() if process.origin == "fork"]
    assert {each.exe for each in forks} == {str(script("")[0])}
