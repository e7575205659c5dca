from collections import Counter

import pytest
from heap.tallies import clean, each, is_ours, made, sites_of, verdicts


@pytest.fixture
def family(build):
    return build("heap/family.cpp")


def test_every_function_and_operator_is_counted_once(lab, family):
    run = clean(lab.record(family, "everything"))

    lost = [*range(1001, 1011), *range(1021, 1029)]
    assert made(run) == Counter([*lost, *range(2001, 2011), *range(2021, 2033)])
    assert verdicts(run) == each("lost", *set(lost) - {1004})
    names = [sites_of(run, size)[0].allocator for size in (1002, 1009, 1021, 1026)]
    assert names == ["calloc", "posix_memalign", "_Znwm", "_ZnamSt11align_val_t"]


def test_failures_pass_through_and_change_nothing(lab, family):
    run = clean(lab.record(family, "failures"))

    assert made(run) == {1101: 1, 1102: 2, 1103: 1}
    assert verdicts(run) == each("reachable", 1101, 1102, 1102) + each("lost", 1103)


def test_empty_blocks_errno_and_weak_symbols(lab, family):
    run = clean(lab.record(family, "oddities"))

    assert made(run) == {2101: 1, 0: 2, 8192: 1}
    assert verdicts(run) == each("lost", 0, 8192) + each("reachable", 0)


def test_sizes_at_every_boundary_of_the_table(lab, family):
    run = clean(lab.record(family, "boundaries"))

    sizes = [2**bits + step for bits in range(5, 23) for step in (-1, 0, 1)]
    found = {
        leak.kind: (leak.bytes, leak.blocks) for leak in run.recording.leaks() if is_ours(leak)
    }
    assert found == dict.fromkeys(["lost", "possible", "reachable"], (sum(sizes), len(sizes)))
    assert sum(s.live_bytes for s in run.recording.heap() if is_ours(s)) == 3 * sum(sizes)


def test_blocks_of_gigabytes_are_scanned_without_being_paged_in(lab, family):
    if lab.run(family, "huge").returncode:
        pytest.skip("this machine refuses a block of 4 GiB")
    run = clean(lab.record(family, "huge"))

    assert verdicts(run) == each("reachable", 2**32 + 1, 1201) + each("lost", 2**31 + 3)
    assert run.recording.usage()[0].peak_rss_bytes < 2**26
