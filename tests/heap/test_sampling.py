import sys

import pytest
from heap.tallies import SHARED, clean

# Allocations, bytes and live bytes.
TRUTH = {
    "tiny": (1_000_000, 16_000_000, 0),
    "near_the_mean": (6000, 16_200_000, 16_200_000),
    "growing": (80_000, 16_000_000, 0),
    "brief": (16_000, 16_000_000, 16_000_000),
}


def totals(run, function):
    sites = [s for s in run.recording.heap() if function in [f.function for f in s.stack[:2]]]
    columns = ("allocations", "allocated_bytes", "live_bytes")
    return tuple(sum(getattr(site, column) for site in sites) for column in columns)


@pytest.mark.parametrize("flags", [(), ("-l:libjemalloc.a", "-lm")], ids=["libc", "built-in"])
def test_estimates_are_unbiased_and_large_blocks_exact(lab, build, flags):
    build.need(*flags)
    run = lab.record(build("heap/sampled.c", *flags), flags=["--heap-sample", "4K"])

    assert (run.status, run.gap_codes(), run.recording.heap_sample_bytes) == (0, ["sampled"], 4096)
    for function, truth in TRUTH.items():  # 10% is over five standard deviations
        assert totals(run, function) == pytest.approx(truth, rel=0.1), function
    assert totals(run, "large") == (10, 1_000_010, 1_000_010)
    assert "~" in run.stderr and "estimate" in run.stderr
    [tiny] = [site for site in run.recording.heap() if site.stack[0].function == "tiny"]
    assert (tiny.temporary, tiny.live_blocks) == (tiny.allocations, 0)


def test_operators_are_estimated_too_and_still_throw(lab, build):
    run = lab.record(build("heap/sampled.cpp"), flags=["-q", "--heap-sample", "4K"])

    assert (run.status, run.stderr) == (0, "")
    for function, count in (("single()", 1_000_000), ("array()", 500_000)):
        assert totals(run, function) == pytest.approx((count, 16_000_000, 0), rel=0.1), function


def test_an_unloaded_library_is_not_blamed_for_the_next(lab, build):
    plugins = [
        build("heap/plugin.c", *SHARED, f"-DNAME={name}", f"-DSIZE={size}", f"-DFRAME={frame}")
        for name, size, frame in (("first", 100001, 8), ("second", 100002, 200))
    ]
    driver = lab.folder / "driver.py"
    driver.write_text(
        "import ctypes, _ctypes, sys\n"
        "for path in sys.argv[1:]:\n"
        "    plugin = ctypes.CDLL(path)\n"
        "    plugin.enter(None)\n"
        "    _ctypes.dlclose(plugin._handle)\n"
    )
    run = lab.record(sys.executable, "-IS", driver, *plugins, flags=["-q", "--heap-sample=64K"])

    found = {
        site.allocated_bytes: site.stack[0].function
        for site in clean(run, "sampled").recording.heap()
    }
    assert (found[100001], found[100002]) == ("first", "second")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--heap-sample=0"], "from 1 to 1G"),
        (["--heap-sample=2G"], "from 1 to 1G"),
        (["--heap-sample=lots"], "is not a size"),
        (["--heap-sample=1M", "--fail-on-leak"], "needs every block"),
    ],
)
def test_flags_that_make_no_sense(lab, flags, words):
    done = lab.forktail("record", *flags, "--", "true")

    assert done.returncode == 125 and words in done.stderr
