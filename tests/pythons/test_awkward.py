"""Python programs that could stall the collector, mislead it, or be held up by it."""

import re
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from cpu.tools import PTRACE, Stage, at, complete_share, record, share, thread_states, time_of
from pythons.sampling import catch_up, names, within
from pythons.tools import SCRIPTS, python_calls
from support.lab import wait_until

import forktail

pytestmark = pytest.mark.slow


def _command(python, *steps):
    return [python, "-S", SCRIPTS / "awkward.py", *steps]


def _needs(python, minor):
    if python.version < (3, minor):
        pytest.skip(f"it is new in 3.{minor}")


def test_freed_callers_beyond_the_end_of_a_cut_stack(lab, own_python):
    run = record(lab, *_command(own_python, "freed_callers"))
    assert within(run.recording.hotspots(), "nest")


def test_a_stack_too_deep_to_read_is_not_tried_for_every_sample(lab, few_pythons):
    _needs(few_pythons, 12)  # where the anchor lies beyond all the frames
    run = record(lab, *_command(few_pythons, "bottomless"), flags=())
    assert time_of(run.recording.hotspots()) > 450_000_000


def test_a_thread_that_takes_long_to_read_is_seldom_stopped(lab, few_pythons):
    _needs(few_pythons, 12)
    run = record(lab, *_command(few_pythons, "deep_in_company"), flags=("-F", 100), env=PTRACE)
    assert int(run.stdout) < 15


def test_a_sample_that_waits_keeps_the_library_that_it_was_in(lab, own_python):
    for name in "first", "second":
        flags = ["-g", "-O1", "-shared", "-fPIC", f"-DNAME={name}", "-o", lab.folder / f"{name}.so"]
        subprocess.run(["cc", *flags, SCRIPTS / "twin.c"], check=True)
    env = {"LIBRARIES": str(lab.folder)}
    hotspots = record(lab, *_command(own_python, "swapped_libraries"), env=env).recording.hotspots()
    assert at(hotspots, "first")
    assert not at(hotspots, "second")


def test_alike_code_at_one_address_has_its_own_bytecode(lab, few_pythons):
    hotspots = record(lab, *_command(few_pythons, "remade_code")).recording.hotspots()
    assert complete_share(within(hotspots, "remade_code")) > 0.4


def test_copies_of_large_code_do_not_pile_up(lab, own_python):
    with closing(Stage()) as stage:
        live, target = stage.launch(lab, *_command(own_python, "large_codes"))
        target.ready()
        catch_up(live)
        status = Path(f"/proc/{live.collector()}/status").read_text()
        live.finish()
    assert int(re.search(r"VmHWM:\s+(\d+)", status)[1]) < 128 << 10


def test_lines_in_a_very_long_function(lab, few_pythons):
    hotspots = record(lab, *_command(few_pythons, "long_function")).recording.hotspots()
    lines = [(python_calls(each.stack)[0], each) for each in within(hotspots, "long")]
    slow = [each for (_, line), each in lines if line == 50_002]
    assert share(slow, within(hotspots, "long")) > 0.3
    assert len({line for (_, line), _ in lines}) > 10


@pytest.mark.parametrize("env", [{}, PTRACE], ids=["perf", "ptrace"])
def test_samples_in_a_subinterpreter(lab, few_pythons, env):
    _needs(few_pythons, 14)
    run = record(lab, *_command(few_pythons, "in_subinterpreter"), env=env, flags=("-F", 500))
    rows = within(run.recording.hotspots(), "Interpreter.exec")
    whole = ["inside", "<module>", "Interpreter.exec", "in_subinterpreter", "<module>"]
    assert share([each for each in rows if names(each) == whole], rows) > 0.6


def test_a_snapshot_in_a_subinterpreter(lab, few_pythons):
    _needs(few_pythons, 14)
    with closing(Stage()) as stage:
        target = stage.start(lab, *_command(few_pythons, "in_subinterpreter")).ready()
        wait_until(lambda: thread_states(target.pid) == [("S", 0)])
        (thread,) = forktail.stacks(target.pid).threads()
    assert names(thread)[:4] == ["inside", "<module>", "Interpreter.exec", "in_subinterpreter"]


def test_a_host_that_lies_above_libc(lab, own_python):
    library, host = own_python.library, lab.folder / "host"
    linking = ["-DLINKED", "-I", own_python.include, library, f"-Wl,-rpath,{library.parent}"]
    subprocess.run(["cc", SCRIPTS / "host.c", "-o", host, *linking], check=True)
    words = ["sh", "-c", 'ulimit -s unlimited; exec "$@"', "sh", host]
    with closing(Stage()) as stage:
        env = {"PYTHONHOME": own_python.config["prefix"]}
        target = stage.start(lab, *words, *_command(library, "pause"), env=env).ready()
        wait_until(lambda: thread_states(target.pid) == [("S", 0)])
        (thread,) = forktail.stacks(target.pid).threads()
    assert names(thread) == ["pause", "<module>"]
