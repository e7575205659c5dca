from heap.tallies import clean, functions

MIB = 1 << 20


def test_rss_and_mappings_are_shown_beside_a_flat_heap(any_lab, build):
    run = clean(any_lab.record(build("heap/mappings.c")))

    found = [
        (functions(site)[-2], site.allocator, site.live_bytes / MIB, site.live_blocks)
        for site in run.recording.mappings()
        if site.live_bytes
    ]
    assert found == [
        ("touched", "mmap", 32, 4),
        ("holed", "mmap", 7, 2),
        ("moved", "mremap", 5, 1),
        ("by_break", "sbrk", 2, 1),
    ]
    [moved] = [site for site in run.recording.mappings() if site.allocator == "mremap"]
    assert (moved.allocations, moved.allocated_bytes) == (1, 5 * MIB)
    [usage] = run.recording.usage()
    assert (usage.peak_bytes, usage.mapped_bytes) == (1001, 46 * MIB)
    assert max(sample.heap_bytes for sample in usage.timeline) <= 1001
    assert usage.timeline[-1].rss_bytes >= 32 * MIB
