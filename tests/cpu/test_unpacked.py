"""A library keeps its names, whatever becomes of its file."""

from pathlib import Path

import pytest
from cpu.tools import FAST, PTRACE, interrupt, qualities, record, under
from heap.tallies import SHARED, functions, sites_of, slowly
from support.lab import wait_until

from forktail.capture.control import refresh

NO_BUILD_ID = ("-Wl,--build-id=none",)
UNWATCHED = {"UNWATCHED": 1}
BOTH = ("--heap", *FAST)


@pytest.fixture(scope="session")
def unpacker(build):
    return build("code/unpacker.c", "-ldl")


@pytest.fixture
def part(build):
    def part(function, size, *flags, **options):
        return build(
            "code/part.c", *SHARED, f"-DNAME={function}", f"-DSIZE={size}", *flags, **options
        )

    return part


def lost(run):
    return {
        leak.bytes: (*functions(leak), Path(leak.stack[0].file or "").name)
        for leak in run.leaks("lost")
    }


def leak_in(name):
    return name, "enter", "main", "part.c"


def runs_in_order(run):
    """The functions that `enter` was seen to call, by the time of their samples."""
    rows = run.recording.hotspot_rows()
    hotspots, times = rows.objects(), rows.times()
    order = []
    for _, row in sorted(zip(times.time_ns, times.row, strict=True)):
        names = [frame.function for frame in hotspots[row].stack]
        callee = names[names.index("enter") - 1] if "enter" in names[1:] else None
        if callee in ("one", "two") and [callee] != order[-1:]:
            order.append(callee)
    return order


@pytest.mark.parametrize("flags", [(), NO_BUILD_ID], ids=["build-id", "none"])
@pytest.mark.parametrize("how", ["file", "memfd-in-place", *slowly("memfd", "file-in-place")])
def test_one_place_holds_two_libraries_while_nobody_looks(lab, unpacker, part, how, flags):
    one, two = part("one", 1001, *flags), part("two", 1002, *flags)
    run = record(lab, unpacker, how, 10, one, two, flags=BOTH, env=UNWATCHED)

    assert (run.status, run.stderr, run.gap_codes()) == (0, "", [])
    assert lost(run) == {1001: leak_in("one"), 1002: leak_in("two")}
    assert runs_in_order(run) == ["one", "two"]
    assert qualities(under(run.recording.hotspots(), "two", "enter", "main")) == {"complete"}


@pytest.mark.slow
def test_the_ptrace_sampler_sees_one_library_take_the_place_of_another(any_lab, unpacker, part):
    libraries = part("one", 1001), part("two", 1002)
    run = record(any_lab, unpacker, "memfd", 200, *libraries, flags=["--heap"], env=PTRACE)

    assert lost(run) == {1001: leak_in("one"), 1002: leak_in("two")}
    assert runs_in_order(run) == ["one", "two"]


def test_a_library_that_it_needs_is_deleted_too(lab, unpacker, part):
    needed = part("inner", 1003, "-DENTRY=enter_needed", name="libneeded.so")
    flags = "-DNEEDS", f"-L{needed.parent}", "-lneeded", "-Wl,-rpath,$ORIGIN"
    outer = part("one", 1001, *flags)
    run = lab.record(unpacker, "file", 0, outer, env=UNWATCHED | {"NEEDED": needed})

    assert lost(run) == {
        1001: leak_in("one"),
        1003: ("inner", "enter_needed", "enter", "main", "part.c"),
    }


@pytest.mark.slow
def test_a_library_too_large_to_copy_that_is_written_over_is_a_gap(lab, unpacker, part):
    padded = lab.folder / "padded.so"
    padded.write_bytes(part("one", 1001, *NO_BUILD_ID).read_bytes() + bytes(5 << 20))
    two = part("two", 1002, *NO_BUILD_ID)
    run = lab.record(unpacker, "file-in-place", 30, padded, two, env=UNWATCHED)

    assert lost(run) == {1001: (None, None, "main", ""), 1002: leak_in("two")}
    assert run.gap_codes() == ["mismatch"]


@pytest.mark.slow
def test_a_limit_on_file_sizes_costs_only_the_copy(lab, unpacker, part):
    run = lab.record(unpacker, "memfd", 0, part("one", 1001), env=UNWATCHED | {"FILE_LIMIT": 1})

    assert (run.status, lost(run)) == (0, {1001: leak_in("one")})


@pytest.mark.slow
def test_a_library_that_was_deleted_before_an_attach(root_lab, stage, unpacker, part):
    target = stage.start(root_lab, unpacker, "file", 0, part("one", 1001), env={"WAITS": 1})
    live = stage.attach(root_lab, target.ready(), "--cpu", *BOTH)
    wait_until(lambda: refresh(live.path))
    target.go().ready()
    run = interrupt(live)

    (site,) = sites_of(run, 1001)
    assert functions(site) == ["one", "enter", "main"]


def test_a_lock_on_a_new_library_is_kept(lab, build, part):
    library = part("one", 1001)
    run = lab.record(build("code/locker.c", library), library)

    assert (run.status, run.stdout, lost(run)) == (0, "held\n", {1001: leak_in("one")})
