"""When a recording ends, and what signals do to it."""

import os
import select
import signal
import subprocess
from pathlib import Path

import pytest
from processes.tools import Live, children, ending, owners, state
from support.lab import FORKTAIL, wait_until

import forktail
from forktail.installation import COLLECTOR, native_file

LINGERS = "detach [ setsid leak 101 create ready close-each await go ] await ready end exit 3"


def test_it_says_whom_it_waits_for(lab, launch, steps):
    live = launch(*steps(LINGERS))
    message = live.process.stderr.readline()
    (lab.folder / "go").touch()
    run = live.finish()

    daemon = owners(run, "lost")[101]
    assert "waiting for" in message and "steps" in message and f"(pid {daemon.pid})" in message
    assert (run.status, run.recording.ended_by, run.gap_codes()) == (3, "ended", [])


@pytest.mark.parametrize("flag", ["--no-wait", "--wait-timeout=100ms"])
def test_a_limit_on_waiting(launch, steps, flag):
    run = launch(*steps(LINGERS), flags=["-q", flag]).finish()

    assert (run.status, run.recording.ended_by) == (3, "wait-timeout")
    assert run.gap_codes() == []
    assert state(owners(run, "lost")[101].pid)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_wait(launch, steps, number):
    live = launch(*steps(LINGERS))
    live.process.stderr.readline()
    live.process.send_signal(number)
    run = live.finish()

    assert (run.status, run.recording.ended_by, run.gap_codes()) == (3, "signal", [])


def test_the_command_outlives_the_duration(lab, launch, steps):
    script = "leak 101 await go fork [ leak 102 ] spawn [ leak 103 say later ] end exit 3"
    live = launch(*steps(script), flags=["--duration=500ms"])
    live.process.stderr.readline()  # the summary
    (lab.folder / "go").touch()
    run = live.finish()

    assert (run.status, run.stdout, run.recording.ended_by) == (3, "later\n", "duration")
    assert (run.sizes("lost"), run.gap_codes()) == ({101: 1}, [])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_fatal_signal_leaves_a_whole_recording(launch, steps, number):
    live = launch(*steps("leak 101 fork [ leak 102 say ready await go ]"))
    live.line()
    os.killpg(live.process.pid, number)
    run = live.finish()

    assert (run.status, run.stderr, run.gap_codes()) == (128 + number, "", [])
    assert [ending(p) for p in owners(run, "lost").values()] == [f"signal {number:d}"] * 2


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_signals_arrive_exactly_once(build, launch, send):
    live = launch(build("processes/signals.c"))
    pid = int(live.line())
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGTERM):
        send(live.process.pid, number)
        assert live.line() == number.name[3:]
        # This one takes the forwarded path, so a second copy of the other would be ahead of it.
        os.kill(live.process.pid, signal.SIGWINCH)
        assert live.line() == "WINCH"
    os.kill(pid, signal.SIGRTMIN)
    run = live.finish()

    assert (run.status, run.stdout, run.gap_codes()) == (0, "", [])


def test_a_signal_to_the_group_does_not_hide_the_next_to_forktail(build, launch):
    live = launch(build("processes/signals.c"))
    pid = int(live.line())
    for send in (os.killpg, os.kill):
        send(live.process.pid, signal.SIGHUP)
        os.kill(live.process.pid, signal.SIGWINCH)
        assert [live.line(), live.line()] == ["HUP", "WINCH"]
    os.kill(pid, signal.SIGRTMIN)

    assert live.finish().stdout == ""


@pytest.mark.parametrize("front", [FORKTAIL, native_file(COLLECTOR)], ids=["cli", "kit"])
def test_rarer_signals_are_forwarded_too(lab, build, front):
    argv = [front, *["record"] * (front == FORKTAIL), "-q", "--heap", build("processes/signals.c")]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    live = Live(subprocess.Popen(lab.argv(*argv), process_group=0, **lab.options(**pipes)), None)
    pid = int(live.line())
    try:
        for number, name in (signal.SIGPWR, "PWR"), (signal.SIGABRT, "ABRT"), (40, "RT"):
            for send in (os.kill, os.killpg):
                send(live.process.pid, number)
                os.kill(live.process.pid, signal.SIGWINCH)
                assert select.select([live.process.stdout], [], [], 20)[0]
                assert {live.line(), live.line()} == {name, "WINCH"}
    finally:
        os.kill(pid, signal.SIGRTMIN)
    assert (live.finish().stdout, live.process.returncode) == ("", 0)


def test_background_keeps_the_pid_and_follows_daemons(lab, launch, steps, witness):
    script = "leak 101 fork [ detach [ close-each await go leak 102 ] ] end exit 3"
    live = launch(*steps(script), flags=["-q", "--background"], env=witness)
    assert live.finish().status == 3
    assert forktail.open(live.path).ended_by is None
    (lab.folder / "go").touch()
    wait_until(lambda: forktail.open(live.path).ended_by)

    recording = forktail.open(live.path)
    assert (recording.tree()[0].pid, recording.status) == (live.process.pid, 3)
    assert sorted(leak.bytes for leak in recording.leaks(kinds=["lost"])) == [101, 102]
    assert [gap.code for gap in recording.gaps() if gap.code != "no-perf"] == []


@pytest.mark.parametrize("victim", [None, "collector", "record"])
def test_nothing_is_left_behind(lab, launch, victim):
    live = launch("sh", "-c", 'echo "$FORKTAIL_AGENT"; read line')
    socket = Path(live.line().split(";")[7])
    collector = live.collector()
    processes = [collector, *children(collector)]
    assert socket.exists()
    if victim:
        os.kill(collector if victim == "collector" else live.process.pid, signal.SIGKILL)
    live.finish()

    wait_until(lambda: not any(map(state, processes)))
    assert not socket.exists()


def test_the_next_run_removes_what_a_kill_of_both_has_left(lab, launch):
    runs = [launch("sh", "-c", 'echo "$FORKTAIL_AGENT"; read line') for _ in range(3)]
    sockets = [Path(live.line().split(";")[7]) for live in runs]
    sockets[1].unlink()
    sockets[1].symlink_to(sockets[2])
    for live in runs[:2]:
        collector = live.collector()
        live.process.kill()
        live.process.wait()
        os.kill(collector, signal.SIGKILL)
        live.finish()
        wait_until(lambda collector=collector: not state(collector))
    lab.record("true")

    try:
        assert [os.path.lexists(socket) for socket in sockets] == [False, True, True]
        assert [(live.path / "control").exists() for live in runs] == [False, False, True]
    finally:
        sockets[1].unlink()
    assert runs[2].finish().gap_codes() == []


def test_a_slow_child_of_daemon_is_waited_for(lab, launch, steps):
    """In the background, as before Linux 3.4, orphans do not come to the collector."""
    script = "late-children " * 20 + "daemon leak 101"
    live = launch(*steps(script), flags=["-q", "--background"], env={"FORKTAIL_NO_PERF": "1"})
    run = live.finish()
    wait_until(lambda: forktail.open(live.path).ended_by)

    assert (run.sizes("lost"), run.gap_codes()) == ({101: 1}, [])


def test_a_daemon_that_outlives_its_recording_passes_no_agent_on(lab, launch, steps):
    live = launch(*steps("say ready await go exec other env"))
    live.line()
    forktail.control(live.path, "stop")
    (lab.folder / "go").touch()

    names = {line.partition("=")[0] for line in live.finish().stdout.splitlines()}
    assert "PATH" in names and not names & {"LD_PRELOAD", "FORKTAIL_AGENT"}
