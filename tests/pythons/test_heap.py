"""Python's frames in the stacks of the heap and of errors, and the blocks of its own allocator."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import closing
from functools import cache
from pathlib import Path

import pytest
from attach.tools import Attach
from pythons.tools import SCRIPTS, line_of, python_calls
from support.lab import Lab

import forktail

BYTES_HEAD = sys.getsizeof(b"")


@pytest.fixture(scope="module")
def record(workshop):
    """Runs a script that may import the extension, once for each interpreter and arguments."""

    @cache
    def prepared(python):
        lab = Lab(Path(tempfile.mkdtemp(dir=workshop)), [], os.environ["XDG_CACHE_HOME"])
        return lab, python.extension("native", lab.folder)

    @cache
    def recorded(python, script, *arguments, flags=()):
        lab, env = prepared(python)
        return lab.record(python, SCRIPTS / script, *arguments, flags=("-q", *flags), env=env)

    return recorded


@cache
def _largest(path):
    """Not all, since a deep recursion has thousands of long stacks."""
    return forktail.open(path).heap(by="allocated_bytes", top=1500)


def sites(run, size):
    assert run.status == 0, run.stderr
    return [site for site in _largest(run.path) if site.allocated_bytes == size * site.allocations]


def calls(stack):
    """Python's and the extension's, innermost first. 3.10's names may lack their qualifiers."""
    return [
        (frame.function.rpartition(".")[2], frame.line)
        if frame.kind == "python"
        else frame.function
        for frame in stack
        if frame.kind == "python" or (frame.module or "").endswith("/native.so")
    ]


def stack_of(run, size):
    (only,) = {tuple(calls(site.stack)) for site in sites(run, size)}
    return list(only)


def at(function, mark, script="allocating.py"):
    return function, line_of(script, f"# {mark}")


def test_python_frames_stand_in_their_place_among_the_native_ones(record, any_python):
    run = record(any_python, "allocating.py")
    assert stack_of(run, 100_001) == [
        "allocate",
        at("<lambda>", "through C"),
        "call_back",
        at("order", "through C"),
        at("<module>", "orders"),
    ]
    (site,) = sites(run, 100_001)
    innermost = next(frame for frame in site.stack if frame.kind == "python")
    assert site.complete and innermost.file == str(SCRIPTS / "allocating.py")
    assert innermost.function == "Shelf.order.<locals>.<lambda>"


def test_two_functions_with_one_native_stack_are_two_sites(record, any_python):
    run = record(any_python, "allocating.py")
    for name, size in (("first", 100_002), ("second", 100_003)):
        assert stack_of(run, size)[1:] == [at(name, f"{name} twin"), at("<module>", "twins")]
        assert sum(site.allocations for site in sites(run, size)) == 50


def test_generators_coroutines_threads_and_children(record, any_python):
    run = record(any_python, "allocating.py")
    generator = [at("produce", "in a generator"), at("<module>", "consumes")]
    assert stack_of(run, 100_004)[1:] == generator
    assert stack_of(run, 100_005)[1:3] == [at("inner", "in a coroutine"), at("outer", "awaits")]
    assert stack_of(run, 100_006)[:2] == ["allocate_apart", at("work", "without the GIL")]
    assert stack_of(run, 100_009)[1:] == [at("<module>", "in a child")]


def test_a_deep_recursion_is_whole_or_says_that_it_is_cut(record, any_python):
    (site,) = sites(record(any_python, "allocating.py"), 100_007)
    names = [name for name, _ in python_calls(site.stack)]
    if any_python.version == (3, 10):  # it has several native frames for each of its own
        assert not site.complete and set(names) == {"descend"}
    else:
        assert site.complete and names == ["descend"] * 10_001 + ["<module>"]


def test_code_at_an_address_that_was_used_before_has_its_own_name(record, any_python):
    run = record(any_python, "allocating.py")
    for number in range(50):
        assert stack_of(run, 200_000 + number)[1] == (f"f{number}", number + 1)


def test_odd_names_stay_text(record, any_python):
    (site,) = sites(record(any_python, "allocating.py"), 100_008)
    frame = next(frame for frame in site.stack if frame.kind == "python")
    assert (frame.function, os.fsencode(frame.file)) == ("é€😀\n\ufffd", b"dir\xff/\xc3\xbc.py")


def small_objects(run):
    wanted = [at("fill", "small objects"), at("<module>", "fills")]
    found = [site for site in _largest(run.path) if calls(site.stack) == wanted]
    return [site for site in found if site.allocator == "PyObject_Malloc"]


def test_small_objects_are_counted_exactly_and_their_arenas_are_not(record, python):
    run = record(python, "allocating.py")
    (site,) = small_objects(run)
    assert (site.allocations, site.allocated_bytes) == (2000, 2000 * (300 + BYTES_HEAD))
    assert all(each.allocated_bytes != 1 << 20 for each in run.recording.mappings())
    assert (run.gap_codes(), run.recording.errors()) == ([], [])


