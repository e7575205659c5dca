import sys

from heap.tallies import clean
from support.lab import wait_until
from tracing.recorder import values

import forktail

PYTHON_SERVICE = """
import os, sys, forktail
print(os.getpid(), flush=True)
for line in sys.stdin:
    with forktail.span("app:request"):
        forktail.event("app:tick", i=int(line))
    print("ok", flush=True)
"""


def test_sites_that_had_given_up_are_woken_for_each_attach(any_lab, start, attach, program):
    service = start(any_lab, program)
    for first, glob in ((1, "app:*"), (4, "other:*"), (7, "app:tick")):
        service.tell("tick")
        recorder = attach(any_lab, service.pid, "-q", "--trace", glob)
        service.tell("tick", "tick")
        run = recorder.stop()

        assert values(run, "app:tick") == ([] if "other" in glob else [first, first + 1])
        assert run.gap_codes() == ["unmatched"] * ("other" in glob)


def test_a_pool_that_was_in_use_before(lab, start, attach, program):
    service = start(lab, program)
    service.tell("pool 900")
    recorder = attach(lab, service.pid)
    service.tell("pool 1001")

    assert clean(recorder.stop()).sizes() == {1001: 1}


def test_libcs_events(lab, start, attach, program):
    service = start(lab, program)
    recorder = attach(lab, service.pid, "-q", "--trace", "libc:malloc")
    service.tell("leak 1001", "pointers 1002")

    assert values(clean(recorder.stop()), "libc:malloc", "size") == [1001, 1002, 1002]


def test_a_python_program(lab, start, attach):
    service = start(lab, sys.executable, "-c", PYTHON_SERVICE)
    service.tell("0")
    recorder = attach(lab, service.pid, "-q", "--trace", "app:*")
    wait_until(lambda: service.tell("1") or list(forktail.open(recorder.path).events("app:tick")))
    service.tell("2")
    run = clean(recorder.stop())

    assert values(run, "app:tick")[-2:] == [1, 2] and 0 not in values(run, "app:tick")
    service.tell("3")


def test_usdt_probes_need_no_agent(root_lab, start, attach, program):
    service = start(root_lab, program)
    service.tell("tick")
    recorder = attach(root_lab, service.pid, "-q", "--trace", "usdt:app:*")
    service.tell("tick")
    service.ask("fork")
    service.tell("tick")
    run = clean(recorder.stop())

    assert values(run, "usdt:app:probe", "arg0") == [1, 2]
    with open(f"/proc/{service.pid}/maps") as maps:
        assert "forktail" not in maps.read().replace("forktail-test", "")
