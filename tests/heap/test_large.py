from heap.tallies import clean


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
