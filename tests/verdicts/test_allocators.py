"""Current allocators are exact, and what forktail does not know never passes the gate."""

from collections import Counter

import pytest
from heap.tallies import SHARED, clean, slowly, verdicts
from heap.test_built_in import with_prefixed_jemalloc
from support import newest
from support.lab import PROGRAMS, need

GATE = ["--fail-on-leak"]
slow = pytest.mark.slow


def assert_exact(run):
    """The program prints the size of each block that it loses. Spare bytes may link them."""
    printed = Counter(map(int, clean(run).stdout.split()))
    assert printed and run.sizes("lost", "indirect") == printed
    assert not [kind for kind, _ in verdicts(run) if kind == "possible"]


def gap(run, code):
    assert (run.status, run.gap_codes()) == (24, [code]), run.stderr
    return next(each.reason for each in run.recording.gaps() if each.code == code)


def newest_flags(*libraries):
    """The libraries need a newer libc than the linker has."""
    (folder,) = newest.root().glob("usr/lib/*-linux-gnu")
    include = f"-isystem{newest.root()}/usr/include"
    return include, *(str(folder / name) for name in libraries), "-Wl,--allow-shlib-undefined"


def static_mimalloc():
    folder = newest.root() / "mimalloc"
    if not (folder / "static.o").exists():
        pytest.skip("missing tool: a static mimalloc in DEBIAN_TESTING (.ci/fetch-testing)")
    return f"-isystem{folder}/include", str(folder / "static.o")


@pytest.fixture(params=["newest", *slowly("installed"), "static"])
def mimalloc_program(request, build):
    if request.param == "newest":
        build_newest = request.getfixturevalue("build_newest")
        return build_newest("heap/mimalloc.c", *newest_flags("libmimalloc.so"))
    if request.param == "static":
        return build("heap/mimalloc.c", *static_mimalloc())
    if request.config.getoption("newest_libc"):
        pytest.skip("the installed header is not the newest library's")
    build.need("-lmimalloc")
    return build("heap/mimalloc.c", "-lmimalloc")


@pytest.mark.parametrize("mode", ["interface", "destroy"])
def test_mimalloc(lab, mimalloc_program, mode):
    assert_exact(lab.record(mimalloc_program, mode))


@slow
def test_a_mimalloc_subprocess_takes_its_blocks_with_it(lab, build_newest):
    program = build_newest("heap/mimalloc.c", *newest_flags("libmimalloc.so"))
    assert_exact(lab.record(program, "subprocess"))


@slow
def test_a_mimalloc_that_destroys_everything_at_exit_is_a_gap(lab, build_newest):
    program = build_newest("heap/mimalloc.c", *newest_flags("libmimalloc.so"))
    run = lab.record(program, "interface", flags=GATE, env={"MIMALLOC_DESTROY_ON_EXIT": 1})

    assert "destroy_on_exit" in gap(run, "unknown-function")


@slow
def test_a_mimalloc_whose_unused_functions_were_dropped(lab, build):
    need("objcopy")
    header, whole = static_mimalloc()
    beside_libc = lab.folder / "beside.o"
    keep = ["objcopy", "--wildcard", "--keep-global-symbol=mi_*", whole, beside_libc]
    assert lab.run(*keep).returncode == 0
    own_names = [f"--strip-symbol={name}" for name in ("mi_malloc", "malloc", "free")]
    program = build("heap/trimmed.c", header, beside_libc, "-Wl,--gc-sections")
    assert lab.run("objcopy", *own_names, program).returncode == 0

    assert_exact(lab.record(program, "aligned"))
    run = lab.record(program, "destroy", flags=GATE)
    assert "mi_heap_destroy" in gap(run, "unknown-function")
    text = " ".join(lab.forktail("leaks", run.path).stdout.split())
    assert "Heap partly recorded" in text and "upgrade" not in text
    remedy = "-Wl,-u,mi_heap_visit_blocks"
    assert remedy in text
    kept = build("heap/trimmed.c", header, beside_libc, "-Wl,--gc-sections", remedy)
    assert lab.record(kept, "destroy").gap_codes() == []


@pytest.mark.parametrize("how", ["shared", *slowly("static", "newest")])
def test_jemalloc_frees_whole_arenas(request, lab, build, how):
    if how == "newest":
        build, flags = request.getfixturevalue("build_newest"), newest_flags("libjemalloc.so")
    else:
        flags = ("-ljemalloc",) if how == "shared" else ("-l:libjemalloc.a", "-lm")
        build.need(*flags)
    program = build("heap/jemalloc.c", *flags)

    assert_exact(lab.record(program, "arenas"))
    assert "mallctl" in gap(lab.record(program, "refused", flags=GATE), "unknown-function")


@pytest.mark.parametrize(
    "libraries",
    [
        *slowly("libc.so.6"),
        "libtcmalloc_minimal.so",
        pytest.param("libtcmalloc_minimal.a libstdc++.so.6 libm.so.6 libc.so.6", marks=slow),
        pytest.param("libjemalloc.so", marks=slow),
        pytest.param("libjemalloc.a libm.so.6 libc.so.6", marks=slow),
        pytest.param("libmimalloc.so libc.so.6", marks=slow),
    ],
    ids=lambda libraries: libraries.split()[0],
)
def test_sized_frees(lab, build_newest, libraries):
    flags = ["-DTCMALLOC"] * ("tcmalloc" in libraries)
    program = build_newest("heap/sized.c", *flags, *newest_flags(*libraries.split()))
    assert_exact(lab.record(program, "sized"))


