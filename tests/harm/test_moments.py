"""A call that a stop has touched ends as it would have ended, and an attach finds its moment."""

import os
import signal
import sys

import pytest
from attach.tools import INCLUDE, changed_code
from cpu.tools import PTRACE, record, remainder, thread_states, time_of
from processes.tools import state
from support.lab import FORKTAIL, wait_until

from forktail.installation import COLLECTOR, native_file


@pytest.fixture(scope="session")
def moments(build):
    return build("harm/moments.c", "-O2", "-fexceptions")


@pytest.mark.parametrize("ending", ["drained", "signalled", "closed", "cancelled"])
def test_a_blocked_write_after_a_scan(lab, stage, moments, ending):
    live, target = stage.launch(lab, moments, ending, flags=("--heap", "--off-cpu"))
    pid = int(target.line())
    assert lab.forktail("control", live.path, "scan").returncode == 0
    (writer,) = [each for each in lab.json("stacks", pid)["threads"] if each["tid"] != pid]
    assert "write_all" in [frame["function"] for frame in writer["stack"]]
    assert target.go().line() == "0"
    run = live.finish()
    assert (run.status, run.gap_codes()) == (0, [])


@pytest.mark.slow
@pytest.mark.parametrize("flags", [(), ("-m32",)], ids=["native", "32-bit"])
def test_calls_that_were_complete_are_left_so(lab, build, flags):
    build.need(*flags)
    program = build("harm/moments.c", "-O2", *flags)
    run = record(lab, program, "complete", flags=("-F", 500), env=PTRACE)
    assert (run.status, run.stderr, run.gap_codes()) == (0, "", ["polled"])
    assert sum(each.samples for each in run.recording.hotspots()) > 20


@pytest.mark.parametrize("ending", ["drained", "cancelled"])
def test_a_blocked_write_outlasts_an_attach(lab, start, attach, moments, ending):
    service = start(lab, moments, ending)
    run = attach(lab, service.pid, "--heap", "-q", "--duration", "10ms").finish()
    assert (run.status, run.gap_codes()) == (0, [])
    assert changed_code(service.pid) == set()
    assert service.ask("") == "0"


@pytest.mark.parametrize("flag", ["--fail-on-leak", "-q"])
def test_a_call_that_cannot_be_finished_is_told_of(lab, start, attach, moments, flag):
    service = start(lab, moments, "descriptors")
    run = attach(lab, service.pid, "--heap", "--duration", "10ms", flag).finish()
    assert service.ask("") == "10"
    assert (run.status, run.gap_codes()) == (0, ["call-cut"])
    assert "disturbed" in run.stderr and "may have returned short" in run.stderr


@pytest.mark.slow
def test_stops_do_not_start_a_timeout_again(lab, start, attach, moments):
    """They go on for longer than the waits, which a fresh timeout at each would outlast."""
    service = start(lab, moments, "timeouts")
    attached = attach(lab, service.pid)

    def has_one_thread_left():
        assert lab.forktail("control", attached.path, "scan").returncode == 0
        return len(thread_states(service.pid)) == 1

    wait_until(has_one_thread_left)
    assert min(int(service.line()), int(service.line())) >= 3000


def test_an_ignored_signal_during_a_sample_breaks_off_no_wait(lab, stage, start, moments):
    service = start(lab, moments, "beside")
    live = stage.attach(lab, service, "-F", 500, env=PTRACE)
    collector = live.collector()

    def is_sent_during_a_sample():
        os.kill(collector, signal.SIGSTOP)
        wait_until(lambda: all(each == "T" for each, _ in thread_states(collector)))
        if is_held := state(service.pid) == "t":
            os.kill(service.pid, signal.SIGWINCH)
            wait_until(lambda: "R" not in [each for each, _ in thread_states(service.pid)])
        os.kill(collector, signal.SIGCONT)
        return is_held

    wait_until(is_sent_during_a_sample)
    assert service.ask("") == "0"
    assert live.finish().gap_codes() == ["ignored-signals", "polled"]


@pytest.mark.parametrize("mode", ["handler", "leaves"])
def test_an_attach_inside_a_handler_or_without_a_main_thread(lab, start, attach, moments, mode):
    service = start(lab, moments, mode)
    attached = attach(lab, service.own_pid)
    assert service.ask("") == "0"
    run = attached.stop()
    assert (run.status, run.gap_codes()) == (0, [])
    assert sorted(site.allocated_bytes for site in run.recording.heap()) == [1, 901]
    assert all(usage.peak_rss_bytes for usage in run.recording.usage())


@pytest.mark.slow
def test_a_child_that_cannot_be_entered_does_not_prolong_the_duration(lab, start, attach, build):
    awkward = build("attach/awkward.c", INCLUDE, "-Wl,-z,now")
    service = start(lab, "sh", "-c", '"$0" coroutine; true', awkward)
    run = attach(lab, service.pid, "--heap", "-q", "--duration", "600ms").finish()
    assert run.gap_codes(service.own_pid) == ["no-safe-point"]
    length_ns = run.recording.end_ns - run.recording.start_ns
    assert length_ns < 3_000_000_000  # for which the child would otherwise be tried


@pytest.mark.parametrize("compiler", ["cc", pytest.param("clang", marks=pytest.mark.slow)])
def test_a_program_that_traces_itself_at_its_exit_is_not_stopped(lab, build, compiler):
    build.need("-fsanitize=address", compiler=compiler)
    program = build("cpu/script.c", "-fsanitize=address", "-Wno-attributes", compiler=compiler)
    run = record(lab, program, "spin", 100, env=PTRACE)
    assert (run.status, run.gap_codes()) == (0, ["leak-sanitizer", "polled"])
    assert remainder(run.recording, "unsampled") > time_of(run.recording.hotspots())


@pytest.mark.slow
def test_a_sockets_timeout_that_starts_again_is_told_of(lab, start, attach):
    script = """
import os, socket, struct
ours, theirs = socket.socketpair()
ours.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", 100, 0))
print(os.getpid(), flush=True)
ours.recv(1)
"""
    service = start(lab, sys.executable, "-IS", "-c", script)
    wait_until(lambda: state(service.pid) == "S")
    run = attach(lab, service.pid, "--heap", "-q", "--duration", "10ms").finish()
    assert run.gap_codes() == ["timeout-restarted"]


@pytest.mark.parametrize(
    "front", [[FORKTAIL, "record"], [native_file(COLLECTOR)]], ids=["python", "c"]
)
def test_a_signal_that_forktail_was_started_to_ignore_is_passed_on(lab, start, front):
    script = """
import os, signal
assert signal.signal(signal.SIGQUIT, lambda *_: os._exit(7)) == signal.SIG_IGN
print(os.getpid(), flush=True)
signal.pause()
"""
    record = [*front, "-q", "--heap", "-o", "out", "--", sys.executable, "-IS", "-c", script]
    service = start(lab, "sh", "-c", 'trap "" QUIT; exec "$@"', "sh", *record)
    wait_until(lambda: service.process.send_signal(signal.SIGQUIT) or service.process.poll())
    assert service.process.returncode == 7
