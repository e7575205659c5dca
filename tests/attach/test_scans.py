"""Leak verdicts for a process that runs on, whether it was launched or attached to."""

import re
from pathlib import Path

import pytest
from attach.test_heap import verdicts
from heap.tallies import each
from support.lab import FORKTAIL, Run

import forktail


@pytest.fixture(params=["launched", "attached"])
def recorded(request, any_lab, start, attach, program):
    """A service, and the recording that is being made of it."""
    if request.param == "attached":
        service = start(any_lab, program)
        return service, attach(any_lab, service.pid).path
    path = any_lab.new_path()
    return start(any_lab, FORKTAIL, "record", "-q", "--heap", "-o", path, "--", program), path


def scan(lab, path):
    done = lab.forktail("control", path, "scan")
    assert (done.returncode, done.stderr) == (0, "") and "a pause of" in done.stdout
    return verdicts(Run(0, "", "", path))


def advice(pid):
    """The mappings that a fork leaves out or wipes."""
    text = Path(f"/proc/{pid}/smaps").read_text()
    mappings = re.findall(r"^(\w+-\w+) .*?^VmFlags:(.*?)$", text, re.MULTILINE | re.DOTALL)
    return {(span, flag) for span, flags in mappings for flag in ("dc", "wf") if flag in flags}


def test_each_scan_tells_of_its_own_moment(any_lab, recorded):
    service, path = recorded
    service.tell("idlers 3", "leak 1001", "keep 2001", "keep 2002")
    assert scan(any_lab, path) == each("lost", 1001) + each("reachable", 2001, 2002)
    service.tell("drop", "free", "children")

    assert scan(any_lab, path) == each("lost", 1001, 2002)
    assert [bool(each.pause_ns) for each in forktail.open(path).scans()] == [True, True]


def test_pointers_that_a_copy_of_the_process_would_not_see(any_lab, recorded):
    service, path = recorded
    service.tell("leak 1001", "epoll 2001", "shared 2002")
    expected = each("lost", 1001) + each("reachable", 2001, 2002)
    assert scan(any_lab, path) == expected
    service.tell("wiped 2003", "unforked 2004")
    before = advice(service.own_pid)

    assert scan(any_lab, path) == expected + each("reachable", 2003, 2004)
    assert advice(service.own_pid) == before and len(before) >= 2


def test_a_scan_before_a_kill_stands_but_is_no_all_clear(lab, start, attach, program):
    service = start(lab, program)
    recorder = attach(lab, service.pid)
    service.tell("leak 1001")
    scan(lab, recorder.path)
    service.close()
    run = recorder.finish()

    assert (run.sizes(), run.gap_codes()) in [
        ({1001: 1}, [code]) for code in ("killed", "not-scanned")
    ]


def test_more_threads_than_the_first_room_holds(lab, start, attach, program):
    service = start(lab, program)
    service.tell("idlers 300")
    recorder = attach(lab, service.pid)
    service.tell("idlers 400", "leak 1001")

    assert recorder.stop().sizes("lost") == {1001: 1}


@pytest.mark.parametrize(
    ("flag", "words"), [("--cpu", "records no heap"), ("--heap-sample=1K", "sampled heap")]
)
def test_a_scan_needs_the_whole_heap(lab, start, attach, program, flag, words):
    recorder = attach(lab, start(lab, program).pid, flag)
    done = lab.forktail("control", recorder.path, "scan")

    assert done.returncode == 2 and words in done.stderr
