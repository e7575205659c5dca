"""Keeps more small objects at each line of its input, and drops those that it had."""

import sys

INDEXES = list(range(1000))


def keep(size):
    objects = [None] * 1000
    for index in INDEXES:
        objects[index] = bytes(size)  # keeps
    return objects


kept = keep(100)
print("ready", flush=True)
for line in sys.stdin:
    kept = keep(int(line))
    print("done", flush=True)
