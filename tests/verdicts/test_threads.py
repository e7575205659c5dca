"""Roots are what the living threads can reach, however their stacks are mapped."""

import platform
from collections import Counter

import pytest
from heap.tallies import SHARED, clean, each, slowly
from support.kits import install_kit
from verdicts.sizes import verdicts

LEFT = each("lost", 1001, 1002, 1003, 1004, 1005)
EXPECTED = {
    "joined": LEFT,
    "detached": LEFT,
    "not_joined": each("lost", 1001, 1002, 1003, 1004) + each("reachable", 1005),
    "stack_used_again": LEFT,
    "living": each("reachable", 2001, 2002, 2003, 2004, 65536),
    "unloaded": each("lost", 1001),
    "waiting": each("lost", 1001, 1001, 1001) + each("reachable", 2001),
    "merged": each("lost", *[1001] * 6) + each("reachable", *[2001, 2002] * 6),
    "given_stack": each("lost", 1001) + each("reachable", 2001, 2002),
    "many": Counter({("lost", 1001): 200, ("lost", 1002): 100, ("lost", 1005): 100})
    + each("reachable", *[2001] * 100),
    "main_ends": each("lost", 1001, 1002, 1003) + each("reachable", 2001),
    "parents_thread": each("reachable", 2001),
    "held_by_libc": each("reachable", 2001, 2002),
    "coroutine_in_a_frame": each("reachable", 2001),
}
ENDED = ("joined", "detached", "not_joined", "unloaded", "main_ends")


def record(lab, build, mode, *flags):
    library = build("verdicts/local.c", *SHARED, *flags, name="local.so")
    program = build("verdicts/lives.c", "-ldl", *flags)
    return verdicts(clean(lab.record(program, mode, env={"LIBRARY": library})).recording)


@pytest.mark.parametrize("mode", EXPECTED)
def test_what_threads_hold_and_leave(lab, build, mode):
    if mode == "waiting" and platform.machine() != "x86_64":
        pytest.skip("libc's frames are roots on this architecture")

    assert record(lab, build, mode) == EXPECTED[mode]


@pytest.mark.timeout(600)  # for a kit that is not built yet
@pytest.mark.parametrize("flag", slowly("-O2", "-m32", "-ljemalloc", "-ltcmalloc", "-lmimalloc"))
def test_other_builds(lab, build, flag):
    build.need(flag)
    if flag == "-m32":
        install_kit("i386-gnu", lab.env["XDG_CACHE_HOME"], agent_only=True)

    for mode, expected in EXPECTED.items():
        found = record(lab, build, mode, flag)
        if flag == "-m32" and mode not in ENDED:  # a waiting thread's frames in libc are roots
            expected = Counter({key: n for key, n in expected.items() if key[0] == "reachable"})
            found &= expected
        assert found == expected, mode
