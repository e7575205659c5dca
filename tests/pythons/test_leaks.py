"""Leak verdicts in Python processes."""

import subprocess
from collections import Counter
from contextlib import closing, contextmanager

import pytest
from attach.tools import Attach
from pythons.tools import SCRIPTS, line_of, python_calls
from support.lab import FORKTAIL

import forktail

slow = pytest.mark.slow
GATE = ["-q", "--fail-on-leak"]
BLAMELESS, LEAKING = SCRIPTS / "blameless.py", SCRIPTS / "leaking.py"
LEAKS = ["buffer", "small_buffer", "small_object", "large_object", "container"]
TIMES = 20


@pytest.fixture(scope="session")
def careless(tmp_path_factory):
    """The environment in which an interpreter can import that extension."""
    built = {}

    def environment(python):
        if python.path not in built:
            built[python.path] = python.extension("careless", tmp_path_factory.mktemp("careless"))
        return built[python.path]

    return environment


def assert_nothing_lost(run, status=0):
    """Without any rule, since the scan itself is to know."""
    assert run.status == status, run.stderr
    assert [(leak.bytes, python_calls(leak.stack)[:1]) for leak in run.leaks("lost")] == []
    assert run.gap_codes() == [] and run.recording.held("reachable")[0]


def lost_by_line(recording):
    """Blocks, by the extension's line if there is one, and the innermost Python call."""
    blocks = Counter()
    for leak in forktail.check_leaks(recording, kinds=["lost"]).failing:
        lines = [frame.line for frame in leak.stack if (frame.file or "").endswith("careless.c")]
        blocks[next(iter(lines), None), python_calls(leak.stack)[0]] += leak.blocks
    return blocks


def assert_each_leak_is_found(recording):
    """A stale pointer may hide some of a leak's blocks."""
    lost = lost_by_line(recording)
    places = [(line_of("careless.c", f"leak: {name} "), f"careless.{name}()") for name in LEAKS]
    places += [(None, "hold(bytearray"), (None, "hold(Order")]
    wanted = {(line, ("leak", line_of("leaking.py", call))) for line, call in places}
    assert set(lost) == wanted and max(lost.values()) <= TIMES


def test_a_script_loses_nothing(lab, python):
    assert_nothing_lost(lab.record(python, "-S", BLAMELESS, "threads", "garbage", flags=GATE))


@slow
def test_the_standard_library_loses_nothing(lab, few_pythons):
    assert_nothing_lost(lab.record(few_pythons, "-S", BLAMELESS, "library", "tasks"))


def test_cyclic_garbage_is_reachable(lab, python):
    run = lab.record(python, "-S", BLAMELESS, "garbage", "_exit", flags=GATE)
    assert_nothing_lost(run)
    (largest,) = run.recording.heap(by="live_bytes", top=1)
    assert python_calls(largest.stack)[0][0] == "garbage"


def test_what_daemon_threads_held_is_not_lost(lab, few_pythons):
    assert_nothing_lost(lab.record(few_pythons, "-S", BLAMELESS, "daemons", flags=GATE))


@slow
def test_a_script_that_a_signal_ends(lab, own_python):
    run = lab.record(own_python, "-S", BLAMELESS, "garbage", "signal", flags=GATE)
    assert_nothing_lost(run, status=128 + 15)


@slow
def test_children_of_each_start_method(lab, own_python):
    run = lab.record(own_python, "-S", BLAMELESS, "children", flags=GATE)
    assert_nothing_lost(run)
    assert len(run.recording.usage()) > 4


@slow
@pytest.mark.parametrize("allocator", ["malloc", "debug"])
def test_another_allocator(lab, own_python, careless, allocator):
    env = {"PYTHONMALLOC": allocator, **careless(own_python)}
    assert_nothing_lost(lab.record(own_python, "-S", BLAMELESS, "garbage", "_exit", env=env))
    assert_each_leak_is_found(lab.record(own_python, "-S", LEAKING, env=env).recording)


def test_an_extensions_leaks_are_blamed_on_both_lines(lab, python, careless):
    run = lab.record(python, "-S", LEAKING, flags=GATE, env=careless(python))
    assert run.status == 23
    assert_each_leak_is_found(run.recording)


def test_a_list_is_blamed_although_it_is_a_dead_one_used_again(lab, own_python, careless):
    script = "import careless\nfor _ in range(5):\n  [[], []]\n  careless.container()"
    run = lab.record(own_python, "-Sc", script, env=careless(own_python))
    assert (line_of("careless.c", "leak: container "), ("<module>", 4)) in lost_by_line(
        run.recording
    )


def test_an_import_hides_only_what_python_made_itself(lab, own_python, careless):
    loop = "for _ in range(5):\n  careless.hold(bytes(3000))\n  careless.large_object()"
    (lab.folder / "once.py").write_text(f"import careless\n{loop}")
    run = lab.record(own_python, "-SBc", "import once", env=careless(own_python))
    check = forktail.check_leaks(run.recording)
    assert {python_calls(leak.stack)[0] for leak in check.failing} == {("<module>", 4)}
    assert {python_calls(leak.stack)[0] for leak in check.suppressed} == {("<module>", 3)}


@slow
def test_a_free_threaded_build_loses_nothing_but_cannot_pass(lab, free_threaded_python):
    run = lab.record(free_threaded_python, "-S", BLAMELESS, "garbage", "threads", flags=GATE)
    assert run.status == 24 and run.leaks("lost") == []


@slow
def test_memcheck_has_the_same_verdicts(lab, own_python, careless):
    flags, env = ["-q", "--memcheck"], careless(own_python)
    run = lab.record(own_python, "-S", LEAKING, flags=flags, env=env)
    assert run.status == 0 and run.recording.errors() == []
    assert_each_leak_is_found(run.recording)


@slow
def test_a_sampled_heap_has_the_lines_but_no_verdicts(lab, own_python):
    run = lab.record(own_python, "-S", BLAMELESS, "garbage", "_exit", flags=["--heap-sample=4K"])
    (largest,) = run.recording.heap(by="live_bytes", top=1)
    assert run.status == 0 and run.leaks() == []
    assert python_calls(largest.stack)[0][0] == "garbage"


@contextmanager
def running(lab, *command, env=None):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(lab.argv(*command), **lab.options(env, **pipes)) as process:
        assert process.stdout.readline() == "ready\n"
        yield process


def test_a_live_scan(lab, few_pythons, careless):
    path = lab.new_path()
    command = FORKTAIL, "record", "--heap", "-q", "-o", path, "--", few_pythons, "-S", LEAKING
    with running(lab, *command, "wait", env=careless(few_pythons)):
        assert forktail.control(path, "scan")
        assert_each_leak_is_found(forktail.open(path))


@slow
def test_a_scan_after_an_attach(lab, few_pythons, careless):
    command = few_pythons, "-S", LEAKING, "wait"
    with (
        running(lab, *command, env=careless(few_pythons)) as script,
        closing(Attach(lab, "-p", script.pid, "--heap", "-q")) as attach,
    ):
        print(file=script.stdin, flush=True)
        assert script.stdout.readline() == "done\n"
        assert_each_leak_is_found(attach.stop().recording)
