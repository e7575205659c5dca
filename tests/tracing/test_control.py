"""forktail control, and the flight recorder."""

import signal

import pytest
from ctf.peers import READERS, babeltrace
from support.lab import Run, wait_until
from tracing.recorder import ALL, events, names, totals, values

import forktail

FLIGHT = (*ALL, "--flight-recorder=64K")


def so_far(live):
    return Run(0, "", "", live.path)


def control(lab, live, *request):
    done = lab.forktail("control", live.path, *request)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    return done.stderr


def test_enable_and_disable(any_lab, drive):
    live = drive(any_lab, "--trace=app:tock")
    assert live.tell("tick 2", "tock 1") == 0
    assert control(any_lab, live, "enable", "app:ti*") == ""
    assert live.tell("tick 2") == 2
    assert control(any_lab, live, "disable", "app:*") == ""
    assert live.tell("tick 2", "tock 1") == 2
    run = live.finish()
    assert names(run) == ["app:tock", "app:tick", "app:tick"]
    assert values(run, "app:tick") == [2, 3]


def test_a_fork_child_has_switches_of_its_own(lab, drive):
    live = drive(lab, "--trace=app:tock")
    live.tell("tick 1", "fork", "tick 1")
    forktail.control(live.path, "enable", "app:tick")
    live.tell("tick 1", "fork", "tick 1")
    forktail.control(live.path, "disable", "app:tick")
    assert live.tell("tick 1") == 2
    assert values(live.finish(), "app:tick") == [2, 3]


def test_a_change_holds_for_later_programs_and_tracepoints(any_lab, drive):
    live = drive(any_lab, "--trace=app:tock", "--trace-stacks=app:tick")
    assert "later ones may" in control(any_lab, live, "enable", "app:tick")
    forktail.control(live.path, "disable", "app:tock")
    live.signal_collector(signal.SIGSTOP)  # so that it can tell them nothing in time
    live.tell("spawn", "fork", "tick 1", "tock 1", "exit", "tick 2", "tock 1")
    live.signal_collector(signal.SIGCONT)
    run = live.finish()
    assert values(run, "app:*") == [0, 1, 2, 0, 0, 1]
    assert all("forktail_stack" in event.fields for event in events(run))


def test_libcs_events_can_be_enabled_if_they_were_named(lab, drive):
    live = drive(lab, "--trace=libc:*", "--trace=!libc:*")
    live.tell("allocate 7001")
    forktail.control(live.path, "enable", "libc:malloc")
    live.tell("allocate 7002")
    assert {7001, 7002} & set(values(live.finish(), "libc:malloc", "size")) == {7002}
    with pytest.raises(forktail.InputError, match="named at the start"):
        forktail.control(drive(lab).path, "enable", "libc:*")


def test_stop_ends_the_recording_and_the_program_runs_on(any_lab, drive):
    live = drive(any_lab)
    live.tell("tick 3", "fork", "tick 2")
    control(any_lab, live, "stop")
    assert so_far(live).recording.ended_by == "control"
    assert live.tell("tick 9", "spawn", "fork", "tick 9", "exit") == 5
    assert live.tell("exit", "tick 9") == 3
    run = live.finish()
    assert (run.status, values(run, "app:*")) == (0, list(range(5)))


def test_requests_that_cannot_be_met(lab, drive):
    live = drive(lab, "--heap")
    for request, words in [
        ([live.path, "enable", "app:*"], "records no tracepoints"),
        ([live.path, "enable"], "takes a glob"),
        ([live.path, "stop", "app:*"], "takes no glob"),
        ([lab.folder / "absent", "stop"], "not being recorded"),
    ]:
        done = lab.forktail("control", *request)
        assert done.returncode == 2 and words in done.stderr
    assert live.finish().recording.ended_by == "ended"


def test_another_user_cannot_control_it(root_lab, user_lab, drive):
    live = drive(root_lab)
    done = user_lab.forktail("control", live.path, "stop")
    assert done.returncode == 2 and "another user's" in done.stderr
    assert live.finish().recording.ended_by == "ended"


def latest(numbers, end):
    """Takes off `numbers` a run that stops before `end`, and fills most of the flight recorder."""
    count = numbers.index(end - 1) + 1
    assert numbers[:count] == list(range(end - count, end))
    assert 48 << 10 < 10 * count <= 64 << 10
    return numbers[count:]


def test_the_flight_recorder_writes_at_a_snapshot_and_at_the_end(any_lab, drive):
    live = drive(any_lab, *FLIGHT)
    live.tell("tick 50000")
    assert not events(so_far(live))
    control(any_lab, live, "snapshot")
    assert latest(values(so_far(live), "app:tick"), 50000) == []
    live.tell("tick 50000")
    run = live.finish()
    assert latest(latest(values(run, "app:tick"), 50000), 100_000) == []
    assert (totals(run), run.gap_codes()) == ({"app:tick": (100_000, 0)}, [])
    assert "latest 64" in any_lab.forktail("report", run.path).stdout
    for reader in READERS:
        assert babeltrace(reader, "-o", "dummy", run.path / "events").stderr == ""


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGKILL])
def test_the_flight_recorder_writes_at_a_crash_and_not_at_an_exit(lab, drive, number):
    live = drive(lab, *FLIGHT)
    live.tell("fork", "tock 10", "exit", "spawn")
    forktail.control(live.path, "enable", "*")  # by its answer, the collector has caught up
    live.tell("fork", "tick 50000", f"signal {number}")
    wait_until(lambda: values(so_far(live), "app:tick")[-1:] == [49999])
    live.tell("tick 20000")
    assert latest(latest(values(live.finish(), "app:*"), 50000), 20000) == []
