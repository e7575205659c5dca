"""Allocators that are defined in the executable."""

import subprocess
from collections import Counter

import pytest
from heap.allocators import private_ptmalloc
from heap.tallies import clean, each, made, verdicts
from heap.test_allocators import STANDARD, STANDARD_LOST
from support.lab import need

STATIC_JEMALLOC = ("-l:libjemalloc.a", "-lm")
STATIC_TCMALLOC = ("-l:libtcmalloc_minimal.a", "-lstdc++", "-lm")
PUBLIC = [
    "malloc",
    "calloc",
    "realloc",
    "free",
    "memalign",
    "aligned_alloc",
    "posix_memalign",
    "valloc",
    "mallocx",
    "rallocx",
    "xallocx",
    "sallocx",
    "dallocx",
    "sdallocx",
    "nallocx",
    "malloc_usable_size",
]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("kind", ["STATIC_ARENA", "MAPPED_ARENA", "WRAPPER"])
def test_a_private_allocator(lab, build, kind, level):
    allocator = build("heap/own_malloc.c", "-c", f"-D{kind}", level, "-fno-builtin", name="own.o")
    run = clean(lab.record(build("heap/family.cpp", allocator), "everything"))

    assert made(run) == Counter(STANDARD)
    assert verdicts(run) == STANDARD_LOST
    assert run.recording.mappings() == []


def test_a_private_ptmalloc(lab, build):
    run = clean(lab.record(build("heap/family.cpp", *private_ptmalloc(lab, build)), "everything"))

    assert made(run) == Counter(STANDARD)
    assert verdicts(run) == STANDARD_LOST


def test_fork_children_and_a_fixed_address(any_lab, build):
    allocator = build("heap/own_malloc.c", "-c", "-DMAPPED_ARENA", name="own.o")
    run = clean(any_lab.record(build("heap/forks.c", allocator, "-no-pie"), "generations"))

    assert verdicts(run, "p2") == each("lost", 2003, 2005) + each("reachable", 2001, 2002, 2004)


@pytest.mark.parametrize("flags", [STATIC_JEMALLOC, STATIC_TCMALLOC], ids=["jemalloc", "tcmalloc"])
def test_a_well_known_allocator(lab, build, flags):
    build.need(*flags)
    run = clean(lab.record(build("heap/family.cpp", *flags), "everything"))

    assert made(run) == Counter(STANDARD)
    assert verdicts(run) == STANDARD_LOST
    assert run.recording.mappings() == []


def test_a_stripped_program_has_no_false_leak(lab, build):
    build.need(*STATIC_JEMALLOC)
    run = lab.record(build("heap/family.cpp", *STATIC_JEMALLOC, "-s"), "everything")
    assert (run.status, run.gap_codes()) == (0, ["stripped-malloc"])

    sizes = Counter(site.allocated_bytes for site in run.recording.heap())
    lost = Counter((leak.kind, leak.bytes) for leak in run.leaks())
    assert sizes >= Counter(STANDARD) and lost and lost <= STANDARD_LOST


def with_prefixed_jemalloc(lab, build, prefix, *flags):
    need("objcopy")
    build.need(*STATIC_JEMALLOC)
    original = subprocess.check_output(["cc", "-print-file-name=libjemalloc.a"], text=True).strip()
    library = lab.folder / "prefixed.a"
    renames = [f"--redefine-sym={name}={prefix}{name}" for name in PUBLIC]
    subprocess.run(["objcopy", *renames, original, library], check=True)
    return build("heap/prefixed.c", f"-DPREFIX={prefix}", library, "-lm", *flags)


def test_an_allocator_that_cannot_be_found_is_a_gap(lab, build):
    program = with_prefixed_jemalloc(lab, build, "je_", "-s")
    run = lab.record(program, flags=["--fail-on-leak", "--leak-kinds=indirect"])
    program.unlink()

    assert (run.status, run.gap_codes()) == (24, ["stripped-allocator"])
    assert "jemalloc built in" in run.stderr


@pytest.mark.parametrize("prefix", ["je_", "_rjem_"])
def test_jemalloc_under_a_prefix(lab, build, prefix):
    run = clean(lab.record(with_prefixed_jemalloc(lab, build, prefix)))

    assert made(run) == Counter([1001, 100002, 1003, 2001, 2002, 3001, 3002])
    assert verdicts(run) == each("lost", 1001, 100002, 1003) + each("reachable", 2001, 2002)


def test_registers_that_the_compiler_counts_on_are_kept(lab, build):
    program = build("heap/leaf_malloc.c", "-O2", "-fno-builtin")
    run = clean(lab.record(program))

    assert (run.stdout, made(run)[100]) == (lab.run(program).stdout, 1000)
