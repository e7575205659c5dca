from heap.tallies import clean, each, made, verdicts


def test_a_block_is_charged_only_to_the_process_that_made_it(any_lab, build):
    run = clean(any_lab.record(build("heap/forks.c"), "generations"))

    assert verdicts(run, "p1") == each("lost", 1001) + each("reachable", 1002, 1003, 1004, 3000000)
    assert verdicts(run, "p2") == each("lost", 2003, 2005) + each("reachable", 2001, 2002, 2004)
    assert verdicts(run, "p3") == each("lost", 3002) + each("reachable", 3001)
    usage = [(u.allocations, u.live_bytes, u.peak_bytes) for u in run.recording.usage(["p2", "p3"])]
    assert usage == [(5, 10015, 10015), (2, 6003, 6003)]


def test_children_of_a_large_parent_are_judged_through_its_heap(any_lab, build):
    run = clean(any_lab.record(build("heap/forks.c"), "large_parent"))

    parent, *children = run.recording.tree()
    assert verdicts(run, parent.id) == {("reachable", 32): 300000}
    expected = each("reachable", 2001) + each("lost", 2002)
    assert [verdicts(run, child.id) for child in children] == [expected] * 5


def test_fork_while_other_threads_allocate(any_lab, build):
    run = clean(any_lab.record(build("heap/forks.c"), "among_threads"))

    parent, *children = run.recording.tree()
    assert not verdicts(run, parent.id)
    assert [made(run, child.id) for child in children] == [{2001: 1}] * 40
    assert [verdicts(run, child.id) for child in children] == [each("lost", 2001)] * 40
