"""A fatal signal leaves a stack, an address and a leak scan."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import pytest
from support.lab import FORKTAIL

import forktail

SEGV, BUS, ABRT = signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT
LOST = {1001: 1}


@pytest.fixture(scope="module")
def program(build):
    return build("errors/crashes.c", "-fno-stack-protector")


def own(stack):
    return [frame.function for frame in stack if "programs/" in (frame.file or "")]


def source_of(frame):
    return Path(frame.file).read_text().splitlines()[frame.line - 1].strip()


@pytest.mark.parametrize(
    ("mode", "number", "place", "access"),
    [
        ("null_write", SEGV, "null", "write"),
        ("null_read", SEGV, "null", "read"),
        ("null_call", SEGV, "null", "execute"),
        ("constant_write", SEGV, "static", "write"),
        ("unmapped_read", SEGV, "unmapped", "read"),
        ("protected_write", SEGV, "protected", "write"),
        ("past_file", BUS, "past-file", "read"),
        ("aborts", ABRT, None, None),
    ],
)
def test_the_stack_and_the_address(lab, program, mode, number, place, access):
    run = lab.record(program, mode)

    [crash] = run.recording.errors()
    assert (run.status, crash.kind, crash.signal) == (128 + number, "crash", number)
    assert (crash.place, crash.access, crash.sender) == (place, access, None)
    assert (own(crash.stack), crash.complete) == ([mode, "main"], True)
    assert (run.sizes(), run.gap_codes()) == (LOST, [])


@pytest.mark.parametrize(
    ("mode", "place", "size"),
    [("freed_read", "freed-block", 1 << 20), ("past_block", "after-block", 1 << 22)],
)
def test_an_address_in_or_near_a_block(lab, program, mode, place, size):
    [crash] = lab.record(program, mode).recording.errors()

    assert (crash.place, crash.size, own(crash.allocated_stack)) == (place, size, [mode, "main"])
    assert crash.offset == 5000 if mode == "freed_read" else 0 <= crash.offset - size < 1 << 16


def test_the_line_is_that_of_the_instruction(lab, build):
    [crash] = lab.record(build("errors/crashes.c", "-O2"), "null_write").recording.errors()

    assert (source_of(crash.stack[0]), crash.address) == ("nowhere[6] = 1;", 24)


@pytest.mark.parametrize(
    ("mode", "root"), [("overflow", "main"), ("overflow_in_thread", "overflowing")]
)
def test_a_stack_overflow(lab, program, mode, root):
    run = lab.record("sh", "-c", f"ulimit -s 1024; exec {program} {mode}")

    [crash] = run.recording.errors()
    assert (run.status, crash.place, crash.complete) == (128 + SEGV, "stack-end", True)
    assert own(crash.stack)[:2] + own(crash.stack)[-2:] == ["recurse", "recurse", "overflow", root]
    assert (run.sizes(), run.gap_codes()) == (LOST, [])


def test_who_began_a_recursion_that_is_too_deep_to_record(lab, program):
    run = lab.record("sh", "-c", f"ulimit -s 2048; exec {program} deep_overflow")

    [crash] = run.recording.errors()
    assert (crash.complete, crash.threads) == (False, ())
    assert own(crash.outermost_stack)[-3:] == ["dive", "deep_overflow", "main"]
    text = lab.forktail("errors", run.path).stdout
    assert text.count("that call at least") == 2 and "deep_overflow" in text


def test_threads_that_have_ended_pass_their_signal_stacks_on(lab, program):
    plain_mib = int(lab.run(program, "after_many_threads").stdout)
    run = lab.record(program, "after_many_threads")

    assert [crash.place for crash in run.recording.errors()] == ["stack-end"]
    assert int(run.stdout) - plain_mib < 100, "2,000 of them would take 500 MiB"


def test_a_failed_assertion(lab, program):
    [crash] = lab.record(program, "asserts").recording.errors()

    assert "ready == 42" in crash.message and own(crash.stack) == ["asserts", "main"]


def test_an_uncaught_exception(lab, build):
    [crash] = lab.record(build("errors/throws.cpp")).recording.errors()

    assert (crash.signal, crash.exception) == (ABRT, "std::out_of_range")
    assert [name.partition("(")[0] for name in own(crash.stack)] == ["element", "main"]


def test_an_exception_that_meets_noexcept(lab, build):
    [crash] = lab.record(build("errors/throws.cpp", "-O2"), "noexcept").recording.errors()

    assert crash.exception == "std::out_of_range"


def test_the_other_threads(lab, program):
    [crash] = lab.record(program, "among_threads").recording.errors()

    found = sorted((each.name, own(each.stack), each.complete) for each in crash.threads)
    assert found == [("first", ["wait_here"], True), ("second", ["wait_here"], True)]


def test_several_threads_at_once(lab, program):
    run = lab.record(program, "at_once")

    [crash] = run.recording.errors()
    assert (run.status, own(crash.stack)[:2]) == (128 + SEGV, ["null_write", "crash_together"])
    assert len(crash.threads) == 3 and all(each.complete for each in crash.threads)
    assert run.sizes() == LOST


@pytest.mark.parametrize("mode", ["raised_again", "raised_again_at_once", "handled_once"])
def test_after_the_programs_own_handler(lab, program, mode):
    run = lab.record(program, mode)

    [crash] = run.recording.errors()
    assert (run.status, run.stdout, run.sizes()) == (128 + SEGV, "handled\n", LOST)
    assert (own(crash.stack), crash.address) == (["null_write", mode, "main"], 24)


def test_a_fault_whose_handler_aborts(lab, program):
    [crash] = lab.record(program, "aborted_by_handler").recording.errors()

    assert (crash.signal, crash.address, own(crash.stack)[0]) == (ABRT, 24, "null_write")


def test_one_crash_is_not_taken_for_another(lab, build):
    """Neither by its id nor by its rule, even with no names to go by."""
    stripped = build("errors/crashes.c", "-s")
    known, other = (lab.record(stripped, mode) for mode in ("null_write", "null_read"))
    rules = lab.folder / "known.supp"
    rules.write_text(lab.forktail("errors", known.path, "--gen-suppressions").stdout)

    assert "fun:(SIGSEGV)" in rules.read_text()
    assert forktail.check_errors(known.recording, suppressions=rules).errors == []
    assert len(forktail.check_errors(other.recording, suppressions=rules).errors) == 1
    assert known.recording.errors()[0].id != other.recording.errors()[0].id
    again = lab.record(stripped, "null_write")
    assert known.recording.errors()[0].id == again.recording.errors()[0].id


def test_an_abort_whose_handler_returns(lab, program):
    run = lab.record(program, "abort_handled")

    [crash] = run.recording.errors()
    assert (run.status, run.stdout) == (128 + ABRT, "handled\n")
    assert own(crash.stack) == ["aborts", "abort_handled", "main"]


def test_signals_that_the_program_survives_are_no_errors(lab, program):
    run = lab.record(program, "survives")

    assert (run.status, run.recording.errors(), run.gap_codes()) == (0, [], [])


@pytest.mark.parametrize(
    ("mode", "functions"),
    [
        ("in_handler", ["null_write", "crashes_too", "in_handler", "main"]),
        ("in_allocator", ["in_allocator", "main"]),
        ("smashed_stack", ["smashed_stack"]),
    ],
)
def test_in_awkward_places(lab, program, mode, functions):
    run = lab.record(program, mode)

    [crash] = [each for each in run.recording.errors() if each.signal]
    assert run.status == 128 - lab.run(program, mode).returncode == 128 + crash.signal
    assert (own(crash.stack), crash.complete) == (functions, functions[-1] == "main")


@pytest.mark.parametrize(
    ("mode", "unscanned"),
    [("blocked", "killed"), ("ruined_loader", "killed"), ("may_not_return", "seccomp")],
)
def test_a_crash_that_cannot_be_reported_is_a_gap(lab, program, mode, unscanned):
    run = lab.record(program, mode)

    [crash] = run.recording.errors()
    assert run.status == 128 - lab.run(program, mode).returncode == 128 + crash.signal
    assert (crash.stack, set(run.gap_codes())) == ((), {unscanned, "no-crash-stack"})


def test_in_a_forked_worker(lab, program):
    run = lab.record(program, "in_worker")

    [crash] = run.recording.errors()
    assert (run.status, crash.process, run.gap_codes()) == (0, "p2", [])
    assert own(crash.stack) == ["null_write", "in_worker", "main"]


@pytest.mark.parametrize("mode", ["after_refused_filter", "child_of_first"])
def test_where_the_handlers_had_to_go_for_a_while(lab, program, mode):
    if "unshare" in lab.run(program, mode).stderr:
        pytest.skip("user namespaces are not allowed here")

    [crash] = lab.record(program, mode).recording.errors()
    assert own(crash.stack)[1:] == [mode, "main"]


def test_without_the_heap(lab, program):
    path = lab.new_path()
    lab.forktail("record", "-q", "--trace", "*", "-o", path, "--", program, "among_threads")

    [crash] = forktail.open(path).errors()
    assert (own(crash.stack)[0], len(crash.threads)) == ("null_write", 2)


def signalled(lab, program, *numbers):
    """Sends them to the program once it waits. Returns the recorder's status, and the recording."""
    path = lab.new_path()
    command = lab.argv(FORKTAIL, "record", "-q", "--heap", "-o", path, "--", program, "waits")
    with subprocess.Popen(command, **lab.options(stdout=subprocess.PIPE)) as recorder:
        pid = int(recorder.stdout.readline())
        handle = os.pidfd_open(pid)  # its pid may be free again after the first
        with contextlib.suppress(ProcessLookupError):
            for number in numbers:
                signal.pidfd_send_signal(handle, number)
        os.close(handle)
    return recorder.returncode, forktail.open(path)


