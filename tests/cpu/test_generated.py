"""Generated code is named from perf maps and jitdump, in samples and in the heap."""

import platform
import random
import struct
from pathlib import Path

import pytest
from cpu.tools import FAST, OPTIMISED, at, functions, record
from heap.tallies import sites_of
from support.lab import PROGRAMS, need, wait_until

import forktail
from forktail.capture.control import refresh
from forktail.symbols import Binary
from forktail.symbols.generated import resolve_generated

BOTH = ("--heap", *FAST)
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="generates x86-64 code")


@pytest.fixture(scope="session")
def recycler(build):
    return build("code/recycler.c", *OPTIMISED)


def remove_maps(run):
    for process in run.recording.tree():
        Path(f"/tmp/perf-{process.pid}.map").unlink(missing_ok=True)


def callers_in_samples(recording):
    hotspots = recording.hotspots()
    callees = "under_first", "under_second", "under_third"
    return [{functions(each)[1] for each in at(hotspots, callee)} for callee in callees]


def callers_in_heap(run, *sizes):
    return [site.stack[1].function for size in sizes for site in sites_of(run, size)]


@x86_only
def test_a_jitdump_names_each_sample_by_its_time(lab, recycler):
    run = lab.record(recycler, "dump", flags=("-q", "--cpu", *FAST))

    assert callers_in_samples(run.recording) == [{"first"}, {"second"}, {"third"}]
    # A site has no time. Only the place of the call tells the third from the others.
    assert callers_in_heap(run, 801, 803) == ["first or second", "third"]
    assert run.gap_codes() == [] and not (run.path / "binaries").exists()
    assert callers_in_samples(forktail.open(run.path)) == [{"first"}, {"second"}, {"third"}]


@x86_only
@pytest.mark.slow
def test_a_jitdump_on_another_clock_gives_every_name_that_is_possible(lab, recycler):
    run = lab.record(recycler, "clockless", flags=("-q", "--cpu", *FAST))

    assert callers_in_samples(run.recording) == [{"first or second or third"}] * 3


@x86_only
def test_the_growth_of_a_map_tells_which_name_holds(lab, stage, recycler):
    live, target = stage.launch(lab, recycler, "map", flags=BOTH)
    for _ in range(2):
        target.ready()
        wait_until(lambda: refresh(live.path))
        target.go()
    run = live.finish()
    remove_maps(run)

    assert callers_in_samples(run.recording) == [{"first"}, {"second"}, set()]
    assert callers_in_heap(run, 801, 802) == ["first or second"] * 2


@x86_only
@pytest.mark.slow
def test_a_jitdump_that_was_mapped_before_an_attach(lab, stage, recycler, sampler):
    target = stage.start(lab, recycler, "dump").ready()
    live = stage.attach(lab, target, "--cpu", "--heap", env=sampler)
    wait_until(lambda: refresh(live.path))
    target.go().ready().go()
    run = live.finish()

    assert callers_in_heap(run, 803) == ["third"]


def names_in(rows):
    return {
        frame.function or "" for row in rows for frame in row.stack if frame.kind == "generated"
    }


@pytest.mark.slow
@pytest.mark.parametrize("option", ["--perf-basic-prof", "--perf-prof"])
def test_node(lab, option):
    need("node")
    source = """
        function makeBuffer() { return Buffer.allocUnsafeSlow(70001); }
        const used = () => process.cpuUsage().user;
        for (const end = used() + 50000; used() < end; ) makeBuffer();
    """
    command = (
        "node",
        option,
        "--interpreted-frames-native-stack",
        "--no-turbo-inlining",
        "-e",
        source,
    )
    run = record(lab, *command, flags=["--heap"])
    remove_maps(run)

    sites = sites_of(run, 70001)
    assert sites and all(any("makeBuffer" in name for name in names_in([it])) for it in sites)
    assert any("makeBuffer" in name for name in names_in(run.recording.hotspots()))


@pytest.mark.slow
def test_java(lab):
    need("java", "javac")
    assert lab.run("javac", "-d", ".", PROGRAMS / "code/Direct.java").returncode == 0
    options = "-XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"
    run = lab.record("java", *options.split(), "-Xbatch", "-XX:TieredStopAtLevel=1", "Direct")
    remove_maps(run)

    assert any("Direct.grab" in name for name in names_in(sites_of(run, 70008)))


def named(tmp_path, contents, addresses, growth=()):
    (tmp_path / "list").write_bytes(contents)
    binary = Binary("[generated]", "", copy=str(tmp_path / "list"), growth=growth)
    found = resolve_generated(binary, addresses)
    return [found.frames[address][0].function for address in addresses], found


def dump(*loads, order="<"):
    records = [
        struct.pack(f"{order}IIQ8xQQQQ", 0, 57 + len(name) + 16, time, start, start, 16, index)
        + name
        + bytes(17)
        for index, (time, start, name) in enumerate(loads)
    ]
    return struct.pack(f"{order}IIIIIIQQ", 0x4A695444, 1, 40, 62, 0, 1, 0, 0) + b"".join(records)


@pytest.mark.parametrize("order", "<>")
def test_a_jitdump_that_is_cut_anywhere_keeps_what_came_before(tmp_path, order):
    whole = dump((5, 0x100, b"one"), (6, 0x200, b"two"), order=order)
    first_end = len(dump((5, 0x100, b"one")))
    for size in range(len(whole)):
        names, found = named(tmp_path, whole[:size], [0x108, 0x208])
        assert names == ["one" if size >= first_end else None, None]
        assert found.problem == (None if size == first_end else "no-jit-names")


def test_any_damage_costs_only_names(tmp_path):
    chance = random.Random(1)
    for whole in dump((5, 0x100, b"one"), (6, 0x100, b"two")), b"100 10 one\n100 10 two\n":
        for _ in range(300):
            damaged = bytearray(whole)
            for _ in range(3):
                damaged[chance.randrange(len(whole))] = chance.choice(b"\0\xff-1 \n")
            assert len(named(tmp_path, damaged, [0x108], [(0, 9, len(whole))])[0]) == 1


def test_the_rest_of_an_endless_line_is_no_entry(tmp_path):
    endless = b"100 10 ".ljust(1 << 16, b"x") + b"200 10 inside\n300 10 after\n"

    assert named(tmp_path, endless, [0x100, 0x200, 0x300])[0] == ["x" * 4096, None, "after"]


@pytest.mark.slow
def test_a_map_that_covers_everything_again_and_again_is_given_up(tmp_path):
    names, found = named(tmp_path, b"0 ffffffffffff all\n" * 100_000, list(range(50_000)))

    assert (set(names), found.problem) == ({None}, "no-jit-names")


def test_the_growth_of_a_map_that_is_written_in_blocks_says_nothing(tmp_path):
    lines = b"100 10 one\n100 10 two\n"

    by_lines = named(tmp_path, lines, [0x100], [(0, 10, 11), (20, 30, 22)])[1]
    assert by_lines.changes == {0x100: [(0, "one"), (20, "one or two"), (30, "two")]}
    in_blocks = named(tmp_path, lines, [0x100], [(0, 10, 15), (20, 30, 22)])[1]
    assert in_blocks.changes == {0x100: [(0, "one or two")]}
