"""Programs that switch stacks, fork, restart the interpreter or hook it themselves."""

import subprocess
from contextlib import closing

import pytest
from attach.tools import Attach
from pythons.tools import SCRIPTS, line_of, python_calls

pytestmark = pytest.mark.slow

NO_TABLES = ("-O1", "-g0", "-fomit-frame-pointer", "-fno-asynchronous-unwind-tables")


def stacks(run, size):
    assert run.status == 0, run.stderr
    sites = run.recording.heap(by="allocated_bytes", top=50)
    found = (site for site in sites if site.allocated_bytes == size * site.allocations)
    return {tuple(name for name, _ in python_calls(site.stack)) for site in found}


def test_greenlet_may_free_in_the_middle_of_a_switch(lab, own_python):
    env = own_python.extension("native", lab.folder)
    run = lab.record(own_python, SCRIPTS / "switching.py", flags=("-q", "--memcheck"), env=env)
    assert (run.status, run.recording.errors()) == (0, [])
    (site,) = run.recording.heap(top=1, by="allocated_bytes")
    assert python_calls(site.stack) == [("work", line_of("switching.py", "# between switches"))]


def test_a_state_that_another_thread_runs_is_not_read(lab, build, python):
    run = lab.record(*python.hosted(build("python/lender.c", "-ldl", *NO_TABLES)))
    assert stacks(run, 777) == {()}


def test_a_stack_that_is_cut_before_the_interpreter_has_its_frames(lab, build, any_python):
    library = build("python/opaque.c", "-shared", "-fPIC", *NO_TABLES)
    script = f"""
import ctypes, threading
def call(): ctypes.CDLL({str(library)!r}).allocate()
thread = threading.Thread(target=int)
thread.start()
thread.join()
call()
"""
    assert stacks(lab.record(any_python, "-c", script), 3_000_001) == {("call", "<module>")}


def test_a_second_life_is_sampled_too(lab, build, python):
    script = "def {0}(): return bytes(401)\nx = [{0}() for _ in range(100_000)]"
    host = python.hosted(build("python/reviver.c", "-ldl"))
    scripts = map(script.format, ["early", "late"])
    run = lab.record(*host, *scripts, flags=("-q", "--heap-sample", "1M"))
    sites = run.recording.heap(by="allocated_bytes", top=4)
    assert {"early", "late"} <= {name for site in sites for name, _ in python_calls(site.stack)}


def test_tracemalloc_that_starts_between_two_attaches_is_a_gap(root_lab, own_python):
    script = "import tracemalloc; print(); input(); tracemalloc.start(); print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([own_python, "-uc", script], **pipes) as program:
        for is_tracing in (False, True):
            program.stdout.readline()
            with closing(Attach(root_lab, "-p", program.pid, "--heap", "-q")) as recorder:
                assert ("python-allocator" in recorder.stop().gap_codes()) == is_tracing
            print(file=program.stdin, flush=True)
    assert program.returncode == 0
