import os

import pytest
from heap.tallies import clean, verdicts


def test_the_verdicts_on_a_large_random_graph_are_exact(lab, build):
    run = clean(lab.record(build("heap/graph.c")))

    found = [run.recording.held(kind)[1] for kind in ("reachable", "lost", "indirect")]
    assert found == [int(count) for count in run.stdout.split()] and min(found) > 50000


def test_so_are_those_on_long_shuffled_lists(lab, build):
    recording = clean(lab.record(build("heap/lists.c"))).recording

    assert {
        kind: recording.held(kind) for kind in ("reachable", "possible", "lost", "indirect")
    } == {
        "reachable": (150_000 * 40, 150_000),
        "possible": (150_000 * 64, 150_000),
        "lost": (200, 1),
        "indirect": (149_999 * 200, 149_999),
    }


@pytest.mark.slow
def test_only_a_dense_heaps_table_has_huge_pages_and_it_passes_to_a_child(lab, build):
    program = build("heap/dense.c")
    dense, sparse = (clean(lab.record(program, mode)) for mode in ("dense", "sparse"))

    assert verdicts(dense) == {
        ("reachable", 24): 1_500_000,
        ("lost", 17): 1500,
        ("reachable", 201): 1,
        ("lost", 202): 1,
    }
    has_huge_pages = os.path.exists("/sys/kernel/mm/transparent_hugepage")
    assert (int(dense.stdout) > 0, int(sparse.stdout)) == (has_huge_pages, 0)
