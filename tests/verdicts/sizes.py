"""Verdicts by block size, which is how these programs tell their sites apart."""

from collections import Counter


def verdicts(recording):
    """Every finding, and of the reachable blocks those that the program itself allocated."""
    found = Counter()
    for leak in recording.leaks():
        if leak.kind != "reachable" or "tests/programs/" in (leak.stack[0].file or ""):
            found[leak.kind, leak.bytes // leak.blocks] += leak.blocks
    return found
