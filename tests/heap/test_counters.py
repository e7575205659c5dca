import pytest
from heap.tallies import clean, each, made, sites_of, verdicts


@pytest.fixture
def counters(build):
    return build("heap/counters.c")


def row(run, size):
    """Allocations, blocks at the peak, blocks at the end, temporaries."""
    [site] = sites_of(run, size)
    assert site.live_bytes == site.live_blocks * size
    return site.allocations, site.peak_bytes / size, site.live_blocks, site.temporary


def test_each_site_has_its_share_of_the_peak_and_its_temporaries(lab, counters):
    run = clean(lab.record(counters, "peak"))

    assert [row(run, size) for size in range(1001, 1005)] == [
        (100, 10, 10, 1),
        (200, 200, 50, 0),
        (7, 1, 0, 7),
        (20, 0, 20, 0),
    ]
    assert run.recording.usage()[0].peak_bytes == 10 * 1001 + 200 * 1002 + 1003


def test_blocks_freed_by_another_thread(lab, counters):
    assert row(clean(lab.record(counters, "handed_over")), 1001) == (1000, 1000, 10, 0)


def test_thousands_of_short_threads(lab, counters):
    run = clean(lab.record(counters, "short_threads"))

    assert made(run) == {1001: 3000, 1002: 3000}
    assert sum(site.temporary for site in sites_of(run, 1001)) == 3000
    assert verdicts(run) == each("lost", *[1002] * 3000)


@pytest.mark.parametrize("limit", ["-f 1024", "-v 40000"])
def test_what_a_full_table_drops_is_counted(any_lab, counters, limit):
    run = any_lab.record("sh", "-c", f"ulimit {limit}; exec {counters} many_sites")

    assert (run.status, run.stderr, run.gap_codes()) == (0, "", ["table-full"])
    [dropped] = [gap.count for gap in run.recording.gaps("p2") if gap.what == "heap"]
    [usage] = run.recording.usage("p2")
    assert usage.allocations > 0 and usage.allocations + dropped == 2**16
    assert run.recording.held("lost", "p2") == run.recording.held("indirect", "p2") == (0, 0)
