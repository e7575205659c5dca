"""The sampler for where perf events are denied: it finds the same, and no program can tell."""

import os
import signal

import pytest
from cpu.tools import (
    OPTIMISED,
    PTRACE,
    interrupt,
    is_sampled,
    qualities,
    record,
    share,
    thread_states,
    time_of,
    under,
)
from processes.tools import outline, state
from support.lab import wait_until

OFTEN = ("-F", 500)
UNDISTURBED = {"calls": "0 interrupted", "signals": "0 lost, 0 out of order", "jobs": "0 wrong"}


def test_it_finds_the_split_and_says_how(any_lab, shapes):
    run = record(any_lab, shapes, 400, "split", flags=OFTEN, quiet=False, env=PTRACE)
    hotspots = run.recording.hotspots()
    three, one = under(hotspots, "three_parts", "main"), under(hotspots, "one_part", "main")
    assert is_sampled(three + one, 400) and qualities(three + one) == {"complete"}
    assert share(three, three + one) > 0.5 and one
    assert (run.recording.sampler.name, run.gap_codes()) == ("ptrace", ["polled"])
    assert "threads were sampled by ptrace" in " ".join(run.stderr.split())


def test_its_default_frequency_is_low(lab):
    assert record(lab, "true", flags=(), env=PTRACE).recording.sampler.frequency == 99


@pytest.mark.parametrize("kind", UNDISTURBED)
@pytest.mark.parametrize("how", ["root-launch", "user-attach"])
def test_the_program_cannot_tell(request, stage, build, kind, how):
    lab = request.getfixturevalue(f"{how.split('-')[0]}_lab")
    command = build("cpu/undisturbed.c", *OPTIMISED), kind
    if how.endswith("launch"):
        live, target = stage.launch(lab, *command, flags=OFTEN, env=PTRACE)
        target.ready()
    else:
        target = stage.start(lab, *command).ready()
        live = stage.attach(lab, target, *OFTEN, env=PTRACE)
    assert target.go().line() == UNDISTURBED[kind]
    run = live.finish()
    assert sum(each.samples for each in run.recording.hotspots()) > 5
    assert (run.status, run.gap_codes()) == (0, ["polled"])


@pytest.mark.slow
def test_a_32_bit_program_cannot_tell(lab, build):
    build.need("-m32")
    program = build("cpu/undisturbed.c", *OPTIMISED, "-m32")
    run = record(lab, program, "calls", flags=OFTEN, env=PTRACE)
    assert run.stdout == "ready\n0 interrupted\n" and run.recording.hotspots()


def test_a_stop_of_the_command_reaches_the_shell(lab, stage, script):
    steps = "pid thread [ spin 60000 ] thread [ spin 60000 ] await exit 4"
    live, target = stage.launch(lab, *script(steps), flags=OFTEN, env=PTRACE)
    pid = int(target.line())
    target.ready()
    for _ in range(10):
        os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: state(live.process.pid) == "T")
        wait_until(lambda: thread_states(pid) == [("T", 0)] * 3)
        os.kill(pid, signal.SIGCONT)
        wait_until(lambda: "T" not in (state(live.process.pid), state(pid)))
    assert live.finish().status == 4


@pytest.mark.slow
def test_exec_from_a_thread(any_lab, script, sampler):
    spinners = "times 3 [ thread [ spin 60000 ] ]"
    steps = "name last spin 60 exit 6"
    for _ in range(5):
        steps = f"{spinners} thread [ spin 30 exec [ SELF {steps} ] ] spin 60000"
    run = record(any_lab, *script(steps), flags=OFTEN, env=sampler)
    assert run.status == 6
    assert outline(run) == [*(f"{' ' * n}script exec" for n in range(5)), "     last code 6"]
    assert is_sampled(under(run.recording.hotspots("last"), "spin", "main"), 60)


