"""A recording made by any release opens, whole, in this one.

Each sample is of `tests/programs/format/sample.c`, recorded with every part.
Beside it are an attach to `growth/service.c`, with a scan on the way, and a sampled heap.
Their binaries are long gone, so this also shows that a recording has its own names.
"""

import tarfile
from pathlib import Path

import pytest

import forktail
from forktail.recording.load.folder import FORMAT_VERSION

SAMPLES = Path(__file__).with_name("samples")


def unpack(name, folder):
    with tarfile.open(SAMPLES / f"{name}.tar.gz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    return folder


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def recording(request, tmp_path):
    return forktail.open(unpack(f"version-{request.param}", tmp_path) / "recording")


def test_it_is_whole(recording):
    assert recording.recorded == ("heap", "cpu", "off-cpu", "trace")
    assert (recording.status, recording.gaps()) == (3, [])
    assert forktail.open_trace(recording.path).check().damaged == 0


def test_the_tree_and_its_leaks(recording):
    assert [(p.parent, p.names, p.end.code) for p in recording.tree()] == [
        (None, ("sample",), 3),
        ("p1", ("sample", "child"), 0),
    ]
    leaks = [(x.process, x.kind, x.bytes, x.stack[0].function) for x in recording.leaks()]
    assert leaks == [("p2", "lost", 200, "lose"), ("p1", "reachable", 100, "main")]
    assert recording.leaks()[0].stack[0].line == 11


def test_its_samples_and_waits(recording):
    hottest = recording.hotspots()[0]
    assert hottest.quality == "complete"
    assert [frame.function for frame in hottest.stack[:2]] == ["spin", "main"]
    assert recording.hotspots(off_cpu=True)[0].stack[0].function == "wait4"


def test_its_tracepoints(recording):
    begin, said, end = recording.events()
    assert (begin.name, said.fields["text"], end.name) == ("app:all_begin", "hello", "app:all_end")
    assert recording.event_stack(said.fields["forktail_stack"])[0][0].function == "main"
    assert [row.max_ns for row in recording.tracepoints() if row.kind == "span"] == [
        end.fields["duration_ns"]
    ]


def test_an_attach_with_its_scans_and_growth(tmp_path):
    recording = forktail.open(unpack("version-1-running", tmp_path) / "attached")

    assert (recording.attach_pause_ns, recording.gaps()) == (17857476, [])
    assert [(scan.cause, scan.stands) for scan in recording.scans()] == [
        (None, False),
        (None, True),
    ]
    assert recording.held("lost") == (19200, 400)
    [leak] = [each for each in recording.growth() if each.stack[0].function == "remember_session"]
    assert leak.bytes_per_second == pytest.approx(4800, rel=0.05)


def test_a_sampled_heap(tmp_path):
    recording = forktail.open(unpack("version-1-running", tmp_path) / "sampled")

    assert (recording.heap_sample_bytes, recording.usage()[0].allocations) == (4096, 33245)
    assert [gap.code for gap in recording.gaps()] == ["sampled"]


def test_an_earlier_release_that_was_cut_short_holds_only_up_to_its_last_totals(tmp_path):
    path = unpack("version-1-running", tmp_path) / "attached"
    heap = (path / "trace/heap").read_bytes()
    (path / "trace/heap").write_bytes(heap[: len(heap) * 2 // 3])
    totals = [each.time_ns for each in forktail.open_trace(path).events("forktail:*totals")]

    recording = forktail.open(path)
    assert recording.usage()[0].as_of_ns == totals[-1] < recording.end_ns


def test_large_moves_and_the_kernels_peak(tmp_path):
    """Of `growth/mover.c`, which held 100 MiB for a second."""
    path = unpack("version-1-moves", tmp_path) / "moves"
    recording, trace = forktail.open(path), forktail.open_trace(path)

    (usage,), (site, *_) = recording.usage(), recording.heap()
    assert (recording.status, recording.gaps()) == (0, [])
    assert (site.stack[0].function, site.peak_bytes, site.live_bytes) == ("take", 100 << 20, 0)
    (fall,) = trace.events("forktail:moved_totals")  # the rise came with a scheduled reading
    assert fall.fields["live_bytes"] == [0]
    (end,) = trace.events("forktail:image_end")
    assert usage.peak_rss_bytes >= end.fields["peak_rss"] > 0


def test_a_programs_own_suppressions(tmp_path):
    """Of `lsan/leaks.cpp`, with two rules of its own, and LSAN_OPTIONS naming no file."""
    check = forktail.check_leaks(forktail.open(unpack("version-1-rules", tmp_path) / "rules"))

    uses = [(use.name, use.bytes) for use in check.used_rules]
    assert uses == [("leak:libfoo.so.1$", 300), ("leak:^known$", 150)]
    assert [problem.partition(":")[0] for problem in check.unread_rules] == ["absent"]


def test_crashes_and_heap_errors(tmp_path):
    """Of `errors/stories.c` under --memcheck: `crowd check twice after_free scribble:2 blocked`."""
    recording = forktail.open(unpack("version-1-errors", tmp_path) / "errors")

    crowd, check, twice, after_free, scribble, blocked = recording.errors()
    assert (crowd.place, crowd.stack[0].function, len(crowd.threads)) == ("null", "null", 4)
    assert "Assertion `number < 0" in check.message
    assert (twice.kind, twice.size, twice.freed_stack[0].line) == ("double-free", 40, 72)
    assert (after_free.kind, after_free.access, after_free.offset) == ("use-after-free", "read", 8)
    assert (scribble.noticed, scribble.count) == ("at-scan", 2)
    assert (blocked.signal, blocked.stack) == (11, ())
    assert "no-crash-stack" in [gap.code for gap in recording.gaps()]
    assert recording.guarding().guarded_sites == recording.guarding().sites > 0


def test_unknown_allocation_functions(tmp_path):
    """Of `heap/later.c`, whose block of 1,002 bytes one of them freed."""
    recording = forktail.open(unpack("version-1-unknown", tmp_path) / "unknown")

    (gap,) = recording.gaps()
    assert gap.code == "unknown-function" and "mi_freething, mi_newthing" in gap.reason
    assert recording.held("lost") == (0, 0)
    assert 1002 in [leak.bytes for leak in recording.leaks(kinds=["possible"])]


def test_children_that_nobody_recorded(tmp_path):
    """Of `verdicts/starts.c` without perf events: one was reaped unseen, and one was left."""
    recording = forktail.open(unpack("version-1-children", tmp_path) / "children")

    assert sorted(gap.code for gap in recording.gaps()) == [
        "no-agent",
        "no-perf",
        "unseen-children",
    ]


def test_counts_over_time_and_shared_memory(tmp_path):
    """Of `growth/workers.c`, a step every 0.1 s: once as it leaks, and once in shared memory."""
    folder = unpack("version-1-periods", tmp_path)
    leak, shared = forktail.open(folder / "leak"), forktail.open(folder / "shared")

    (period,) = leak.periods("p2", begin_ns=leak.start_ns + 10**9, end_ns=leak.start_ns + 2 * 10**9)
    assert (period.allocations, period.allocations_bounds) == (18, (14, 20))
    (usage,) = shared.usage("p2")
    assert usage.shared_mappings == (forktail.SharedMapping("/dev/zero", 24 << 20),)
    assert max(each.shared_bytes or 0 for each in usage.timeline) >> 20 == 7


def test_an_earlier_release_has_periods_too_by_the_pace_of_each_process(tmp_path):
    recording = forktail.open(unpack("version-1-running", tmp_path) / "attached")
    middle = (recording.start_ns + recording.end_ns) // 2
    (early,), (late,) = recording.periods(end_ns=middle), recording.periods(begin_ns=middle)

    (usage,), (least, most) = recording.usage(), early.allocations_bounds
    assert early.allocations + late.allocations == usage.allocations
    assert 0.4 * usage.allocations < least < most < 0.6 * usage.allocations
    assert {each.private_bytes for each in usage.timeline} == {None}


def test_generated_code_whose_addresses_were_used_again(tmp_path):
    """Of `code/recycler.c`, with a jitdump."""
    recording = forktail.open(unpack("version-1-generated", tmp_path) / "generated")
    frames = (frame for each in recording.hotspots() for frame in each.stack)

    assert {it.function for it in frames if it.kind == "generated"} == {"first", "second", "third"}
    assert recording.gaps() == []


def test_python_frames(tmp_path):
    """Of a script of six lines under Debian's Python 3.11, with a sampled heap."""
    path = unpack("version-1-python", tmp_path) / "python"
    (folded,) = forktail.open(path).heap(top=1)
    (whole,) = forktail.open(path, interpreter_frames=True).heap(top=1)

    calls = [(frame.kind, frame.function, frame.line) for frame in folded.stack[:2]]
    assert calls == [("python", "Store.fill", 3), ("python", "<module>", 6)]
    assert "_PyEval_EvalFrameDefault" in [frame.function for frame in whole.stack]


def test_holders(tmp_path):
    """Of `holders/roots.c`."""
    recording = forktail.open(unpack("version-1-holders", tmp_path) / "holders")
    found = {(it.root.kind, it.root.name): it.bytes for it in recording.holders("p1")}

    assert found.items() > {("global", "ring"): 2400, ("tls", "scratch"): 8000}.items()
    assert found["stack", "work"] == 10000 and recording.holder_gaps() == []


def test_the_first_release_found_no_holders(tmp_path):
    recording = forktail.open(unpack("version-1", tmp_path) / "recording")
    with pytest.raises(forktail.InputError, match="record again"):
        recording.holders()
