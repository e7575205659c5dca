"""A program's calls reach the functions that they would have reached without the agent."""

import re
import shutil
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from heap.tallies import SHARED, clean, each, made, slowly, verdicts
from support.lab import Run, need

SOUND = each("lost", 1001) + each("reachable", 2001, 2002)
CHECKS = {
    "variable": ([], {"MALLOC_CHECK_": 3}),
    "tunable": ([], {"GLIBC_TUNABLES": "glibc.malloc.check=3"}),
    "mcheck": (["-lmcheck"], {}),
}


def library(name):
    need("cc")
    path = Path(subprocess.check_output(["cc", f"-print-file-name={name}"], text=True).strip())
    if not path.is_absolute():
        pytest.skip(f"missing tool: {name}")
    return path.resolve()


def loader_of(program):
    return re.search(rb"/[\w/.-]*ld-linux[\w.-]*", program.read_bytes())[0].decode()


def preloading(path, variables, *command):
    return ["env", f"LD_PRELOAD={path}", *(f"{k}={v}" for k, v in variables.items()), *command]


@pytest.mark.parametrize("check", ["variable", *slowly("tunable", "mcheck")])
def test_glibcs_checks_stop_an_overflow_and_pass_a_sound_program(lab, build, check):
    flags, variables = CHECKS[check]
    program = build("heap/checked.c", *flags)
    command = preloading(library("libc_malloc_debug.so.0"), variables, program)
    plain, run = lab.run(*command, "overflow"), lab.record(*command, "overflow")

    assert plain.returncode == -signal.SIGABRT
    assert (run.status, run.stderr) == (128 + signal.SIGABRT, plain.stderr)

    run = clean(lab.record(*command, "sound"))
    assert made(run, "p2") == Counter([100, 1001, 2001, 2002, 3001, 3002])
    assert verdicts(run, "p2") == SOUND


def test_mtraces_log_names_the_programs_own_calls(lab, build):
    log = lab.folder / "log"
    program = build("heap/checked.c", "-DTRACED")
    command = preloading(library("libc_malloc_debug.so.0"), {"MALLOC_TRACE": log}, program, "sound")

    def callers():
        return re.findall(r"^@ (\S+?):", log.read_text(), re.MULTILINE)

    lab.run(*command)
    plain = callers()
    log.unlink()
    clean(lab.record(*command), "mtrace")
    assert str(program) in plain and callers() == plain


@pytest.mark.parametrize(
    ("symbol", "is_reached"), [("malloc@{libcs}", True), ("malloc@@OTHER_1", False)]
)
def test_an_interposer_is_reached_only_by_its_version(lab, build, symbol, is_reached):
    need("readelf")
    program = build("heap/checked.c")
    imports = subprocess.check_output(["readelf", "-W", "--dyn-syms", program], text=True)
    symbol = symbol.format(libcs=re.search(r" malloc@(\S+)", imports)[1])
    script = lab.folder / "versions"
    script.write_text(symbol.rpartition("@")[2] + " {};")
    flags = [f'-DINTERPOSER="{symbol}"', f"-Wl,--version-script={script}"]
    command = preloading(build("heap/checked.c", *SHARED, *flags, name="lib.so"), {}, program)
    run = clean(lab.record(*command, "sound"))

    assert run.stdout == lab.run(*command, "sound").stdout == "interposed\n" * is_reached
    assert verdicts(run, "p2") == SOUND


def test_functions_from_libcs_own_handle_are_recorded(lab, build):
    run = clean(lab.record(build("heap/checked.c"), "freed_by_handle"))

    assert verdicts(run) == each("reachable", 2001, 2002)


def test_the_free_that_a_library_finds_next_is_recorded(lab, build):
    finder = build("heap/checked.c", *SHARED, "-DLIBRARY", "-Wl,-z,now", name="libfinder.so")
    program = build("heap/checked.c", "-Wl,--no-as-needed", finder)
    run = clean(lab.record(program, "freed_by_library"))

    assert (made(run), verdicts(run)) == ({3001: 1}, {})


@pytest.mark.parametrize(
    "words", ["libc", "loader --version", *slowly("loader libc", "loader", "libcap")]
)
def test_a_library_runs_as_a_command(lab, build, words):
    def find(word):
        if word == "libcap":  # which is installed without the right to be run
            copy = Path(shutil.copy(library("libcap.so.2"), lab.folder))
            copy.chmod(0o755)
            return copy
        known = {"libc": library("libc.so.6"), "loader": loader_of(build("heap/checked.c"))}
        return known.get(word, word)

    command = [find(word) for word in words.split()]
    plain, run = lab.run(*command), lab.record(*command)

    assert plain.stdout or plain.stderr
    assert (run.status, run.stdout, run.stderr) == (plain.returncode, plain.stdout, plain.stderr)
    assert run.gap_codes() == []


def test_a_program_that_the_loader_only_lists_is_not_called_static(lab, build):
    program = build("heap/checked.c")
    run = lab.record("env", "LD_TRACE_LOADED_OBJECTS=1", loader_of(program), program)

    assert run.gap_codes() == ["loader"]


def test_libc_events_are_made_for_a_malloc_in_the_executable(lab, build):
    path = lab.new_path()
    program = build("heap/leaf_malloc.c", "-O2", "-fno-builtin", "-rdynamic")
    done = lab.forktail("record", "-q", "-o", path, "--trace=libc:malloc", "--", program)
    run = clean(Run(done.returncode, done.stdout, done.stderr, path))

    assert run.stdout == lab.run(program).stdout
    assert [event.fields["size"] for event in run.recording.events("libc:malloc")].count(
        100
    ) == 1000
