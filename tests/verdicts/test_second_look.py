"""A block is not lost while a pointer to it is disguised, or is with the kernel."""

import platform
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from attach.tools import INCLUDE
from heap.tallies import clean, each, slowly
from support.lab import FORKTAIL
from verdicts.sizes import verdicts

import forktail

LOST = each("lost", 1001)
IN_KERNEL = each("reachable", 2001, 2002, 2003) + each("lost", 1002)
EXPECTED = {
    "tagged": each("possible", 2001, 2002, 2003, 2004),
    "tagged_chain": Counter({("possible", 2001): 50000}) + each("reachable", 2002),
    "unaligned": each("possible", *[2016] * 14, 2002, 2003, 2048) + each("reachable", 2032, 3001),
    "six_bytes": each("possible", 2001),
    "straddling": each("lost", 1002) + each("reachable", 1 << 25),
    "empty_arrays": each("reachable", 8, 8, 8, 16) + each("lost", 8),
    "in_kernel": IN_KERNEL,
    "in_kernel_and_nearly_full": IN_KERNEL,
    "in_a_ring": each("possible", 2001),
    "protected_memory": each("possible", 2001, 2002),
    "ignored": each("reachable", 2001) + each("lost", 1002),
}


def program(build, *flags):
    return build("verdicts/holds.cpp", INCLUDE, *flags)


@pytest.mark.parametrize("mode", EXPECTED)
def test_at_exit(lab, build, mode):
    if mode.startswith("in_kernel") and not Path("/proc/self/timers").exists():
        pytest.skip("this kernel does not list timers")
    if mode == "tagged" and platform.machine() != "x86_64":
        pytest.skip("its tag of 17 bits needs addresses of 47")
    if mode == "in_a_ring" and lab.run(program(build), mode).returncode == 77:
        pytest.skip("io_uring is not allowed here")

    assert verdicts(clean(lab.record(program(build), mode)).recording) == EXPECTED[mode] + LOST


@pytest.mark.parametrize("library", slowly("-ljemalloc", "-ltcmalloc", "-lmimalloc"))
def test_an_empty_array_ends_where_its_neighbour_begins(lab, build, library):
    build.need(library)
    run = clean(lab.record(program(build, library), "empty_arrays"))

    assert verdicts(run.recording) == EXPECTED["empty_arrays"] + LOST


@pytest.mark.slow
def test_an_empty_array_from_a_new_that_passes_for_malloc(lab, build):
    found = verdicts(lab.record(program(build, "-static-libstdc++"), "empty_arrays").recording)

    assert (found["lost", 8], found["lost", 16], found["possible", 16]) == (1, 0, 1)


def test_a_constant_that_falls_within_a_block_is_no_pointer(lab, build):
    run = clean(lab.record(build("verdicts/constants.c", "-fPIC", "-no-pie", "-Wl,-z,relro")))

    assert verdicts(run.recording) == each("lost", *[100_000] * 8)


def scans_while_running(lab, build, mode, count):
    path = lab.new_path()
    command = [FORKTAIL, "record", "-q", "--heap", "-o", path, "--", program(build), mode, "wait"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    found = []
    with subprocess.Popen(lab.argv(*command), **lab.options(**pipes)) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        for _ in range(count):
            assert lab.forktail("control", path, "scan").returncode == 0
            found.append(verdicts(forktail.open(path)))
    assert recorder.returncode == 0
    assert [scan.cause for scan in forktail.open(path).scans()] == [None] * count
    return found


@pytest.mark.parametrize(
    "mode", ["in_kernel", *slowly("ignored", "tagged_chain", "protected_memory")]
)
def test_while_it_runs(lab, build, mode):
    assert scans_while_running(lab, build, mode, 2) == [EXPECTED[mode] + LOST] * 2


def test_shared_memory_that_goes_on_changing(lab, build):
    expected = each("reachable", *[2001] * 64) + LOST

    assert scans_while_running(lab, build, "in_shared_memory", 3) == [expected] * 3