@slow
@pytest.mark.parametrize("name", ["libjemalloc.so", "libtcmalloc_minimal.so", "libmimalloc.so"])
def test_every_function_of_the_newest_release_is_known(lab, build_newest, newest_libraries, name):
    """Except mimalloc's `_aligned_malloc`, which has swapped its arguments between releases."""
    need("nm")
    table = lab.run("nm", "-D", "--defined-only", newest_libraries / name).stdout.splitlines()
    functions = {row[2] for row in map(str.split, table) if row[1] in "TW"} - {"_aligned_malloc"}
    program = build_newest("heap/look_up.c", "-Wl,--no-as-needed", *newest_flags(name))

    assert len(functions) > 30
    clean(lab.record(program, *functions))


def later_release(build, prefix, how):
    flags, name = (SHARED, "liblatermalloc.so") if how == "shared" else (("-c",), "later.o")
    return build("heap/later.c", f"-DPREFIX={prefix}", *flags, name=name)


@pytest.mark.parametrize("how", ["shared", *slowly("static")])
@pytest.mark.parametrize("prefix", ["mi_", *slowly("tc_")])
def test_an_unknown_function_is_a_gap_and_makes_no_false_leak(lab, build, prefix, how):
    allocator = later_release(build, prefix, how)
    run = lab.record(build("heap/later.c", f"-DPREFIX={prefix}", "-DUSER", allocator), flags=GATE)

    assert f"{prefix}freething, {prefix}newthing" in gap(run, "unknown-function")
    assert run.leaks("lost", "indirect") == [] and run.sizes("possible")[1002] == 1

    host = build("heap/later.c", f"-DPREFIX={prefix}", "-DHOST", allocator)
    clean(lab.record(host, "known_only", flags=["-q", *GATE]))


@pytest.mark.parametrize("mode", ["look_up_and_fork", *slowly("load")])
def test_an_unknown_function_that_is_bound_later(lab, build, mode):
    host = build("heap/later.c", "-DPREFIX=mi_", "-DHOST", later_release(build, "mi_", "shared"))
    plugin = build("heap/later.c", "-DPREFIX=mi_", "-DUSER", *SHARED, name="plugin.so")
    run = lab.record(host, mode, flags=GATE, env={"PLUGIN": plugin})

    assert "mi_newthing" in gap(run, "unknown-function")
    assert all(run.gap_codes(each.id) == ["unknown-function"] for each in run.recording.tree())


@pytest.fixture
def stranger(build):
    return build("heap/stranger.c", f"-I{PROGRAMS.parents[1]}/native/include")


def test_an_unknown_allocator_is_a_gap_beside_which_leaks_are_still_found(lab, stranger):
    assert "bump_malloc" in gap(lab.record(stranger, "allocator", flags=GATE), "unknown-allocator")

    run = lab.record(stranger, "allocator_and_leak", flags=GATE)
    assert (run.status, run.sizes("lost")) == (23, {1002: 1})


@pytest.mark.parametrize("mode", ["buffer", "wrapper", *slowly("marked", "all_given_back")])
def test_what_only_looks_like_an_allocator_passes(lab, stranger, mode):
    clean(lab.record(stranger, mode, flags=["-q", *GATE]))


@slow
@pytest.mark.parametrize("flags", ["-g", "-O", "-g -O --cfg system"])
def test_a_global_allocator_in_rust(lab, flags):
    need("rustc")
    source = PROGRAMS / "heap/stranger.rs"
    assert lab.run("rustc", *flags.split(), source, "-o", "stranger").returncode == 0
    run = lab.record("./stranger", flags=GATE)

    if "system" in flags:
        assert (run.status, run.gap_codes()) == (23, [])
    else:
        gap(run, "unknown-allocator")


@slow
def test_a_jemalloc_with_a_prefix_of_its_own_is_a_gap(lab, build):
    program = with_prefixed_jemalloc(lab, build, "engine_")

    assert lab.record(program).gap_codes() == ["unknown-allocator"]


@slow
def test_tbbs_allocator_is_a_gap_unless_only_its_scheduler_uses_it(lab, build):
    build.need("-ltbb", "-ltbbmalloc")
    direct = build("heap/scalable.cpp", "-DDIRECT", "-ltbbmalloc", "-ltbb")

    assert "scalable_malloc" in gap(lab.record(direct, flags=GATE), "unknown-allocator")
    assert lab.record(build("heap/scalable.cpp", "-ltbb")).gap_codes() == []


@pytest.mark.parametrize(
    ("library", "function"),
    [("mimalloc", "mi_malloc"), pytest.param("tbbmalloc", "scalable_malloc", marks=slow)],
)
def test_an_allocator_that_is_loaded_late_is_a_gap(lab, build, library, function):
    build.need(f"-l{library}")
    run = lab.record(build("heap/late_allocator.c"), f"lib{library}.so", function, flags=GATE)

    assert f"lib{library}" in gap(run, "unknown-allocator")


@slow
@pytest.mark.parametrize(
    "command",
    [
        [
            "python3",
            "-c",
            "import ctypes, json; ctypes.CFUNCTYPE(None)(print); [*map(str, range(99999))]",
        ],
        ["perl", "-e", "my %h = map { $_ => 1 } 1..100000"],
        ["node", "-e", "Buffer.alloc(1e8); Array.from({length: 1e5}, String)"],
        ["java", "-version"],
        ["bash", "-c", "x=({1..10000})"],
        ["cc", "-O2", "-c", PROGRAMS / "heap/graph.c", "-D_GNU_SOURCE"],
    ],
    ids=lambda command: command[0],
)
def test_ordinary_programs_have_no_unknown_allocator(lab, command):
    need(command[0])
    run = lab.record(*command)

    assert run.status == 0 and not [code for code in run.gap_codes() if "unknown" in code]
