"""Programs that are never still."""

import os
import random
import signal
import subprocess
import time

import pytest
from attach.tools import changed_code, tracer
from support.lab import wait_until

import forktail
from forktail.capture.plan import Plan

ALLOCATORS = [(), ("-ljemalloc",), ("-l:libjemalloc.a", "-lm")]


def undisturbed_output(lab, command):
    return lab.run(command[0], "threads", *command[2:]).stdout.partition("\n")[2]


def one_round(lab, pid, duration=0.01):
    recording = forktail.record(pids=pid, heap=True, duration=duration, output=lab.new_path())
    assert [gap for gap in recording.gaps(pid) if gap.may_hide_leaks] == []
    assert recording.leaks(pid, kinds=["lost", "indirect"]) == []
    return recording.usage(pid)[0].allocations


@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("rounds", "flags"),
    [
        (3, ()),
        pytest.param(200, (), marks=pytest.mark.slow),
        *(pytest.param(20, flags, marks=pytest.mark.slow) for flags in ALLOCATORS[1:]),
    ],
)
def test_rounds_on_threads_that_malloc_fork_and_dlopen(lab, build, start, storm, rounds, flags):
    build.need(*flags)
    command = storm("threads", *flags)
    service = start(lab, *command)
    try:
        allocations = [one_round(lab, service.pid) for _ in range(rounds)]
    except forktail.LaunchError as error:
        pytest.fail(f"{error}: {service.finish()}")

    assert sum(allocations) > 100 * rounds
    assert changed_code(service.pid) <= {"maker.so"}  # which may go while it is looked at
    assert service.finish() == (0, undisturbed_output(lab, command), "")


@pytest.mark.parametrize(("source", "loads"), [("children", 0), ("children", 1), ("terminal", 0)])
def test_ignored_signals_break_off_no_wait(lab, build, start, storm, source, loads):
    """Not SIGWINCH with a busy loader: among its many tries, a signal may fall into the moment at
    which the kernel lets a thread go. That is a documented limit."""
    service = start(lab, build("attach/hail.c"), source, *storm("threads")[2:] * loads)
    for _ in range(2):
        forktail.record(pids=service.pid, heap=True, duration=0.01, output=lab.new_path())

    assert service.finish() == (0, "0 interruptions\n", "")


@pytest.mark.parametrize("flags", ALLOCATORS)
def test_a_lone_thread_that_is_busy_in_malloc(lab, build, start, storm, flags):
    build.need(*flags)
    service = start(lab, *storm("alone", *flags))
    allocations = one_round(lab, service.pid, 0.05)
    os.kill(service.pid, signal.SIGTERM)

    assert allocations > 100 and service.finish()[::2] == (0, "")


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["threads", "alone"])
def test_the_collector_is_killed_in_the_middle_of_its_calls(lab, start, storm, mode):
    """It is killed a moment after it has first stopped a thread, each time in a new process."""
    for _ in range(25):
        service = start(lab, *storm(mode, "-DMAY_BE_INTERRUPTED"))
        folder = lab.new_path()
        folder.mkdir()
        argv = Plan(pids=[service.pid], heap=True, duration=0).collector_arguments()
        with subprocess.Popen(
            [*argv, f"--output={folder}"], stderr=subprocess.DEVNULL
        ) as collector:
            while not tracer(service.pid) and collector.poll() is None:
                pass
            time.sleep(random.expovariate(1000))
            collector.kill()
        wait_until(lambda pid=service.pid: changed_code(pid) <= {"maker.so", "libc.so.6"})
        one_round(lab, service.pid)
        if mode == "alone":
            os.kill(service.pid, signal.SIGTERM)
        assert service.finish()[::2] == (0, "")


def test_samples_in_moved_instructions_belong_to_their_function(lab, start, storm):
    service = start(lab, *storm("alone"))
    recording = forktail.record(
        pids=service.pid, heap_sample=1 << 19, cpu=True, duration=0.7, output=lab.new_path()
    )

    hotspots = recording.hotspots()
    assert sum(hotspot.samples for hotspot in hotspots) > 10
    assert "[generated]" not in {frame.module for each in hotspots for frame in each.stack}
    assert "no-jit-names" not in {gap.code for gap in recording.gaps()}
