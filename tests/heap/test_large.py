from heap.tallies import clean


def test_the_verdicts_on_a_large_random_graph_are_exact(lab, build):
    run = clean(lab.record(build("heap/graph.c")))

    found = [run.recording.held(kind)[1] for kind in ("reachable", "lost", "indirect")]
    assert found == [int(count) for count in run.stdout.split()] and min(found) > 50000
