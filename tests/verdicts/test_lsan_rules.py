"""What people already have for LeakSanitizer works, as it does there."""

import os
import re
import shutil
import signal
import subprocess

import pytest
from support.lab import FORKTAIL, PROGRAMS

import forktail

EVERY = {50, 100, 200, 300, 400, 500}
KNOWN = '-DRULES="# ours\\n  leak:^known$ \\r\\n"'
HOOKS = str(PROGRAMS / "lsan/hooks.cpp")


def library(build, *flags):
    """Behind a link, as distributions install them."""
    real = build("lsan/library.c", "-shared", "-fPIC", *flags, name="libfoo.so.1.2.3")
    link = real.with_name("libfoo.so.1")
    if not link.exists():
        link.symlink_to(real.name)
    return link


def program(build, *flags, uses=None, compiler=None):
    uses = uses or library(build)
    return build("lsan/leaks.cpp", HOOKS, str(uses), *flags, compiler=compiler)


def reported(recording, **options):
    return {leak.bytes for leak in forktail.check_leaks(recording, **options).failing}


PATTERNS = {
    "libfoo.so.1$": {300},
    "/libfoo.so$": set(),
    "^known": {100, 50},
    "known$": {100, 50, 500},
    "echo$": set(),
    "_echo$": {200},
    "^echo*echo$": {200},
    "e*o$": set(),
    "^fill*$": {50},
    "^fill$ and more": {50},
    "shop::put<char>()": {400},
    " shop": {400},
    " known": set(),
    "kno?n": set(),
    "lsan/library.c$": {300},
    "^$": set(),
    "operator new[]": {400},
}


@pytest.fixture
def sanitized(build, request):
    build.need("-fsanitize=leak", compiler=request.param)
    return program(build, "-fsanitize=leak", KNOWN.replace("known", "none"), compiler=request.param)


def sanitizer_reports(lab, command, options):
    options += ":use_stacks=0:use_registers=0:fast_unwind_on_malloc=0"
    log = lab.run(command, env={"LSAN_OPTIONS": options}).stderr
    if "does not work under ptrace" in log:
        pytest.skip("missing tool: ptrace, which LeakSanitizer needs")
    return {int(size) for size in re.findall(r"leak of (\d+) byte", log)}


def test_patterns(lab, build):
    recording, path = lab.record(program(build)).recording, lab.folder / "rules"
    for pattern, suppressed in PATTERNS.items():
        path.write_text(f"leak:{pattern}\n")
        assert EVERY - reported(recording, suppressions=path) == suppressed, pattern


@pytest.mark.slow
@pytest.mark.parametrize("sanitized", ["g++", "clang++"], indirect=True)
def test_leak_sanitizer_reads_the_patterns_alike(lab, sanitized):
    for pattern, suppressed in PATTERNS.items():
        (lab.folder / "rules").write_text(f"leak:{pattern}\n")
        found = sanitizer_reports(lab, sanitized, "suppressions=rules")
        assert EVERY - found == suppressed, pattern


def test_blocks_with_many_holders_go_with_the_last_of_them(lab, build):
    recording, path = lab.record(build("lsan/holders.c")).recording, lab.folder / "rules"
    path.write_text("leak:make_owners\n")
    assert reported(recording, suppressions=path) == {106, 60}
    (last,) = (leak for leak in recording.leaks() if leak.bytes == 106)
    place = f"src:holders.c:{last.stack[0].line}"
    path.write_text(f"leak:make_owners\n{{\nlast\nMemcheck:Leak\nfun:malloc\n{place}\n}}\n")
    assert reported(recording, suppressions=path) == set()


@pytest.mark.slow
def test_a_library_that_is_loaded_by_a_relative_link(lab, build):
    link = library(build, "-Wl,-soname,libfoo.so.1")
    shutil.copytree(link.parent, lab.folder / "libs", symlinks=True)
    run = lab.record(program(build, uses=link), env={"LD_LIBRARY_PATH": "libs"})
    (lab.folder / "rules").write_text("leak:^libs/libfoo.so.1$")
    assert reported(run.recording, suppressions=lab.folder / "rules") == EVERY - {300}


@pytest.mark.parametrize(
    "place",
    [
        "symbol table",
        pytest.param("library", marks=pytest.mark.slow),
        pytest.param("exported and stripped", marks=pytest.mark.slow),
        pytest.param("hidden in a library", marks=pytest.mark.slow),
        pytest.param("optimised at a fixed address", marks=pytest.mark.slow),
    ],
)
def test_default_suppressions_wherever_they_are(any_lab, build, place):
    def hooks(*flags):
        path = build("lsan/hooks.cpp", "-shared", "-fPIC", KNOWN, *flags)
        return "-Wl,--no-as-needed", str(path)

    flags = {
        "symbol table": lambda: [KNOWN],
        "library": lambda: hooks("-s"),
        "exported and stripped": lambda: [KNOWN, "-rdynamic", "-s"],
        "hidden in a library": lambda: hooks("-fvisibility=hidden"),
        "optimised at a fixed address": lambda: [KNOWN, "-O1", "-fno-inline", "-no-pie"],
    }[place]()
    run = any_lab.record(program(build, *flags))
    assert reported(run.recording) == EVERY - {100, 50}
    assert reported(run.recording, default_suppressions=False) == EVERY
    assert (len(run.recording.tree()), run.gap_codes()) == (1, [])


