import platform
import subprocess

import pytest
from heap.tallies import clean, functions, sites_of
from support.lab import PROGRAMS, need

OPTIMISED = ("-O2", "-fomit-frame-pointer")
NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
compilers = pytest.mark.parametrize("compiler", ["gcc", "clang"])


def stack(run, size):
    [site] = sites_of(run, size)
    return functions(site), site.complete


@compilers
def test_stacks_are_complete_without_frame_pointers(lab, build, compiler):
    run = clean(lab.record(build("heap/stacks.c", *OPTIMISED, compiler=compiler)))

    top = ["lose", "inner"]
    names, complete = stack(run, 1001)
    assert (names[:3], complete) == ([*top, "early"], True)
    assert stack(run, 1002) == ([*top, "in_thread"], True)
    assert stack(run, 1003) == ([*top, *["recurse"] * 5001, "main"], True)
    names, complete = stack(run, 1004)
    assert (names[:304], complete) == ([*top, *["recurse"] * 301, "coroutine"], True)
    assert stack(run, 1008) == ([*top, "main"], True)
    assert stack(run, 1005) == ([*top, "folded", "main"], True)
    assert [f.inlined for f in sites_of(run, 1005)[0].stack[1:4]] == [False, True, False]
    names, complete = stack(run, 1007)
    assert (names, complete) == ([*top, *["recurse"] * (len(names) - 2)], False)
    assert 12_288 <= len(names) <= 16_384  # cut where the next call's stack will be cut too
    assert run.recording.usage()[0].truncated == 1


def test_a_call_that_ends_its_line_is_blamed_on_that_line(any_lab, build):
    run = clean(any_lab.record(build("heap/stacks.c")))

    frame = sites_of(run, 1006)[0].stack[2]
    assert "blamed" in (PROGRAMS / "heap/stacks.c").read_text().splitlines()[frame.line - 1]


@compilers
@pytest.mark.parametrize("pointers", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
def test_random_stacks_equal_those_of_backtrace(lab, build, compiler, pointers):
    maze = build("heap/maze.c", "-O2", pointers, "-fno-pie", "-no-pie", compiler=compiler)
    run = clean(lab.record(maze))

    expected = {}
    for line in run.stdout.splitlines():
        size, *calls = map(int, line.split())
        count, total = expected.get(tuple(calls), (0, 0))
        expected[tuple(calls)] = count + 1, total + size
    found = {}
    for site in run.recording.heap():
        if site.stack[0].function == "leaf":
            calls = [f.offset for f in site.stack if f.module == str(maze) and not f.inlined]
            found[tuple(calls[1:])] = site.allocations, site.allocated_bytes
    assert len(expected) > 500 and found == expected


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the program is in x86-64 assembly")
def test_missing_and_wrong_unwind_tables_mark_the_stack(lab, build):
    run = clean(lab.record(build("heap/bad_tables.c")))

    cut = ["frameless", "wild_pointer", "far_frame", "no_progress", "unknown_opcode"]
    cut += ["null_expression", "wrong_slot", "null_slot"]
    assert [stack(run, 1001 + i) for i in range(8)] == [([name], False) for name in cut]
    assert stack(run, 1009) == (["framed", "caller", "main"], True)


def test_a_program_with_neither_tables_nor_frame_pointers_is_marked(lab, build):
    run = clean(lab.record(build("heap/counters.c", *OPTIMISED, *NO_TABLES), "peak"))

    found = {(tuple(functions(site)), site.complete) for site in run.recording.heap()}
    assert found == {(("fill",), False), (("peak",), False)}


def test_cxx_names(lab, build):
    [leak] = clean(lab.record(build("heap/names.cpp"))).leaks()

    assert (leak.bytes, leak.allocator) == (1001, "_Znam")
    assert functions(leak) == ["shop::Shelf<char>::stock(int)", "main"]


def test_rust_names(lab):
    need("rustc")
    program = lab.folder / "names"
    subprocess.run(["rustc", "-g", "-O", PROGRAMS / "heap/names.rs", "-o", program], check=True)
    [leak] = clean(lab.record(program)).leaks("lost")

    assert (leak.bytes, leak.complete) == (1001, True)
    ours = [frame.function for frame in leak.stack if (frame.file or "").endswith("names.rs")]
    assert ours == ["names::shop::stock", "names::main"]
