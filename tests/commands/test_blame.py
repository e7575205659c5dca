"""Which frame is blamed, and how the text leads to it."""

import re

import pytest

from forktail.analysis.blame import blamed
from forktail.model.frames import Frame
from forktail.wording.frames import brief_name, one_line


def test_only_a_function_that_can_hand_its_block_on_is_a_wrapper(lab, build):
    run = lab.record(build("commands/blame.c"))
    found = {it.bytes: it.stack[blamed(it.stack)].function for it in run.recording.leaks()}
    assert found == {101: "main", 202: "main", 303: "try_malloc", 404: "one_malloc"}


def test_with_lines_alone_the_name_decides(lab, build):
    run = lab.record(build("commands/blame.c", "-g1"))
    assert {it.stack[blamed(it.stack)].function for it in run.recording.leaks()} == {"main"}


def frames(module, *functions, line=None):
    return tuple(Frame(it, line and "/src/code.c", line, module, 1) for it in functions)


@pytest.mark.parametrize("interpreter", ["/opt/lib/libpython3.13.so.1.0", "/opt/bin/python3.11"])
def test_an_interpreter_with_lines_does_not_outrank_an_extension_without(interpreter):
    inner = "default_malloc", "PyDataMem_UserNEW", "PyArray_NewFromDescr_int"
    stack = frames("/site/_multiarray.so", *inner, "PyArray_ConcatenateArrays", "array_concatenate")
    stack += frames(interpreter, "cfunction_call", "main", line=7)
    assert stack[blamed(stack)].function == "PyArray_ConcatenateArrays"


def test_in_a_runtime_the_first_frame_above_its_allocators_is_blamed():
    inner = (
        "node::NodeArrayBufferAllocator::Allocate(unsigned long)",
        "v8::BackingStore::Allocate()",
    )
    stack = frames("/usr/bin/node", *inner, "v8::ConstructBuffer()")
    stack += frames("/usr/bin/node", "uv_run", line=7)
    assert stack[blamed(stack)].function == "v8::ConstructBuffer()"


def test_a_distributions_debug_file_does_not_make_its_library_the_users():
    library = Frame("list_new", "glib/list.c", 2, "/usr/lib/x86_64-linux-gnu/libglib.so.0", 1)
    assert blamed((library, *frames("/app", "load", line=7))) == 1


def test_the_users_line_outranks_a_library_that_it_calls():
    stack = frames("/usr/lib/libsqlite3.so.0", "sqlite3_open")
    stack += frames("/opt/python-tools", "load", line=7)
    assert stack[blamed(stack)].function == "load"


@pytest.mark.parametrize(
    ("name", "brief"),
    [
        ("main::{lambda(int)#2}::operator()(int) const", "main::{lambda#2}::operator()"),
        ("f(int)::{lambda at 3:9}::operator()() const", "f::{lambda at 3:9}::operator()"),
        ("A<int>::operator<(A<int> const&) const &", "A::operator<"),
        ("operator<< <int>(A&, int)", "operator<<"),
        ("n::operator+<long, n::r<1l> >(n::d<long> const&, int)", "n::operator+"),
        ("A::operator<=><int>(int)", "A::operator<=>"),
        ("operator new[](unsigned long)", "operator new[]"),
        ("A::operator[](int)", "A::operator[]"),
        ("drop_in_place<fn(u8) -> u8>", "drop_in_place"),
        ("operator_table(int)", "operator_table"),
    ],
)
def test_short_names(name, brief):
    assert brief_name(*frames("/app", name)) == brief


def test_a_chain_that_does_not_fit_loses_whole_callers():
    stack = frames("/app", "a" * 30, "b" * 30, "c" * 30, line=7)
    assert one_line(stack, 100) == f"{'a' * 30} at /src/code.c:7 < {'b' * 30} < ..."
    assert one_line(stack, 20) == f"{'a' * 30} at /src/code.c:7 < ..."


def test_indirect_blocks_are_listed_under_their_root(lab, build):
    text = lab.forktail("leaks", lab.record(build("commands/roots.c")).path).stdout
    request, alone, session, labels = text.strip().split("\n\n")[:4]

    assert request.startswith("5,040 B lost in 2 blocks (5,000 B indirectly)")
    assert re.search(r"holds 5,000 B indirectly lost in 1 block  id \w+\n +body at ", request)
    assert alone.startswith("900 B lost") and session.startswith("56 B lost")
    assert labels.startswith("58.6 KiB indirectly lost in 2 blocks")
    assert re.findall(r"held by (\d+) B lost.*\n +(\w+) at", labels) == [
        ("56", "session"),
        ("40", "request"),
    ]


def test_a_report_says_how_to_get_the_names_that_it_lacks(lab, build):
    named, stripped = (
        lab.record(build("commands/blame.c", *flags), flags=[]) for flags in ([], ["-s"])
    )
    hint = "For names in blame, install its debug package, or add --debuginfod or --debug-dir"

    assert hint in stripped.stderr and "For names" not in named.stderr
    assert all(hint in lab.forktail(it, stripped.path).stdout for it in ("leaks", "heap"))


@pytest.mark.parametrize("flags", [[], ["--heap"]])
def test_the_summary_has_the_waits(lab, flags):
    done = lab.forktail("record", "--off-cpu", *flags, "-o", lab.new_path(), "sleep", "0.4")
    assert re.search(r"Waiting: .* in 1 thread.*\n +[\d.]+% +\d.* clock_nanosleep", done.stderr)


def test_the_crates_inside_rusts_library_are_not_the_users():
    table = Frame("hashbrown::raw::new", "/rust/deps/hashbrown-0.16.1/src/raw.rs", 2, "/app", 1)
    assert blamed((table, *frames("/app", "load", line=7))) == 1
