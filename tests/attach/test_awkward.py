"""Programs, and moments, that an attach could harm or misjudge."""

import subprocess

import pytest
from attach.tools import INCLUDE, changed_code
from heap.tallies import clean
from support.lab import FORKTAIL, wait_until

import forktail
from forktail.capture.control import refresh
from forktail.capture.plan import Plan


@pytest.fixture(scope="session")
def awkward(build):
    return build("attach/awkward.c", INCLUDE, "-Wl,-z,now")


@pytest.mark.slow
@pytest.mark.parametrize(("mode", "words"), [("loader", "at its fork"), ("coroutine", "coroutine")])
def test_where_dlopen_would_do_harm(lab, start, attach, awkward, mode, words):
    service = start(lab, awkward, mode)
    run = attach(lab, service.own_pid).finish()

    assert run.status == 125 and words in run.stderr, run.stderr
    service.tell("")
    assert service.finish() == (0, "", "")


def test_a_child_whose_exit_handlers_are_locked_for_good(lab, start, attach, awkward):
    service = start(lab, awkward, "handlers")

    assert clean(attach(lab, service.own_pid).stop()).leaks("lost") == []
    service.tell("")
    assert service.finish() == (0, "", "")


def test_a_fault_while_loading_is_not_the_programs(lab, start, attach, awkward):
    service = start(lab, awkward, "spoilt")
    run = attach(lab, service.pid).finish()

    assert run.status == 125 and "could not load" in run.stderr, run.stderr
    assert "dlopen crashed" in run.stderr and "restart" not in run.stderr
    service.tell("")
    assert service.finish() == (0, "", "")


def attach_without_threads(lab, build, service):
    """Returns the causes for which its scans failed."""
    (folder := lab.new_path()).mkdir()
    argv = Plan(pids=[service.pid], heap=True, duration=0.01).collector_arguments()
    limit = build("attach/no_threads.c", "-shared", "-fPIC", "-w")
    lab.run("env", f"LD_PRELOAD={limit}", *argv, f"--output={folder}")
    return [scan.cause for scan in forktail.open(folder).scans(service.pid)]


def test_a_collector_that_may_start_no_thread(lab, build, start, program):
    service = start(lab, program)

    assert attach_without_threads(lab, build, service) == [None]
    service.tell("unhooked")
    assert changed_code(service.pid) == set()


@pytest.mark.slow
def test_such_a_collector_lets_go_of_a_thread_that_is_slow_to_stop(lab, build, start, awkward):
    service = start(lab, awkward, "slow")
    service.tell("")

    assert attach_without_threads(lab, build, service) == [None]
    assert changed_code(service.pid) == set()


@pytest.mark.parametrize(("mode", "count"), [("vectors", 4096), ("shared", 100), ("pool", 100)])
def test_no_false_leak_in_a_live_scan(lab, start, attach, awkward, mode, count):
    service = start(lab, awkward, mode)
    recorder = attach(lab, service.pid)
    service.tell("")
    run = clean(recorder.stop())

    assert run.leaks("lost", "indirect") == []
    assert sum(leak.blocks for leak in run.leaks("possible", "reachable")) >= count


def test_pointers_in_another_threads_vectors_at_an_exit(lab, awkward):
    for _ in range(3):
        assert clean(lab.record(awkward, "vectors")).leaks("lost", "indirect") == []


def test_the_agent_is_written_only_to_a_memfd(root_lab, start, attach, awkward):
    empty = root_lab.folder / "empty"
    empty.touch()
    service = start(root_lab, awkward, "liar", empty)

    assert attach(root_lab, service.pid).finish().status == 125
    assert empty.read_bytes() == b""


def test_filters_as_many_as_ours_need_not_be_ours(lab, build, start, program):
    service = start(lab, program)
    service.tell("filter deny-list")
    filtered = [build("attach/sandbox.c"), "filter", "harmless"]
    done = lab.run(*filtered, FORKTAIL, "record", "--heap", "-p", service.pid)

    assert done.returncode == 125 and "may not read" in done.stderr, done.stderr
    service.tell("nothing")


@pytest.mark.slow
def test_a_collector_that_stalls_at_any_call(lab, build, start, program):
    """After half a second without an answer, the borrowed thread goes back by itself."""
    stall = build("attach/stall.c", "-shared", "-fPIC", "-ldl")

    def record(service, moment):
        (folder := lab.new_path()).mkdir()
        argv = Plan(pids=[service.pid], heap=True).collector_arguments()
        stalling = ["env", f"LD_PRELOAD={stall}", f"STALL_AT={moment}"]
        with subprocess.Popen(
            [*stalling, *argv, f"--output={folder}"], stderr=subprocess.PIPE
        ) as it:
            wait_until(lambda: it.poll() is not None or refresh(folder))
            service.tell("leak 1001")
            if it.poll() is None:
                forktail.control(folder, "stop")
            return folder, it.communicate()[1].count(b"set going")

    moments = range(1, record(start(lab, program), 0)[1] + 1)
    assert len(moments) >= 5
    for moment in moments:
        service = start(lab, program)
        folder, _ = record(service, moment)

        recording = forktail.open(folder)
        is_seen = recording.tree()[0].heap == "recorded" and recording.held("lost") == (1001, 1)
        assert is_seen or recording.gaps(), moment
        service.tell("unhooked")
        assert changed_code(service.pid) <= ({"libc.so.6"} if moment in moments[:2] else set())
        assert service.finish() == (0, "", "")
