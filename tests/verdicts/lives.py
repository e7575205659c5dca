"""The right verdicts for each mode of lives.c, which other targets' tests run too."""

from collections import Counter

from heap.tallies import each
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


def check_loosely(recording, mode, exact=ENDED):
    """Off x86-64, a waiting thread's frames in libc are roots, so a leak may hide in them."""
    found, expected = verdicts(recording), EXPECTED[mode]
    if mode not in exact:
        expected = Counter({key: n for key, n in expected.items() if key[0] == "reachable"})
        found = Counter({key: n for key, n in found.items() if key[1] > 2000})
    assert found == expected, mode
