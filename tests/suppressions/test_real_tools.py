"""Agreement with valgrind and LeakSanitizer on a real program."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from suppressions.builders import LIBC, block, frame, leak

from forktail.analysis.suppressions import generate, load

SOURCE = Path(__file__).with_name("leaky.cpp")
BELOW_MAIN = [
    frame("__libc_start_call_main", LIBC),
    frame("__libc_start_main_impl", LIBC),
    "_start",
]


def run(program, *arguments, check=True, **options):
    if not shutil.which(program):
        pytest.skip(f"missing tool: {program}")
    return subprocess.run(
        [program, *arguments], capture_output=True, text=True, check=check, **options
    )


def build(folder, *flags):
    run("g++", "-g", "-O2", "-pthread", *flags, SOURCE, "-o", folder / "leaky")
    return folder / "leaky"


def memcheck(program, *options):
    every_leak = ["--leak-check=full", "--show-leak-kinds=all", "--run-libc-freeres=no"]
    return run("valgrind", *every_leak, *options, program).stderr


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("plain"))


@pytest.fixture(scope="module")
def leaks(program):
    """The program's leaks by size, as the model holds them."""
    symbols = run("nm", "--just-symbols", program).stdout.split()

    def own(function, mangled=None, **more):
        symbol = next(name for name in symbols if (mangled or function[:-2]) in name)
        return frame(function, str(program), file=str(SOURCE), symbol=symbol, **more)

    def called(*frames, allocator="malloc"):
        return leak(*frames, "main", *BELOW_MAIN, allocator=allocator, kind="unfreed")

    inlines = own("shop::inlines()", "7inlines")
    at_exit = [frame("__run_exit_handlers", LIBC), frame("__GI_exit", LIBC), *BELOW_MAIN]
    thread = [frame("start_thread", LIBC), frame("__clone3", LIBC)]
    start_up = [frame("call_init", LIBC, inlined=True), *BELOW_MAIN[1:]]
    return {
        1: called(frame("shop::plain()", inlined=True), inlines),
        8: called(frame("void shop::typed<unsigned long>()", inlined=True), inlines),
        3: called(own("shop::Cart::Cart()", "CartC2"), allocator="_Znam"),
        4: called(own("cloned(int)", "cloned"), allocator="calloc"),
        5: called(own("from_null()"), allocator="realloc"),
        6: called(own("grown()"), allocator="realloc"),
        13: called(frame("__GI___strdup", LIBC), own("copied()")),
        9: called(own("quiet()"), allocator="_ZnamRKSt9nothrow_t"),
        64: called(own("aligned()", "7aligned"), allocator="aligned_alloc"),
        10: called(own("paged()"), allocator="valloc"),
        11: called(own("posix()", "5posix"), allocator="posix_memalign"),
        12: called(*[own("deep(int)", "4deep")] * 31),
        14: leak(own("worker(void*)", "6worker"), *thread),
        15: leak(own("early()"), *start_up),
        16: leak(own("late()", "4late"), *at_exit, kind="unfreed"),
        17: called(frame("__add_to_environ", LIBC)),
    }


def sizes_in(log):
    return {int(size) for size in re.findall(r"== (\d+) bytes in 1 blocks are", log)}


def test_valgrinds_rules_match_the_leaks_they_were_written_for(program, leaks, rules):
    log = memcheck(program, "--gen-suppressions=all")
    sizes = re.findall(r"== ([\d,]+) bytes in \d+ blocks are", log)
    by_size = dict(zip(sizes, rules(log), strict=True))
    for size in leaks:
        rule = by_size[str(size)]
        assert [other for other in leaks if rule.matches(leaks[other])] == [size]


def test_valgrind_honours_generated_rules(program, leaks, tmp_path):
    kept = 6
    path = tmp_path / "generated.supp"
    path.write_text(generate(leaks[size] for size in leaks if size != kept))
    assert sizes_in(memcheck(program, f"--suppressions={path}")) & {*leaks} == {kept}


def test_valgrind_accepts_the_longest_rule(program, tmp_path):
    path = tmp_path / "long.supp"
    path.write_text(generate([leak(*["f"] * 900)]) + block("fun:malloc", "fun:plain"))
    sizes = sizes_in(memcheck(program, "--num-callers=500", f"--suppressions={path}"))
    assert sizes & {1, 8} == {8}


def test_the_files_that_come_with_valgrind_load():
    prefix = Path(shutil.which("valgrind") or pytest.skip("missing tool: valgrind")).parents[1]
    files = list(prefix.glob("lib*/valgrind/*.supp"))
    if not files:
        pytest.skip("missing tool: valgrind's default.supp")
    headers = re.compile(r"^\s*Memcheck:(Leak|Free|Addr)\d*\s*$", re.MULTILINE)
    written = [kind for file in files for kind in headers.findall(file.read_text())]
    meanings = {"Leak": "leak", "Free": "free", "Addr": "access"}
    assert [rule.about for rule in load(files)] == [meanings[kind] for kind in written]


def test_leak_sanitizer_suppresses_the_same_leaks(leaks, rules, tmp_path):
    if run("g++", "-print-file-name=liblsan.so").stdout.strip() == "liblsan.so":
        pytest.skip("missing tool: liblsan")
    program = build(tmp_path, "-fsanitize=leak", "-fno-omit-frame-pointer")

    def reported(path):
        options = f"suppressions={path}:use_stacks=0:use_registers=0:fast_unwind_on_malloc=0"
        log = run(program, check=False, env={**os.environ, "LSAN_OPTIONS": options}).stderr
        if "does not work under ptrace" in log:
            pytest.skip("missing tool: ptrace, which LeakSanitizer needs")
        return {int(size) for size in re.findall(r"leak of (\d+) byte", log)} & {*leaks}

    everything = reported(os.devnull)
    patterns = ["shop::*<", "^from_", "^rown", "quiet$", "paged()$", "d?ep", "new[](*nothrow"]
    loaded = rules("".join(f"leak:{pattern}\n" for pattern in patterns))
    ours = {size for size in everything if any(rule.matches(leaks[size]) for rule in loaded)}
    assert everything - reported(loaded[0].file) == ours == {5, 8, 9, 10}