def test_small_objects_are_sampled(record, own_python):
    run = record(own_python, "allocating.py", flags=("--heap-sample", "1K"))
    total = sum(site.allocated_bytes for site in small_objects(run))
    assert total == pytest.approx(2000 * (300 + BYTES_HEAD), rel=0.25)  # 8 standard deviations


def test_a_free_threaded_builds_objects_are_a_gap(record, free_threaded_python):
    assert record(free_threaded_python, "allocating.py").gap_codes() == ["python-allocator"]


@pytest.mark.parametrize(
    ("settings", "allocator"),
    [
        pytest.param({"PYTHONMALLOC": "malloc"}, "calloc", marks=pytest.mark.slow),
        ({"PYTHONMALLOC": "debug"}, "PyObject_Malloc"),
        pytest.param({"PYTHONTRACEMALLOC": "1"}, "PyObject_Malloc", marks=pytest.mark.slow),
    ],
)
def test_the_program_keeps_the_allocator_that_it_chose(lab, own_python, settings, allocator):
    script = "import sys; x = [bytes(303) for _ in range(999)]; print(sys.getallocatedblocks() > 0)"
    run = lab.record(own_python, "-c", script, env=settings)
    assert run.stdout == lab.run(own_python, "-c", script, env=settings).stdout
    unfolded = forktail.open(run.path, interpreter_frames=True).heap(by="allocated_bytes", top=99)
    (site,) = (each for each in unfolded if each.allocated_bytes == 999 * (303 + BYTES_HEAD))
    assert (site.allocator, run.gap_codes(), run.recording.errors()) == (allocator, [], [])


def test_a_crash_has_the_python_frames_of_every_thread(record, any_python):
    run = record(any_python, "failing.py", "crash")
    (error,) = run.recording.errors()
    callers = [at("crash", "crashes", "failing.py"), at("<module>", "chooses", "failing.py")]
    assert (run.status, error.complete) == (128 + signal.SIGSEGV, True)
    assert calls(error.stack) == ["crash", "call_back", *callers]
    (other,) = error.threads
    names = [name for name, _ in calls(other.stack)]
    assert names[-4:] == ["idle", "run", "_bootstrap_inner", "_bootstrap"]


def test_so_has_a_bad_free(record, few_pythons):
    (error,) = record(few_pythons, "failing.py", "free_twice").recording.errors()
    wanted = ["free_twice", at("free_twice", "frees twice", "failing.py")]
    assert error.kind == "double-free"
    assert calls(error.stack)[:2] == calls(error.allocated_stack)[:2] == wanted


def test_threads_may_allocate_while_the_interpreter_frees_their_frames(record, python):
    run = record(python, "failing.py", "finalize")
    assert (run.status, run.stderr, run.recording.errors()) == (0, "", [])
    assert any(len(python_calls(site.stack)) > 300 for site in sites(run, 40))


@pytest.mark.slow
def test_a_handler_may_allocate_while_the_chain_is_changing(record, few_pythons):
    run = record(few_pythons, "failing.py", "interrupted")
    handled = [site for site in run.recording.heap() if calls(site.stack)[:1] == ["on_alarm"]]
    found = {tuple(name for name, _ in python_calls(site.stack)) for site in handled}
    possible = {("callback", "interrupted", "<module>"), ("interrupted", "<module>"), ()}
    assert run.status == 0 and len(handled) > 1 and found <= possible


def test_an_interpreter_that_is_loaded_late_and_lives_twice(lab, build, python):
    run = lab.record(*python.hosted(build("python/embedder.c", "-ldl")))
    for name, size in (("early", 401), ("late", 402)):
        site = next(site for site in _largest(run.path) if site.stack[0].function == name)
        assert site.allocated_bytes // (size + BYTES_HEAD) == 999
        assert run.status == 0 and "host" in [frame.function for frame in site.stack]


def test_attached_twice(root_lab, few_pythons):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([few_pythons, SCRIPTS / "obeying.py"], **pipes) as program:

        def tell(size):
            print(size, file=program.stdin, flush=True)
            assert program.stdout.readline() == "done\n"

        assert program.stdout.readline() == "ready\n"
        for size in (201, 301):
            with closing(Attach(root_lab, "-p", program.pid, "--heap", "-q")) as recorder:
                tell(size)
                tell(size + 1)
                run = recorder.stop()
            tell(size + 2)
            (site,) = run.recording.heap(top=1, by="allocated_bytes")
            assert python_calls(site.stack)[0][1] == line_of("obeying.py", "# keeps")
            assert site.live_bytes == 1000 * (size + 1 + BYTES_HEAD)
            assert (run.leaks("lost"), run.recording.errors()) == ([], [])
    assert program.returncode == 0
