"""The program cannot tell that its fatal signals are watched."""

import os
import re
import signal
from pathlib import Path

import pytest
from attach.tools import Attach, Service
from support.lab import FORKTAIL, need, wait_until

import forktail


@pytest.fixture(scope="module")
def program(build):
    return build("errors/crashes.c", "-fno-stack-protector")


def test_libc_tells_what_the_program_set(lab, build):
    plain, recorded = lab.run(build("errors/looks.c")), lab.record(build("errors/looks.c"))

    assert plain.stdout.count("\n") > 200 and "foreign" not in plain.stdout
    assert (recorded.status, recorded.stdout) == (0, plain.stdout)


@pytest.mark.parametrize(
    "mode",
    [
        "illegal",
        "suspends",
        "killed_by_thread",
        "thread_killed",
        "two_signals",
        "tiny_signal_stack",
        "chained",
        "in_vfork_child",
        "may_not_set_actions",
        "may_not_queue",
        "first_in_namespace",
    ],
)
def test_the_same_status_and_output(lab, program, mode):
    plain, recorded = lab.run(program, mode), lab.record(program, mode)
    if "unshare" in plain.stderr:
        pytest.skip("user namespaces are not allowed here")

    status = 128 - plain.returncode if plain.returncode < 0 else plain.returncode
    assert (recorded.status, recorded.stdout, plain.stderr) == (status, plain.stdout, "")


def test_a_library_that_binds_straight_to_libc(lab, build, program):
    library = build("errors/chainer.c", "-shared", "-fPIC")
    run = lab.record(program, "deep_bound", env={"LIBRARY": library})

    assert (run.status, run.sizes()) == (128 + signal.SIGTERM, {1001: 1})


def test_an_ignored_signal_stays_ignored(lab):
    script = "kill -TERM $$; kill -SEGV $$; grep SigIgn /proc/self/status"
    ignoring = ["sh", "-c", 'trap "" TERM SEGV; exec "$@"', "sh", "sh", "-c", script]

    run = lab.record(*ignoring)
    assert (run.status, run.stdout) == (0, lab.run(*ignoring).stdout)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["among_threads", "asserts", "overflow"])
def test_the_core_is_the_same(lab, program, mode):
    need("gdb")
    if Path("/proc/sys/kernel/core_pattern").read_text() != "core\n":
        pytest.skip("cores do not go to the working folder here")
    dumping = ["sh", "-c", 'ulimit -c unlimited; ulimit -s 256; exec "$@"', "sh", program, mode]
    questions = ["p $_siginfo.si_signo", "p $_siginfo.si_code", "bt 3", "p $_inferior_thread_count"]

    def core_after(_):
        [core] = lab.folder.glob("core*")
        asked = [word for each in questions for word in ("-ex", each)]
        said = lab.run("gdb", "-nx", "-batch", "-q", *asked, program, core).stdout
        core.unlink()
        return re.findall(r"^\$\d+ = (\S+)|^#\d+ +(?:0x\w+ in )?(\w+)", said, re.M)

    plain = core_after(lab.run(*dumping))
    assert len(plain) >= 6 and core_after(lab.record(*dumping)) == plain


def caught_by(pid):
    return re.search(r"SigCgt:\s*(\w+)", Path(f"/proc/{pid}/status").read_text())[1]


def test_it_dies_while_the_collector_is_stopped(lab, program):
    path = lab.new_path()
    service = Service(lab, FORKTAIL, "record", "-q", "--heap", "-o", path, "--", program, "serves")
    status = Path(f"/proc/{service.own_pid}/status")
    collector = int(re.search(r"PPid:\s*(\d+)", status.read_text())[1])
    os.kill(collector, signal.SIGSTOP)
    try:
        print("crash", file=service.process.stdin, flush=True)
        wait_until(lambda: "zombie" in status.read_text())
    finally:
        os.kill(collector, signal.SIGCONT)

    assert service.finish()[0] == 128 + signal.SIGSEGV
    assert [crash.stack[0].function for crash in forktail.open(path).errors()] == ["null_write"]


@pytest.fixture
def attached(lab, program):
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if scope.exists() and int(scope.read_text()) > (2 if os.geteuid() == 0 else 0):
        pytest.skip("Yama forbids attaching here")
    service = Service(lab, program, "serves")
    before = caught_by(service.pid)
    recorder = Attach(lab, "-p", service.pid, "--heap", "-q")
    yield service, recorder, before
    recorder.close()
    service.close()


def test_a_crash_after_an_attach(attached):
    service, recorder, _ = attached
    service.tell("leak")
    print("crash", file=service.process.stdin, flush=True)

    assert service.finish()[0] == -signal.SIGSEGV
    run = recorder.finish()
    assert [crash.stack[0].function for crash in run.recording.errors()] == ["null_write"]
    assert run.sizes() == {1003: 1}


def test_an_abort_that_it_has_jumped_out_of_is_no_crash(attached):
    service, recorder, _ = attached
    assert service.ask("survive") == "foreign"

    assert recorder.stop().recording.errors() == []


def test_a_detach_takes_the_handlers_away(attached):
    service, recorder, before = attached
    service.tell("look")
    assert caught_by(service.pid) != before

    assert recorder.stop().status == 0 and caught_by(service.pid) == before
    service.tell("look")
