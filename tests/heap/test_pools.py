import pytest
from attach.tools import INCLUDE
from heap.tallies import clean, each, made, verdicts


@pytest.fixture
def pools(build):
    return build("heap/pools.c", INCLUDE)


@pytest.mark.parametrize("mode", ["from_malloc", "from_large_block", "from_mapping", "from_array"])
def test_a_pools_blocks_are_judged_like_any_others(lab, pools, mode):
    run = clean(lab.record(pools, mode))

    expected = each("lost", 1001, 1002) + each("indirect", 1003)
    assert verdicts(run) == expected + each("reachable", 2001, 2002, 2003)
    assert made(run)[3001] == 1
    leak = run.leaks("lost")[0]
    assert leak.allocator == "FORKTAIL_ALLOC"
    assert [frame.function for frame in leak.stack[:2]] == ["take", "use_pool"]


def test_a_chunk_counts_as_a_mapping_and_not_twice(lab, pools):
    recording = clean(lab.record(pools, "from_malloc")).recording

    assert [(site.allocator, site.live_bytes) for site in recording.mappings()] == [("pool", 50000)]
    assert recording.usage()[0].live_bytes == 1001 + 1002 + 1003 + 2001 + 2002 + 2003


def test_blocks_go_with_their_chunk(lab, pools):
    run = clean(lab.record(pools, "released_whole"))

    assert [made(run)[size] for size in (3001, 3002, 3003)] == [1, 1, 1]
    [usage] = run.recording.usage()
    assert (verdicts(run), usage.live_bytes, usage.mapped_bytes) == ({}, 0, 0)


def test_blocks_go_when_their_place_is_used_again(lab, pools):
    assert verdicts(clean(lab.record(pools, "reset"))) == each("lost", 9001)


def test_threads_that_share_a_chunk(lab, pools):
    run = clean(lab.record(pools, "threads"))

    assert verdicts(run) == {("lost", 24): 4000}
    assert [site.live_bytes for site in run.recording.mappings()] == [200000]


@pytest.mark.parametrize("flags", [(), ("-DFORKTAIL_DISABLE",), ("-xc++", "-fsyntax-only")])
def test_the_macros_do_nothing_without_forktail(lab, build, flags):
    source = lab.folder / "plain.c"
    source.write_text(
        "#include <forktail.h>\n"
        "int main(void) { int n = 0; FORKTAIL_ALLOC(&n, n++); FORKTAIL_FREE(&n); return n; }\n"
    )
    done = lab.run("cc", "-Wall", "-Wextra", "-Werror", INCLUDE, *flags, source, "-o", "plain")

    assert (done.returncode, done.stderr) == (0, "")
    assert "-fsyntax-only" in flags or lab.run("./plain").returncode == 0
