"""What cannot be attached to is refused with the cause and the remedy, and runs on as before."""

import os
import signal
import subprocess

import pytest
from attach.tools import changed_code, descriptors, tracer
from heap.tallies import clean
from processes.tools import state
from support.lab import FORKTAIL, need, wait_until


def assert_refused(recorder, service, *words):
    run = recorder.finish()
    assert run.status == 125 and not run.path.exists(), run.stderr
    assert all(word in run.stderr for word in (f"process {service.pid}", *words)), run.stderr


def assert_unharmed(service):
    service.tell("leak 1")
    assert changed_code(service.pid) == set()
    assert service.finish() == (0, "", "")


@pytest.mark.parametrize(
    ("flags", "words"), [(["-static", "-w"], "statically linked"), (["-m32"], "architecture")]
)
def test_a_program_that_has_no_agent(lab, build, start, attach, flags, words):
    build.need(*flags)
    service = start(lab, build("attach/echo.c", *flags))

    assert_refused(attach(lab, service.pid), service, words)
    assert_unharmed(service)


def test_with_the_cpu_too_a_refusal_is_a_gap(lab, build, start, attach):
    service = start(lab, build("attach/echo.c", "-static"))
    run = attach(lab, service.pid, "--heap", "--cpu").stop()

    assert run.status == 0 and "static" in run.gap_codes()
    assert run.stderr.startswith("forktail: the agent cannot enter")


@pytest.mark.parametrize("kind", ["allow-list", "deny-list", "errno", "strict"])
def test_a_filter_that_forbids_what_the_agent_needs(any_lab, start, attach, program, kind):
    service = start(any_lab, program)
    service.tell(f"filter {kind}")

    assert_refused(attach(any_lab, service.pid), service, "seccomp filter")
    service.tell("nothing")
    assert changed_code(service.pid) == set()


def test_a_harmless_filter_is_read_by_root(root_lab, start, attach, program):
    service = start(root_lab, program)
    service.tell("filter harmless")
    recorder = attach(root_lab, service.pid)
    service.tell("leak 1001")

    assert clean(recorder.stop()).sizes() == {1001: 1}
    assert_unharmed(service)


def test_a_filter_that_comes_while_attached(any_lab, start, attach, program):
    service = start(any_lab, program)
    recorder = attach(any_lab, service.pid)
    service.tell("filter allow-list", "leak 1001")

    assert recorder.stop().gap_codes() == ["seccomp"]
    assert_unharmed(service)


def test_a_process_under_a_debugger(lab, start, attach, program):
    need("strace")
    service = start(lab, program)
    with subprocess.Popen(["strace", "-qqo", os.devnull, "-p", str(service.pid)]) as debugger:
        try:
            wait_until(lambda: tracer(service.pid))
            assert_refused(attach(lab, service.pid), service, "strace", "detach that first")
        finally:
            debugger.terminate()
    assert_unharmed(service)


def test_another_users_process(root_lab, user_lab, start, attach, program):
    service = start(root_lab, program)

    assert_refused(attach(user_lab, service.pid), service, "belongs to user 0", "sudo")
    assert_unharmed(service)


@pytest.mark.parametrize(("scope", "words"), [(0, "CAP_SYS_PTRACE"), (3, "ptrace_scope")])
def test_a_denial_of_ptrace(root_lab, build, start, program, scope, words):
    """No test may change the machine's Yama, so a filter denies, and a mount gives the setting."""
    service = start(root_lab, program)
    wrapper = [build("attach/sandbox.c"), "yama", scope]
    done = root_lab.run(*wrapper, FORKTAIL, "record", "--heap", "-p", service.pid)

    assert done.returncode == 125 and words in done.stderr, done.stderr
    assert_unharmed(service)


def test_a_process_that_another_recording_has(lab, start, attach, program):
    service = start(lab, program)
    first = attach(lab, service.pid)

    assert_refused(attach(lab, service.pid), service, "another recording")
    service.tell("leak 1001")
    assert clean(first.stop()).sizes() == {1001: 1}


@pytest.mark.slow
def test_no_entry_inside_a_signal_handler_that_has_interrupted_libc(lab, start, attach, program):
    service = start(lab, program)
    assert service.ask("handler") == "inside"

    assert_refused(attach(lab, service.pid), service, "signal handler", "attach again")
    assert service.ask("") == "ok"
    assert_unharmed(service)


def test_a_stopped_process_stays_stopped(lab, start, attach, program):
    service = start(lab, program)
    wait_until(lambda: state(service.pid) == "S")
    os.kill(service.pid, signal.SIGSTOP)
    wait_until(lambda: state(service.pid) == "T")
    clean(attach(lab, service.pid).stop())

    wait_until(lambda: state(service.pid) == "T")
    os.kill(service.pid, signal.SIGCONT)
    assert_unharmed(service)


@pytest.mark.parametrize("victim", ["record", "collector"])
def test_killing_forktail_leaves_the_target_running_and_unhooked(
    any_lab, start, attach, program, victim
):
    service = start(any_lab, program)
    before = descriptors(service.pid)
    recorder = attach(any_lab, service.pid)
    os.kill(recorder.collector() if victim == "collector" else recorder.process.pid, signal.SIGKILL)
    recorder.finish()

    wait_until(lambda: not changed_code(service.pid))
    assert descriptors(service.pid) == before
    assert_unharmed(service)
