"""What cannot be recorded gets a clear message or a counted gap, and the target is unharmed."""

import os
from pathlib import Path

import pytest
from cpu.tools import PTRACE, interrupt, thread_states, under
from processes.tools import state
from support.lab import FORKTAIL, Run, need, wait_until

NO_SUCH_PID = 2**22 + 1


def refusals(lab, pid):
    """What `record` and `stacks` say, which must be the same."""
    record, stacks = lab.forktail("record", "-p", pid), lab.forktail("stacks", pid)
    assert (record.returncode, stacks.returncode) == (125, 2)
    assert record.stderr == stacks.stderr and record.stderr.count("\n") == 1
    assert not list(lab.folder.iterdir())
    return record.stderr


def test_no_such_pid(lab):
    assert f"there is no process {NO_SUCH_PID}" in refusals(lab, NO_SUCH_PID)


@pytest.mark.parametrize("pid", ["0", "-3", "nginx", "1,,x", ""])
def test_what_is_no_pid(lab, pid):
    done = lab.forktail("record", f"--pid={pid}")
    assert done.returncode in (2, 125) and "pid" in done.stderr.lower()
    assert "Traceback" not in done.stderr and not list(lab.folder.iterdir())


def test_another_users_process(root_lab, user_lab, stage, script):
    target = stage.start(root_lab, *script("await")).ready()
    assert "belongs to user 0; run forktail with sudo" in refusals(user_lab, target.pid)


def test_a_process_that_is_not_dumpable(user_lab, stage, script):
    target = stage.start(user_lab, *script("hide await")).ready()
    assert "not dumpable" in refusals(user_lab, target.pid)


def test_a_child_that_may_not_be_sampled_is_a_gap(user_lab, stage, script, sampler):
    steps = "fork [ name hidden hide await spin 200 ] await spin 50 join"
    target = stage.start(user_lab, *script(steps)).ready(2)
    live = stage.attach(user_lab, target, "-F", 500, env=sampler)
    target.go(2)
    recording = live.finish().recording
    gaps = [(gap.process, gap.code) for gap in recording.gaps() if gap.process]
    assert gaps == [("p2", "ptrace-denied" if sampler else "perf-denied")]
    assert under(recording.hotspots("p1"), "spin") and recording.remainders("hidden")


def test_a_zombie(lab, stage):
    target = stage.start(lab, "true")
    wait_until(lambda: not state(target.pid))
    assert "is a zombie" in refusals(lab, target.pid)


@pytest.mark.slow
def test_a_process_that_exits_during_the_attach(lab, stage, script, sampler):
    """It ends as soon as the recording's folder is there, a little later each time."""
    for delay in (0, 1, 3, 6, 12):
        steps = f"times 300 [ thread [ pause ] ] await nap {delay} exit 5"
        target, path = stage.start(lab, *script(steps)).ready(), lab.new_path()
        recorder = stage.start(lab, FORKTAIL, "record", "-qo", path, "-p", target.pid, env=sampler)
        while not path.exists() and recorder.process.poll() is None:
            os.sched_yield()
        assert target.go().process.wait() == 5
        run = Run(recorder.process.wait(20), "", recorder.process.stderr.read(), path)
        if run.status:
            assert run.status == 125 and "no process left" in run.stderr and not path.exists()
        else:
            assert run.recording.ended_by == "ended" and set(run.gap_codes()) <= {"polled"}


def test_a_frequency_that_the_kernel_does_not_allow(lab):
    limit = min(int(Path("/proc/sys/kernel/perf_event_max_sample_rate").read_text()), 100_000)
    for frequency in (limit + 1, 0):
        done = lab.forktail("record", "-F", frequency, "--", "echo", "ran")
        assert (done.returncode, done.stdout) == (125, "") and f"1 to {limit}" in done.stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--cgroup", "no/such/group"], "is not a cgroup"),
        (["--heap", "--all"], "--all loads nothing into processes"),
        (["-p", NO_SUCH_PID, "--", "true"], "only one of"),
        (["--heap", "-F", 99, "--", "true"], "add --cpu"),
    ],
)
def test_flags_that_make_no_sense(lab, flags, words):
    done = lab.forktail("record", *flags)
    assert done.returncode == 125 and words in done.stderr and not list(lab.folder.iterdir())


@pytest.mark.slow
def test_too_few_descriptors_for_thousands_of_threads(any_lab, stage, script):
    steps = "times 2000 [ thread [ pause ] ] await fork [ name child spin 50 ] spin 50 await exit 5"
    target = stage.start(any_lab, *script(steps)).ready()
    limited = ["sh", "-c", 'ulimit -n 256; exec "$@"', "sh"]
    live = stage.attach(any_lab, target, prefix=limited)
    target.go().ready()
    run = interrupt(live)

    (gap,) = run.recording.gaps()
    assert gap.code == "too-many-threads" and 1900 < gap.count <= 2001
    assert under(run.recording.hotspots("p1"), "spin", "main")  # the main thread comes first
    assert {each for each, _ in thread_states(target.pid)} <= {"S", "R"}
    assert target.go().process.wait() == 5


def test_a_target_that_a_debugger_has_is_a_gap(lab, stage, script):
    need("strace")
    tracer = stage.start(
        lab, "strace", "-o", os.devnull, "-e", "none", *script("pid await spin 200")
    )
    pid = int(tracer.line())
    tracer.ready()
    live = stage.recorder(lab, "-q", "-F", 500, "-p", pid, env=PTRACE)
    tracer.go()
    assert live.finish().gap_codes() == ["polled", "ptrace-denied"] and tracer.process.wait() == 0
