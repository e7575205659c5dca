"""What only an old kernel, an old glibc or a 32-bit address space brings about."""

import platform
import subprocess

import pytest
from ports.checks import own_functions
from ports.tools import HEAP, record
from support.lab import need

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(600),
    pytest.mark.skipif(platform.machine() != "x86_64", reason="they are x86 programs"),
]


def test_a_vdso_that_is_linked_in_the_kernels_half(lab, build, build_for):
    command = build("ports/old_vdso.c"), build_for("glibc-2.17", "ports/relay.c"), 101
    if lab.run(*command).returncode == 77:
        pytest.skip("this kernel lets nobody write to a vDSO")
    run = record(lab, HEAP, *command)

    assert (run.status, run.stderr, run.sizes()) == (0, "", {101: 1})


@pytest.mark.parametrize(
    ("address", "arguments"),
    [("0", []), ("0x3000000000", []), ("0", ["gap"])],
    ids=["plain", "prelinked", "inside-the-loader"],
)
def test_libraries_that_come_after_the_start_on_glibc_2_17(lab, build_for, address, arguments):
    shared = "glibc-2.17", "ports/plugins.c", "-shared", "-fPIC"
    lab.env["LIBRARY"] = str(build_for(*shared, "-DLIBRARY", f"-Wl,-Ttext-segment={address}"))
    program = build_for("glibc-2.17", "ports/plugins.c", "-Wl,--as-needed")
    module = build_for(*shared, "-DMODULE", "-ldl")
    runs = (record(lab, HEAP, program, module, *arguments) for _ in range(30))
    run = next(run for run in runs if run.status != 77)  # the layout is random

    assert b"libdl" not in subprocess.check_output(["readelf", "-d", program])
    assert (run.status, run.stderr, run.gap_codes()) == (0, "", [])
    assert {leak.bytes: own_functions(leak.stack, "plugins") for leak in run.leaks()} == {
        101: ["in_module", "main"],
        102: ["lose", "in_library", "in_module", "main"],
    }


@pytest.fixture
def top(build_for):
    """Only without PIE is a call of free made as a jump."""
    return build_for("i386-gnu", "ports/top.c", "-fno-pie", "-no-pie")


def test_a_coroutine_that_ends_in_a_jump_to_free(kit_lab, top):
    run = record(kit_lab, HEAP, top, "coroutine")

    assert (run.status, run.stderr, run.sizes()) == (0, "", {102: 1})


def test_a_pool_at_the_end_of_the_address_space(kit_lab, top):
    need("setarch")
    if kit_lab.run("setarch", "-R", "true").returncode:
        pytest.skip("this machine refuses to turn off address randomisation")
    run = record(kit_lab, HEAP, "setarch", "-R", top, "pool")

    assert (run.status, run.stderr, run.sizes(process="top")) == (0, "", {102: 1})
    assert (1300, 100) in [(each.bytes, each.blocks) for each in run.leaks("reachable")]