@pytest.mark.parametrize(
    "numbers",
    [[signal.SIGTERM], [signal.SIGINT], [signal.SIGHUP], [signal.SIGRTMIN], [signal.SIGTERM] * 50],
    ids=["term", "int", "hup", "realtime", "again"],
)
def test_a_process_that_a_signal_ends_is_scanned(lab, program, numbers):
    status, recording = signalled(lab, program, *numbers)

    verdicts = {leak.bytes: leak.kind for leak in recording.leaks()}
    assert (status, verdicts[1001], verdicts[1002]) == (128 + numbers[0], "lost", "reachable")
    assert recording.errors() == [] and {gap.code for gap in recording.gaps()} <= {"no-perf"}


def test_sigkill_is_a_gap(lab, program):
    _, recording = signalled(lab, program, signal.SIGKILL)

    assert "killed" in [gap.code for gap in recording.gaps()] and recording.errors() == []


def test_a_crash_signal_from_outside_names_its_sender(lab, program):
    [crash] = signalled(lab, program, SEGV)[1].errors()

    assert (crash.signal, crash.sender, crash.address) == (SEGV, os.getpid(), None)


@pytest.mark.parametrize(("mode", "status"), [("null_write", 25), ("broken_pipe", 141)])
def test_the_gate_on_the_command_itself(lab, program, mode, status):
    assert lab.record(program, mode, flags=["-q", "--fail-on-error"]).status == status


def test_a_broken_pipe(lab, program):
    run = lab.record(program, "broken_pipe")

    assert (run.status, run.sizes(), run.gap_codes()) == (128 + signal.SIGPIPE, LOST, [])


def test_what_a_handler_holds_on_the_agents_signal_stack(lab, program):
    assert lab.record(program, "exits_in_handler").sizes() == LOST
