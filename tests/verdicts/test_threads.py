"""Roots are what the living threads can reach, however their stacks are mapped."""

import platform

import pytest
from heap.tallies import SHARED, clean, slowly
from support.kits import install_kit
from verdicts.lives import EXPECTED, check_loosely
from verdicts.sizes import verdicts


def record(lab, build, mode, *flags):
    library = build("verdicts/local.c", *SHARED, *flags, name="local.so")
    program = build("verdicts/lives.c", "-ldl", *flags)
    return clean(lab.record(program, mode, env={"LIBRARY": library})).recording


@pytest.mark.parametrize("mode", EXPECTED)
def test_what_threads_hold_and_leave(lab, build, mode):
    if mode == "waiting" and platform.machine() != "x86_64":
        pytest.skip("libc's frames are roots on this architecture")

    assert verdicts(record(lab, build, mode)) == EXPECTED[mode]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="elsewhere it is the default")
def test_what_main_leaves_in_a_library_with_tls_descriptors(lab, build):
    recording = record(lab, build, "main_ends", "-mtls-dialect=gnu2")

    assert verdicts(recording) == EXPECTED["main_ends"]


def test_a_library_that_is_half_unloaded_after_main_has_ended(lab, build):
    assert verdicts(record(lab, build, "half_unloaded")) == {("lost", 1001): 1}


@pytest.mark.timeout(600)  # for a kit that is not built yet
@pytest.mark.parametrize("flag", slowly("-O2", "-m32", "-ljemalloc", "-ltcmalloc", "-lmimalloc"))
def test_other_builds(lab, build, flag):
    build.need(flag)
    if flag == "-m32":
        install_kit("i386-gnu", lab.env["XDG_CACHE_HOME"], agent_only=True)

    for mode, expected in EXPECTED.items():
        recording = record(lab, build, mode, flag)
        if flag == "-m32":
            check_loosely(recording, mode)
        else:
            assert verdicts(recording) == expected, mode
