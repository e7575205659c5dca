"""The pools of GLib and libstdc++ hide no leak, and are left alone where nothing is checked."""

import subprocess

import pytest
from heap.tallies import SHARED, clean, slowly
from support.lab import need

GATE = ["--fail-on-leak"]


@pytest.fixture
def slices(build):
    need("pkg-config")
    query = ["pkg-config", "--cflags", "--libs", "gobject-2.0"]
    found = subprocess.run(query, capture_output=True, text=True)
    if found.returncode:
        pytest.skip("missing tool: GLib's headers")
    return build("heap/slices.c", *found.stdout.split())


@pytest.mark.parametrize("env", [{}, *slowly({"G_SLICE": "always-malloc"})], ids=["default", "set"])
def test_lost_objects_are_found(lab, slices, env):
    run = lab.record(slices, "objects", flags=GATE, env=env)

    assert (run.status, run.gap_codes()) == (23, [])
    assert [(leak.bytes, leak.blocks) for leak in run.leaks("lost")] == [(24000, 1000)]


def test_a_sound_program_with_threads_passes(lab, slices):
    run = lab.record(slices, "sound", flags=GATE)

    assert (run.status, run.gap_codes()) == (0, []), run.stderr


def test_a_pool_that_the_user_keeps_is_a_gap(lab, slices):
    if lab.run(slices, "has_pool").stdout != "1\n":
        pytest.skip("GLib has had no pool since 2.76")
    run = lab.record(slices, "objects", flags=GATE, env={"G_SLICE": ""})

    assert (run.status, run.gap_codes()) == (24, ["library-pool"])
    assert "G_SLICE" in run.stderr


def test_libstdcxx_pools(lab, build):
    run = clean(lab.record(build("heap/pooled.cpp")))

    assert (run.stdout, run.sizes("lost")) == ("malloc\n", {1010: 1, 1020: 1})


@pytest.mark.parametrize("flags", [["--skip", "pooled"], ["--heap-sample", "4096"]], ids=str)
def test_a_heap_that_is_not_checked_keeps_its_pools(lab, build, flags):
    run = lab.record("sh", "-c", build("heap/pooled.cpp"), flags=["-q", *flags])

    assert (run.status, run.stdout) == (0, "pool\n")


@pytest.mark.slow
def test_getenv_may_be_called_before_the_agent_is_relocated(lab, build):
    library = build("heap/early_getenv.c", *SHARED, "-Wl,-z,now", name="libearly.so")

    clean(lab.record(build("heap/pooled.cpp", "-Wl,--no-as-needed", library)))
