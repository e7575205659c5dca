"""As a container's pid 1, whose exit kills every other process."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from processes.tools import Live, children, ending, owners
from relay.tools import privately
from support.lab import FORKTAIL

from forktail.installation import COLLECTOR, native_file

RECORD, COLLECT = [FORKTAIL, "record"], [native_file(COLLECTOR)]
BACKGROUND = ("-q", "--background", "--heap")


@pytest.fixture(scope="session")
def init(build):
    return build("processes/init.c")


@pytest.fixture
def contain(lab):
    started = []

    def start(*command, flags=BACKGROUND, front=RECORD, env=None):
        prefix = privately(lab, "--pid", "--kill-child", "--mount-proc")
        argv = lab.argv(*prefix, *front, "-o", path := lab.new_path(), *flags, "--", *command)
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        started.append(subprocess.Popen(argv, **lab.options(env, **pipes)))
        return Live(started[-1], path)

    yield start
    for process in started:
        process.kill()
        process.wait()


def verdict(run):
    found = {size: ending(process) for size, process in owners(run, "lost").items()}
    return run.status, found, run.gap_codes()


@pytest.mark.parametrize("end", ["exit", "_exit", "quick_exit", "exit_group"])
def test_each_way_to_end(contain, steps, end):
    run = contain(*steps(f"leak 101 exec execv leak 102 end {end} 3"), front=COLLECT).finish()

    status, found, gaps = verdict(run)
    assert (status, found.keys(), found[101], gaps) == (3, {101, 102}, "exec", [])


@pytest.mark.parametrize("front", [RECORD, COLLECT], ids=["cli", "kit"])
def test_it_has_no_child_of_ours_to_wait_for(contain, init, front, witness):
    live = contain(init, "reap", front=front, env=witness)
    live.process.wait(20)
    run = live.finish()

    assert (run.stdout, verdict(run)) == ("1\nbuffered\n", (3, {101: "code 3"}, []))


@pytest.mark.parametrize("flags", [("--background",), ()], ids=["background", "plain"])
def test_a_stop_of_the_container(contain, init, flags):
    live = contain(init, "serve", flags=flags)
    live.line()
    os.kill(*children(live.process.pid), signal.SIGTERM)
    run = live.finish()

    assert verdict(run) == (3, {101: "code 3"}, []) and "lose_block" in run.stderr


def test_other_threads_do_not_run_on_meanwhile(contain, init):
    run = contain(init, "threads", flags=["--background", "--cpu"]).finish()

    assert run.status == 3 and "cut-short" not in run.gap_codes()


def test_descendants_are_scanned_before_they_are_killed(contain, steps):
    run = contain(*steps("detach [ leak 102 create ready await never ] await ready")).finish()

    assert (run.status, run.sizes("lost"), run.gap_codes()) == (0, {102: 1}, [])


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGKILL])
def test_a_collector_that_cannot_finish_does_not_hold_it(contain, init, number):
    live = contain(init, "serve")
    live.line()
    (pid,) = children(live.process.pid)
    (collector,) = (p for p in children(pid) if Path(f"/proc/{p}/exe").resolve().name == COLLECTOR)
    os.kill(collector, number)
    os.kill(pid, signal.SIGTERM)

    assert live.process.wait(15) == 3 and "cut-short" in live.finish().gap_codes()


@pytest.mark.slow
def test_verdicts_are_written_before_an_exec_of_a_static_program(contain, build, steps):
    build.need("-static")
    foreign = build("processes/foreign.c", "-static", compiler="cc")
    run = contain(*steps(f"leak 101 fork [ leak 102 ] exec other {foreign}")).finish()

    assert (run.status, run.sizes("lost")) == (7, {101: 1, 102: 1})
    assert "cut-short" in run.gap_codes()
