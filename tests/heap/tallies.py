"""Views of a recording by block size, which is how the test programs tell their sites apart."""

from collections import Counter

import pytest

from forktail.model.frames import down_to_entry

SHARED = ("-shared", "-fPIC")


def slowly(*values):
    return [pytest.param(value, marks=pytest.mark.slow) for value in values]


def clean(run, *gaps):
    assert (run.status, run.stderr, run.gap_codes()) == (0, "", list(gaps))
    return run


def verdicts(run, process=None):
    """Blocks by kind and size, less what libraries keep for themselves."""
    found = Counter()
    for leak in run.recording.leaks(process):
        if leak.kind in ("lost", "indirect") or is_ours(leak):
            found[leak.kind, leak.bytes // leak.blocks] += leak.blocks
    return found


def made(run, process=None):
    """Allocations by size, from the test programs' own code."""
    found = Counter()
    for site in filter(is_ours, run.recording.heap(process)):
        found[site.allocated_bytes // site.allocations] += site.allocations
    return found


def is_ours(row):
    return "programs/heap/" in (row.stack[0].file or "")


def each(kind, *sizes):
    return Counter((kind, size) for size in sizes)


def sites_of(run, size):
    return [s for s in run.recording.heap() if s.allocated_bytes == size * s.allocations]


def functions(row):
    return [frame.function for frame in down_to_entry(row.stack)]
