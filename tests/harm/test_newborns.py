"""What is born while the main thread is stopped runs as it would have run."""

import os
import signal
from pathlib import Path

import pytest
from cpu.tools import PTRACE, record, thread_states
from processes.tools import state
from support.lab import wait_until

SLOW = pytest.mark.slow


def offspring(pid):
    return [
        int(child)
        for path in Path(f"/proc/{pid}/task").glob("*/children")
        for child in path.read_text().split()
    ]


def await_rest(pid):
    wait_until(lambda: not {"R", "D"} & {each for each, _ in thread_states(pid)})


@pytest.fixture
def born_in_a_stop(lab, stage, start, build):
    """The collector is frozen in the middle of a sample, and an ignored signal has come."""

    def born(*arguments):
        service = start(lab, build("harm/newborn.c"), *arguments)
        live = stage.attach(lab, service, "-F", 500, env=PTRACE)
        collector = live.collector()

        def is_frozen_in_a_sample():
            os.kill(collector, signal.SIGSTOP)
            wait_until(lambda: all(each == "T" for each, _ in thread_states(collector)))
            return state(service.pid) == "t" or os.kill(collector, signal.SIGCONT)

        wait_until(is_frozen_in_a_sample)
        print(file=service.process.stdin, flush=True)
        wait_until(lambda: len(thread_states(service.pid)) + len(offspring(service.pid)) == 4)
        await_rest(service.pid)
        os.kill(service.pid, signal.SIGWINCH)
        await_rest(service.pid)
        return service, live, collector

    return born


@pytest.mark.parametrize("fate", [signal.SIGCONT, pytest.param(signal.SIGKILL, marks=SLOW)])
def test_a_new_threads_wait_is_not_broken_off(born_in_a_stop, fate):
    service, _, collector = born_in_a_stop()
    os.kill(collector, fate)
    assert (service.ask(""), service.finish()) == ("0", (0, "", ""))


@SLOW
def test_a_cloned_process_is_let_go_and_its_parent_reaps_it(born_in_a_stop):
    service, _, collector = born_in_a_stop("clone")
    (child,) = offspring(service.pid)
    os.kill(collector, signal.SIGCONT)
    wait_until(lambda: thread_states(child) == [("S", 0)])
    assert (service.ask(""), service.finish()) == ("0", (0, "", ""))


@SLOW
@pytest.mark.parametrize(
    ("order", "ending"), [(signal.SIGUSR1, (0, "execed\n", "")), (signal.SIGUSR2, (7, "", ""))]
)
def test_an_exec_or_an_exit_before_the_new_thread_has_run(born_in_a_stop, order, ending):
    service, live, collector = born_in_a_stop()
    os.kill(service.pid, order)
    wait_until(lambda: "Z" in [each for each, _ in thread_states(service.pid)])
    os.kill(collector, signal.SIGCONT)
    service.process.wait(30)
    assert service.finish() == ending
    assert {process.pid for process in live.finish().recording.tree()} == {service.pid}


@SLOW
def test_brief_threads_in_a_hail_of_signals(lab, build):
    run = record(lab, build("cpu/hiring_holder.c"), env=PTRACE)
    assert (run.status, run.stdout) == (0, "0\n")
