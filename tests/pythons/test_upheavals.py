"""Programs that switch stacks, fork, restart the interpreter or hook it themselves."""

from pathlib import Path

import pytest
from pythons.tools import SCRIPTS, line_of, python_calls

NO_TABLES = ("-O1", "-g0", "-fomit-frame-pointer", "-fno-asynchronous-unwind-tables")


def hosted(python, host):
    """The command for a program that loads this interpreter."""
    library = Path(python.config["LIBDIR"], "libpython{}.{}.so.1.0".format(*python.version))
    if not library.exists():
        pytest.skip("this interpreter has no shared library")
    return "env", f"PYTHONHOME={python.config['prefix']}", host, library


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
    run = lab.record(*hosted(python, build("python/lender.c", "-ldl", *NO_TABLES)))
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
