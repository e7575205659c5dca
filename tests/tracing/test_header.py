"""forktail.h: what it compiles under, and what its macros record."""

import errno
import json
import subprocess

import pytest
from support.lab import PROGRAMS, need
from tracing.recorder import events, functions, names, pairs, totals, trace

STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-Wshadow", "-Wconversion", "-Wvla"]
SOURCES = PROGRAMS / "tracing"
LATER_STANDARDS = [
    pytest.param(name, marks=pytest.mark.slow) for name in ("gnu11", "c2x", "gnu++17", "c++20")
]


def enum(value, *labels):
    return {"value": value, "labels": list(labels)}


FIELDS = [
    ("app:empty", {}),
    (
        "app:integers",
        {"a": -(2**7), "b": -(2**15), "c": -(2**31), "d": -(2**63)}
        | {"e": 2**8 - 1, "f": 2**16 - 1, "g": 2**32 - 1, "h": 2**64 - 1},
    ),
    (
        "app:others",
        {"wide": 0xFEEDFACECAFE, "narrow": 0xBEEF, "yes": 1, "no": 0, "null": 0}
        | {"single": -1.5, "twice": 1e100},
    ),
    (
        "app:runs",
        {"text": "café", "none": "", "part": "abc", "_bytes_length": 3, "bytes": [0, 127, 255]}
        | {"_shorts_length": 3, "shorts": [-1, 2, -32768], "_longs_length": 1}
        | {"longs": [2**64 - 1], "_reals_length": 2, "reals": [0.5, -2.0]}
        | {"_nothing_length": 0, "nothing": [], "after": 9},
    ),
    (
        "app:enums",
        {"state": enum(-2, "FAILED"), "unknown": enum(3), "code": enum(18, "PAIR(1, 2)")},
    ),
    ("app:widest", dict(zip("abcdefghijklmnop", range(1, 17), strict=True))),
    ("unix:errno", {"errno": errno.EDOM}),
    ("app:depth", {"value": -3}),
    ("log:detail", {"n": 1}),
    ("log:news", {"n": 2}),
    ("log:worry", {"n": 3}),
    ("app:outer_begin", {"n": 1}),
    ("app:inner_begin", {}),
    ("app:inner_end", {}),
    ("app:outer_end", {}),
    ("log:failure", {"n": 4}),
]


def recorded(lab, run):
    """As `events --json` gives them, less the durations."""
    lines = lab.forktail("events", "--json", run.path / "events").stdout.splitlines()
    found = [(event["name"], event["fields"]) for event in map(json.loads, lines)]
    for name, fields in found:
        assert (fields.pop("duration_ns", None) is not None) == name.endswith("_end")
    return found


def compile_text(compiler, cflags, text, *flags):
    need(compiler)
    command = [compiler, cflags, "-xc", "-fsyntax-only", *flags, "-"]
    return subprocess.run(command, input=text, capture_output=True, text=True)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("standard", ["c99", "c++11", *LATER_STANDARDS])
def test_it_is_clean(cflags, compiler, standard):
    need(compiler)
    language = ["-xc++", "-Wold-style-cast"] if "+" in standard else ["-xc"]
    for variant in ("-O0", "-O2", "-DFORKTAIL_DISABLE"):
        command = [compiler, cflags, *language, f"-std={standard}", *STRICT, variant]
        done = subprocess.run([*command, "-S", "-o-", SOURCES / "fields.c"], capture_output=True)
        assert (done.returncode, done.stderr.decode()) == (0, "")
        assert (b"confstr" in done.stdout) == (variant != "-DFORKTAIL_DISABLE")


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [("gcc", ["-std=c99", "-no-pie", "-fno-pie"]), ("clang", ["-O2"]), ("g++", ["-O2", "-flto"])],
    ids=["gcc-O0-no-pie", "clang-O2", "c++-lto"],
)
def test_every_sort_of_field(lab, traced, compiler, flags):
    run = trace(lab, traced("fields.c", *flags, compiler=compiler))
    assert recorded(lab, run) == FIELDS
    assert (run.stdout, run.gap_codes()) == ("4\n", [])


def test_without_a_recorder_nothing_is_evaluated(any_lab, traced):
    done = any_lab.run(traced("fields.c"))
    assert (done.returncode, done.stdout, done.stderr) == (0, "0\n", "")


def test_without_a_recorder_it_makes_no_system_call(lab, traced):
    need("strace")

    def calls(*flags):
        lines = lab.run("strace", traced("fields.c", *flags)).stderr.splitlines()
        return [line.partition("(")[0] for line in lines]

    assert "write" in calls() and calls() == calls("-DFORKTAIL_DISABLE")


def test_disabled_it_leaves_nothing(lab, traced):
    program = traced("fields.c", "-DFORKTAIL_DISABLE")
    run = trace(lab, program, flags=())
    assert (run.stdout, events(run)) == ("0\n", [])
    assert b"FORKTAIL1" not in program.read_bytes()


def test_with_only_the_heap_recorded_nothing_is_evaluated(lab, traced):
    assert lab.record(traced("fields.c")).stdout == "0\n"