@pytest.mark.slow
def test_many_execs_among_running_threads(lab, script):
    """An exec waits for its dead threads to be reaped, and a seize waits for the exec."""
    once = "times 6 [ thread [ spin 60000 ] ] thread [ spin 3 exec [ SELF spin 20 ] ] spin 60000"
    steps = f"times 40 [ fork [ {once} ] join ] exit 6"
    run = record(lab, *script(steps), flags=OFTEN, env=PTRACE)
    assert (run.status, run.gap_codes()) == (6, ["polled"])


@pytest.mark.parametrize("flags", [(), ("--heap",)], ids=["alone", "with-heap"])
def test_the_tree_and_its_statuses(any_lab, script, flags):
    steps = """
        fork [ name quitter spin 60 exit 3 ] join
        fork [ name victim spin 60 raise 9 ] join
        fork [ spin 60 exec [ SELF name heir spin 30 hide spin 30 exit 5 ] ] join
        thread [ spin 60 ] join exit 9
    """
    run = record(any_lab, *script(steps), flags=(*OFTEN, *flags), env=PTRACE)
    assert run.status == 9
    assert outline(run) == [
        "script code 9",
        " quitter code 3",
        " victim signal 9",
        " script exec",
        "  heir code 5",
    ]
    assert all(under(run.recording.hotspots(p.id), "spin") for p in run.recording.tree())


@pytest.mark.slow
def test_polling_invents_no_process_among_many_execs(lab, script):
    steps = "times 60 [ fork [ exec [ SELF spin 2 ] ] join ]"
    for flags in ((), ("--heap",)):
        tree = record(lab, *script(steps), flags=(*OFTEN, *flags), env=PTRACE).recording.tree()
        execs = [each.pid for each in tree[1:] if each.origin == "exec"]
        assert len(execs) == len(set(execs)) > 0
    assert len(tree) == 121


def test_leak_verdicts_are_unchanged(any_lab, script):
    child = "thread [ spin 60000 ] thread [ spin 60000 ] leak 101 spin 10"
    steps = f"times 10 [ fork [ {child} ] join ] leak 102 spin 10"
    run = record(any_lab, *script(steps), flags=(*OFTEN, "--heap"), env=PTRACE)
    assert run.sizes("lost") == {101: 10, 102: 1} and run.gap_codes() == ["polled"]
    assert len(run.recording.tree()) == 11 and time_of(under(run.recording.hotspots(), "spin"))


def test_a_collector_killed_in_the_middle_of_a_sample(lab, stage, script):
    target = stage.start(lab, *script("times 3 [ thread [ spin 60000 ] ] await exit 5")).ready()
    live = stage.attach(lab, target, *OFTEN, env=PTRACE)
    collector = live.collector()

    def is_caught():
        os.kill(collector, signal.SIGSTOP)
        wait_until(lambda: state(collector) == "T")
        caught = any(tracer for _, tracer in thread_states(target.pid))
        os.kill(collector, signal.SIGKILL if caught else signal.SIGCONT)
        return caught

    wait_until(is_caught)
    run = live.finish()
    assert all(each in "RS" and not tracer for each, tracer in thread_states(target.pid))
    assert "the collector was killed" in run.stderr and "cut-short" in run.gap_codes()
    assert target.go().process.wait() == 5


def test_a_stopped_target_stays_stopped(lab, stage, script):
    target = stage.start(lab, *script("say ready spin 60000")).ready()
    live = stage.attach(lab, target, *OFTEN, env=PTRACE)
    target.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: state(target.pid) == "T")
    assert interrupt(live).status == 0 and thread_states(target.pid) == [("T", 0)]


def test_a_launched_command_runs_on_after_the_duration(lab, stage, script, sampler):
    steps = "pid thread [ spin 60000 ] await exit 4"
    live, target = stage.launch(lab, *script(steps), flags=("--duration", "200ms"), env=sampler)
    pid = int(target.line())
    wait_until((live.path / "symbols").exists)
    assert all(each in "RS" and not tracer for each, tracer in thread_states(pid))
    run = live.finish()
    assert (run.status, run.recording.ended_by) == (4, "duration")
    assert under(run.recording.hotspots(), "spin")
