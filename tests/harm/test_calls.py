"""No stop of forktail's makes a system call return short, or fail."""

import os

import pytest
from cpu.tools import PTRACE, at, qualities, record, share
from support.lab import need

OFTEN = ("-F", 500)
# So that the commands that stop its many threads get a CPU.
POLITELY = ("nice", "-n", 12)
EXPECTED = {"polled", "ignored-signals", "timeout-restarted"}


@pytest.fixture(scope="session")
def calls(build):
    return build("harm/calls.c", "-O2")


def test_a_few_calls_under_every_stop_of_a_launch(lab, calls):
    run = record(lab, calls, 8000, "exec", flags=("--heap", *OFTEN), env=PTRACE)
    assert run.stdout == "done\n" and set(run.gap_codes()) <= EXPECTED


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags", [(), ("-m32",), ("-static",)], ids=["dynamic", "32-bit", "static"]
)
def test_samples(any_lab, build, flags):
    build.need(*flags)
    program = build("harm/calls.c", "-O2", *flags)
    run = record(any_lab, program, 100_000, "run", flags=OFTEN, env=PTRACE)
    assert run.stdout == "done\n" and run.gap_codes() == ["polled"]
    assert sum(each.samples for each in run.recording.hotspots()) > 50


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["exit", "exec"])
def test_scans_at_the_end_of_an_image(lab, calls, sampler, mode):
    run = record(lab, calls, 100_000, mode, flags=("--heap",), env=sampler)
    assert run.stdout == "done\n" and set(run.gap_codes()) <= EXPECTED
    assert run.leaks("reachable") and not run.leaks("lost")


@pytest.mark.slow
def test_live_scans(lab, stage, calls, sampler):
    live, target = stage.launch(
        lab, *POLITELY, calls, 100_000, "await", flags=("--heap",), env=sampler
    )
    target.ready()
    for _ in range(10):
        assert lab.forktail("control", live.path, "scan").returncode == 0
    assert target.go().line() == "done"
    run = live.finish()
    assert set(run.gap_codes()) <= EXPECTED and len(run.recording.scans()) >= 10


@pytest.mark.slow
def test_attaching_and_detaching(lab, stage, attach, calls, sampler):
    target = stage.start(lab, *POLITELY, calls, 100_000, "await").ready()
    for _ in range(5):
        run = attach(lab, target.pid, "--heap", "--cpu", "--duration", "50ms", env=sampler).finish()
        assert run.status == 0 and set(run.gap_codes()) <= EXPECTED, run.stderr
    assert target.go().line() == "done"


@pytest.mark.slow
def test_looks_at_a_running_process(lab, stage, calls):
    target = stage.start(lab, *POLITELY, calls, 20_000, "await").ready()
    for _ in range(5):
        assert lab.forktail("stacks", target.pid).returncode == 0
    assert target.go().line() == "done"


def test_dd_writes_a_whole_key_and_is_still_sampled(lab):
    need("dd")
    command = ["dd", "if=/dev/urandom", "of=key", "bs=4M", "count=16"]
    run = record(lab, *command, flags=("--heap", *OFTEN), env=PTRACE)
    assert (run.status, os.path.getsize(lab.folder / "key")) == (0, 64 << 20)
    hotspots = run.recording.hotspots()
    reads = [each for each in hotspots if "read" in (each.stack[0].function or "")]
    assert reads and qualities(hotspots) == {"complete"}


@pytest.mark.slow
def test_work_between_sleeps_keeps_its_time_on_a_busy_machine(lab, build, stage):
    program = build("harm/bursts.c", "-O1")
    for _ in range(2 * len(os.sched_getaffinity(0))):
        stage.start(lab, program, "only")
    hotspots = record(lab, program, flags=(), env=PTRACE).recording.hotspots()
    assert share(at(hotspots, "work"), hotspots) > 0.9


@pytest.mark.slow
def test_a_thread_that_cannot_be_stopped_leaves_no_others_call_broken(lab, build):
    run = lab.record(build("harm/unstoppable.c"))
    assert (run.status, run.stdout) == (0, "1\n")