def test_they_hold_for_their_own_process_and_outlast_its_binary(lab, build):
    shutil.copy(program(build, KNOWN), lab.folder / "with")
    shutil.copy(program(build), lab.folder / "without")
    run = lab.record("sh", "-c", "./with; ./without; ./with; rm with without")

    assert reported(run.recording, process="with") == EVERY - {100, 50}
    assert reported(run.recording, process="without") == EVERY
    document = lab.json("leaks", run.path)
    assert document["used_suppressions"] == [
        {
            "name": "leak:^known$",
            "source": "program",
            "file": "__lsan_default_suppressions",
            "line": 2,
            "bytes": 300,
            "blocks": 4,
        }
    ]
    assert len(list(forktail.open_trace(run.path).events("forktail:rule_text"))) == 2  # and a spare
    assert "(300 B by the program's own rules)" in lab.forktail("leaks", run.path).stdout


@pytest.mark.slow
def test_the_gate_passes_with_them_and_fails_without(lab, build):
    command, flags = program(build, '-DRULES="leak:^main$"'), ["-q", "--fail-on-leak"]
    assert lab.record(command, flags=flags).status == 0
    assert lab.record(command, flags=[*flags, "--no-default-suppressions"]).status == 23


@pytest.mark.parametrize(
    "act", ["NOTHING", "WRITE", "MAP", pytest.param("SPIN", marks=pytest.mark.slow)]
)
def test_the_call_has_no_effect_on_the_program(lab, build, act):
    (lab.folder / "shared").write_text("-")
    run = lab.record(program(build, "-DMEDDLES"), env={act: 1})

    assert (run.status, run.stdout, (lab.folder / "shared").read_text()) == (0, "", "-")
    assert not (lab.folder / "created").exists()
    if act == "NOTHING":
        assert reported(run.recording) == EVERY - {100, 50}
    else:
        assert reported(run.recording) == EVERY
        text = lab.forktail("leaks", run.path).stdout
        assert "not applied: __lsan_default_suppressions: it crashed, hung" in text


OPTIONS = {
    "": {100, 50, 200},
    "verbosity=0": {100, 50, 200},
    "suppressions=beside": {100, 50, 200},
    "suppressions=beside:suppressions='a b:c',verbosity=0": {100, 50, 500},
    'strip_path_prefix="suppressions=x" suppressions=/dev/null': {100, 50},
    "suppressions=": {100, 50},
}


@pytest.mark.slow
@pytest.mark.parametrize("compiler", [None, "g++", "clang++"])
def test_the_file_that_the_options_name(lab, build, compiler):
    """With a compiler, it is LeakSanitizer itself that is held to the table."""
    flags = [KNOWN, '-DOPTIONS="verbosity=0:suppressions=beside"']
    if compiler:
        build.need("-fsanitize=leak", compiler=compiler)
        flags.append("-fsanitize=leak")
    command = program(build, *flags, compiler=compiler)
    command.with_name("beside").write_text("leak:echo_echo\n")
    (lab.folder / "a b:c").write_text("leak:unknown")
    for options, suppressed in OPTIONS.items():
        if compiler:
            found = sanitizer_reports(lab, command, options)
        else:
            found = reported(lab.record(command, env={"LSAN_OPTIONS": options}).recording)
        assert EVERY - found == suppressed, options


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "rules: the process could not read it"),
        ("leak:known\nleek:x", "rules:2: 'leek:x' is not a rule"),
        pytest.param("leak:known\n" * 30000, "rules: it is over 256 KiB", id="long"),
    ],
)
def test_rules_that_cannot_be_used_are_named_and_suppress_nothing(lab, build, content, cause):
    if content:
        (lab.folder / "rules").write_text(content)
    else:
        os.mkfifo(lab.folder / "rules")
    run = lab.record(program(build), env={"LSAN_OPTIONS": "suppressions=rules"})

    check = forktail.check_leaks(run.recording)
    assert reported(run.recording) == EVERY
    assert [problem[: len(cause)] for problem in check.unread_rules] == [cause]


def test_a_live_scan_has_them_too(lab, build):
    path = lab.new_path()
    command = lab.argv(FORKTAIL, "record", "--heap", "-q", "-o", path, program(build, KNOWN), "on")
    with subprocess.Popen(command, **lab.options(stdout=subprocess.PIPE)) as recorder:
        try:
            recorder.stdout.readline()
            assert forktail.control(path, "scan")
        finally:
            recorder.send_signal(signal.SIGTERM)
    recording = forktail.open(path)
    assert {leak.bytes for leak in forktail.check_leaks(recording).suppressed} == {100, 50}
    assert len(recording.tree()) == 1
