"""Keeps more small objects at each line of its input, and drops those that it had."""

import sys


def keep(size):
    return [bytes(size) for _ in range(1000)]  # keeps


kept = keep(100)
print("ready", flush=True)
for line in sys.stdin:
    kept = keep(int(line))
    print("done", flush=True)
