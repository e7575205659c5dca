"""Double, invalid and mismatched frees, which any recording of the heap reports."""

import signal
from contextlib import closing

import pytest
from attach.tools import Attach, Service
from errors.marks import mark, told
from heap.tallies import SHARED, clean

MISMATCHES = [
    "array_by_delete",
    "one_by_array",
    "new_by_free",
    "new_by_realloc",
    "malloc_by_delete",
    "cookie_by_delete",
    "no_cookie_by_array",
    "in_worker",
]


@pytest.fixture
def program(build):
    return build("errors/bad_frees.c")


@pytest.mark.parametrize("size", [0, 40, 900, 50_000, 3_000_000])
def test_a_double_free_knows_its_block(lab, program, size):
    run = lab.record(program, "twice", size)

    assert told(run) == [("double-free", "second", "make")]
    (error,) = run.recording.errors()
    assert (error.size, error.offset, error.function) == (size, 0, "free")


def test_the_allocator_does_what_it_would_have_done(lab, program):
    plain, run = lab.run(program, "twice"), lab.record(program, "twice")

    assert plain.returncode == -signal.SIGABRT
    assert run.recording.errors()[0].signal == signal.SIGABRT
    assert plain.stderr and plain.stderr in run.stderr


@pytest.mark.parametrize(
    ("mode", "line"),
    [("resized_after_free", "resize"), ("twice_across_fork", "release"), ("in_handler", "second")],
)
def test_other_ways_to_free_twice(lab, program, mode, line):
    assert told(lab.record(program, mode)) == [("double-free", line, "make")]


def test_an_older_block_at_the_address_is_not_blamed(lab, program):
    run = lab.record(program, "twice_after_another", 100)

    assert run.stdout == "1\n"
    assert told(run) == [("double-free", "again", "make")]


@pytest.mark.parametrize(
    ("mode", "line", "place", "offset"),
    [
        ("interior", "interior", "in-block", 16),
        ("on_stack", "on_stack", "stack", None),
        ("on_threads_stack", "on_stack", "stack", None),
        ("in_data", "in_data", "static", None),
        ("wild", "wild", "unmapped", None),
    ],
)
def test_an_invalid_free_says_what_the_address_is(lab, program, mode, line, place, offset):
    (error,) = lab.record(program, mode).recording.errors()

    assert (error.kind, mark(error.stack)) == ("invalid-free", line)
    assert (error.place, error.offset) == (place, offset)


@pytest.mark.parametrize("mode", MISMATCHES)
@pytest.mark.parametrize("flags", [(), ("--memcheck",)], ids=["heap", "memcheck"])
def test_a_mismatch(lab, build, mode, flags):
    run = lab.record(build("errors/families.cpp"), mode, flags=flags)

    assert told(run) == [("mismatched-free", mode, f"{mode} made")]
    assert run.recording.errors()[0].count == (100 if mode == "array_by_delete" else 1)


def test_correct_programs_have_no_errors(lab, build, program):
    assert told(clean(lab.record(program, "correct"))) == []
    assert told(clean(lab.record(build("errors/families.cpp"), "correct"))) == []


@pytest.mark.parametrize("vendor", ["jemalloc", "tcmalloc", "mimalloc"])
def test_on_another_allocator(lab, build, program, vendor):
    build.need(f"-l{vendor}")
    preload = ["env", f"LD_PRELOAD=lib{vendor}.so"]

    assert told(lab.record(*preload, program, "correct")) == []
    assert told(lab.record(*preload, program, "in_handler"))[0] == ("double-free", "second", "make")


@pytest.mark.parametrize("kind", ["STATIC_ARENA", "WRAPPER"])
def test_an_allocator_of_the_programs_own_makes_no_errors(lab, build, kind):
    library = build("heap/own_malloc.c", *SHARED, f"-D{kind}", name="libown.so")
    run = lab.record("env", f"LD_PRELOAD={library}", build("heap/family.cpp"), "everything")

    assert (run.status, told(run)) == (0, [])


@pytest.mark.parametrize("flags", ["-no-pie", "-fno-plt", "-fcf-protection -Wl,-z,ibtplt"])
def test_a_call_of_free_is_known_however_it_is_linked(lab, build, flags):
    build.need(*flags.split())
    run = lab.record(build("errors/families.cpp", "-fno-builtin", *flags.split()), "new_by_free")

    assert told(run) == [("mismatched-free", "new_by_free", "new_by_free made")]


@pytest.mark.parametrize("level", ["-O0", "-O2"])  # which turns its calls into jumps
def test_a_librarys_hidden_operators_are_no_mismatch(lab, build, level):
    hidden = (level, "-DLIBRARY", "-static-libstdc++", "-Wl,--exclude-libs,ALL")
    library = build("errors/families.cpp", *SHARED, *hidden, name="libhidden.so")
    program = build("errors/families.cpp", "-Wl,--no-as-needed", str(library))

    assert told(clean(lab.record(program, "correct"))) == []


def test_a_library_with_ways_of_its_own_makes_no_errors(lab, build):
    (script := lab.folder / "hide").write_text("{ global: in_pairs; by_version; local: *; };")
    flags = ("-DHIDING", f"-Wl,--version-script={script}", "-ldl")
    library = build("errors/own_ways.cpp", *SHARED, *flags, name="libhiding.so")

    assert told(clean(lab.record(build("errors/own_ways.cpp", str(library))))) == []


def test_an_array_that_comes_at_the_second_try_is_no_mismatch(lab, build):
    library = build("errors/own_ways.cpp", *SHARED, "-DFAILING", name="libfailing.so")
    run = lab.record(build("errors/own_ways.cpp", "-DWITH_FAILURE", str(library)))

    assert (run.status, told(run)) == (0, [])


def test_replaced_operators_are_no_mismatch(lab, build):
    program = build("errors/families.cpp", "-DREPLACED")

    assert told(clean(lab.record(program, "array_by_delete"))) == []


def test_blocks_from_before_an_attach_are_no_errors(root_lab, program):
    with (
        closing(Service(root_lab, program, "after_attach")) as service,
        closing(Attach(root_lab, "--heap", "-p", service.pid)) as attach,
    ):
        service.finish()
        run = attach.finish()

    assert told(run) == [("double-free", "second", "make")]