@pytest.mark.parametrize(("compiler", "flags"), [("cc", ["-static"]), ("musl-gcc", [])])
def test_where_no_agent_can_enter_it_runs_and_is_a_gap(lab, traced, compiler, flags):
    run = trace(lab, traced("fields.c", *flags, compiler=compiler))
    assert (run.stdout, run.stderr, events(run)) == ("0\n", "", [])
    (gap,) = (gap for gap in run.recording.gaps() if gap.what == "events" and gap.process)
    assert gap.remedy and "--skip" not in gap.remedy


@pytest.mark.parametrize(
    ("compiler", "standard"),
    [("g++", "c++11"), pytest.param("clang++", "c++20", marks=pytest.mark.slow)],
)
def test_the_places_that_cxx_adds(lab, traced, compiler, standard):
    run = trace(lab, traced("shapes.cpp", f"-std={standard}", *STRICT, compiler=compiler))
    assert recorded(lab, run) == [
        ("app:constructed", {}),
        (
            "app:temporary",
            {"own": "alive", "joined": "x" * 20 + "y", "_numbers_length": 2, "numbers": [1, 2]},
        ),
        ("app:sized", {"bytes": 2}),
        ("app:sized", {"bytes": 9}),
        ("app:inlined", {"n": 1}),
        ("app:inlined", {"n": 2}),
        ("app:lambda", {"n": 7}),
        ("app:colour", {"colour": enum(200, "green"), "number": 200, "null": 0}),
        ("app:thrown_begin", {}),
        ("app:thrown_end", {}),
        ("app:caught", {}),
        ("app:destroyed", {}),
    ]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("goto out; FORKTAIL_SPAN(a, b); out:;", "FORKTAIL_SPAN(a, b); goto out; out:;"),
        (
            "FORKTAIL_EVENT(a, b, FT_ARRAY(c, I64, items, 1));",
            "FORKTAIL_EVENT(a, b, FT_ARRAY(c, I32, items, 1));",
        ),
        ("FORKTAIL_LOG(loud, a, b);", "FORKTAIL_LOG(error, a, b);"),
    ],
    ids=["jump-over-a-span", "size-of-items", "level"],
)
def test_mistakes_do_not_compile(cflags, compiler, wrong, right):
    text = "#include <forktail.h>\nvoid f(int *items) { %s }"
    assert compile_text(compiler, cflags, text % right).returncode == 0
    assert compile_text(compiler, cflags, text % wrong).returncode != 0


def test_it_leaves_freetypes_macro_alone(cflags):
    text = "#define FT_BOOL(x) ((x) != 0)\n#include <forktail.h>\n"
    text += "void f(void) { FORKTAIL_EVENT(a, b, FT_BOOLEAN(c, FT_BOOL(2))); }"
    assert compile_text("cc", cflags, text, *STRICT).stderr == ""


def test_a_program_built_with_layout_1(lab, build):
    run = trace(lab, build("tracing/layout1.c"), flags=("--trace", "old:*", "--trace-level=info"))
    numbers = [-1, -2, -3, -4, 5, 6, 7, 8, 9, 10, 1.5, 2.5, enum(5, "BUSY")]
    runs = {"a": "whole", "b": "pa", "_c_length": 2, "c": [65, 66], "_d_length": 1, "d": [-7]}
    assert recorded(lab, run) == [
        ("old:numbers", dict(zip("abcdefghijklm", numbers, strict=True))),
        ("old:runs", runs),
        ("old:span_begin", {}),
        ("old:span_end", {}),
        ("old:counter", {"value": 42}),
    ]


@pytest.mark.parametrize(
    ("binding", "heap"), [("plain", []), ("plain", ["--heap"]), ("deep", []), ("deep", ["--heap"])]
)
def test_plugins_that_come_and_go(lab, traced, binding, heap):
    order = ["alpha", "omega", "alpha"]
    plugins = [traced("plugin.c", "-shared", "-fPIC", f"-DWHO={who}") for who in order]
    flags = ("--trace", "*", "--trace-stacks", "plugin:work", *heap)
    run = trace(lab, traced("host.c", "-ldl"), binding, *plugins, flags=flags)
    assert names(run) == ["plugin:load", "plugin:work", "plugin:unload"] * 3
    assert [fields["who"] for _, fields in pairs(run)] == [who for who in order for _ in range(3)]
    stacks = [functions(run, event)[:3] for event in events(run, "plugin:work")]
    assert stacks == [[who, "work", "main"] for who in order]
    assert totals(run)["plugin:work"] == (3, 0)


def test_pkg_config(lab, cflags):
    need("pkg-config")
    folder = lab.forktail("cflags", "--dir").stdout.strip()
    done = lab.run("pkg-config", "--cflags", "--libs", "forktail", env={"PKG_CONFIG_PATH": folder})
    assert done.stdout.strip() == cflags


@pytest.mark.slow
def test_cmake(lab):
    need("cmake", "make")
    (lab.folder / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.13)
        project(app C)
        find_package(forktail REQUIRED)
        add_executable(app "{SOURCES / "fields.c"}")
        target_link_libraries(app PRIVATE forktail::forktail)
    """)
    folder = lab.forktail("cflags", "--dir").stdout.strip()
    for step in (["-Bbuild", f"-Dforktail_DIR={folder}"], ["--build", "build"]):
        done = lab.run("cmake", *step)
        assert done.returncode == 0, done.stdout + done.stderr
    assert lab.run("build/app").stdout == "0\n"
