"""A recursion costs in proportion to its depth, and its stacks are still the true ones."""

import pytest
from heap.tallies import clean, functions, sites_of
from support.lab import PROGRAMS

from forktail.recording.load.folder import open_recorded_trace

# A site's counters and totals take about half of this.
BYTES_PER_SITE = 200


@pytest.fixture
def program(build):
    return build("heap/recursion.c")


def paths_of(path, depth):
    """For each level of the program's `wind`, which of its two calls led there at each step."""
    turns = []
    for _ in range(depth):
        path = path * 1664525 % 2**32
        turns.append(path >= 2**31)
    return {tuple(turns[:level]) for level in range(depth)}


def paths_in(run, process=None):
    lines = (PROGRAMS / "heap/recursion.c").read_text().splitlines()
    return {
        tuple("&step" in lines[f.line - 1] for f in site.stack[:0:-1] if f.function == "wind")
        for site in run.recording.heap(process)
        if site.stack[0].function == "wind" and site.complete
    }


@pytest.mark.parametrize(
    ("mode", "depth", "sites"),
    [
        ("straight", 20_000, 20_000),
        ("winding", 20_000, 20_000),
        ("threads", 4_000, 16_000),
        ("turns", 4_000, 8_000),
        ("forked", 4_000, 8_000),
    ],
)
def test_the_recording_grows_with_the_depth_and_not_its_square(lab, program, mode, depth, sites):
    run = lab.record(program, mode, depth)

    assert (run.status, run.stderr) == (0, "")
    assert 10 * sites < run.disk_bytes() < BYTES_PER_SITE * sites


def test_the_agents_log_grows_with_the_depth_too(lab, program):
    """Whole stacks would take 72 MB of it. Shared memory counts once it is touched."""
    [usage] = clean(lab.record(program, "turns", 3_000)).recording.usage()

    assert usage.peak_rss_bytes < 16 << 20


def test_threads_that_recurse_at_once_each_keep_their_own_stacks(lab, program):
    run = clean(lab.record(program, "threads", 400))

    assert paths_in(run) == set().union(*(paths_of(path, 400) for path in (1, 3, 5, 7)))


def test_two_recursions_by_turns_keep_their_own_stacks(lab, program):
    run = clean(lab.record(program, "turns", 400))

    for size in (1001, 1002):
        found = sorted(map(functions, sites_of(run, size)), key=len)
        assert found == [[*["dive"] * level, "turns", "main"] for level in range(1, 401)]


def test_a_stack_so_deep_that_it_outgrows_the_table_of_sites_has_one_site(lab, program):
    def count_sites(depth):
        events = open_recorded_trace(str(lab.record(program, "again", depth).path)).events()
        return sum(len(it.fields["site"]) for it in events if it.name == "forktail:stacks")

    assert count_sites(2_000) == count_sites(2) > 0


def test_a_fork_child_that_repeats_its_parents_recursion_has_whole_stacks(lab, program):
    run = clean(lab.record(program, "forked", 400))

    assert [paths_in(run, each.pid) for each in run.recording.tree()] == [paths_of(1, 400)] * 2
