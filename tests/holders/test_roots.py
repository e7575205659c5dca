"""Each kind of root, large heaps, and the outputs."""

import re
import subprocess
from collections import Counter

import pytest
from support.lab import need

import forktail


def held(recording, process="p1"):
    """Of the test's own program, and of roots that are in no module."""
    exe = recording.process(process).exe
    holders = [each for each in recording.holders(process) if each.root.module in (exe, None)]
    found = Counter()
    for holder in holders:
        for site in holder.sites:
            if site.stack[0].module == exe:
                found[holder.root.kind, holder.root.name] += site.bytes
    return found


def wanted(word=8):
    return {
        ("global", "ring"): 2400,
        ("global", "members"): 1000 + word,
        ("global", "text"): 2000,
        ("global", "registry"): 96,
        ("global", "lent"): 6000,
        ("mapping", "mapped by make_others"): 3000,
        ("tls", "[libc's data for threads]"): 3500,
        ("tls", "scratch"): 8000,
        ("stack", "work"): 10000,
    }


@pytest.mark.parametrize(
    "flags",
    [
        ("-O0",),
        ("-O2",),
        pytest.param(("-O2", "-no-pie", "-ljemalloc"), marks=pytest.mark.slow),
    ],
)
def test_each_kind_of_root_has_its_name(any_lab, build, flags):
    build.need(*flags)
    recording = any_lab.record(build("holders/roots.c", *flags)).recording
    assert held(recording) == wanted()
    assert held(recording, "p2") == {("global", "registry"): 7000}
    totals = [recording.held(kind, "p1")[0] for kind in ("reachable", "possible")]
    assert 0 <= sum(totals) - sum(each.bytes for each in recording.holders("p1")) < 2000


def test_every_output_has_the_holders(lab, build):
    program = build("holders/roots.c", "-O0")
    run = lab.record(program, 20000, 10, flags=())
    assert "Still reachable: 312.5 KiB is held by list (holders)" in run.stderr

    text = lab.forktail("holders", run.path).stdout
    assert "312.5 KiB in 20,000 blocks, held by list  (global in roots)" in text
    assert "| void *block = calloc(1, size);" in text
    assert "400 B more in 1 holder: --top 2" in text

    document = lab.json("holders", run.path, "--top", 1)
    (holder,) = document["holders"]
    assert (holder["process"], holder["bytes"], holder["blocks"]) == ("p1", 320000, 20000)
    assert (
        holder["root"].items() > {"kind": "global", "name": "list", "module": str(program)}.items()
    )
    (site,) = holder["sites"]
    assert [frame["function"] for frame in site["stack"][:2]] == ["take", "make_list"]
    assert site["path"] == [] and document["gaps"] == []

    sql = "select root, bytes, functions[2] from holders join stacks using (stack_id) order by 2"
    assert list(forktail.query(sql, run.path).rows) == [
        ("array", 400, "main"),
        ("list", 320000, "make_list"),
    ]

    one_scan = lab.forktail("holders", run.path, "--begin", "+0").stdout
    assert "No holder is known" in one_scan and "it was not scanned twice" in one_scan


def test_a_stripped_program_gives_a_module_and_an_offset(lab, build):
    need("nm", "strip")
    whole = build("holders/roots.c", "-O0")
    subprocess.run(["strip", whole, "-o", lab.folder / "bare"], check=True)
    symbols = subprocess.check_output(["nm", whole], text=True)
    address = {name: int(at, 16) for at, name in re.findall(r"(\w+) B (list|array)\n", symbols)}
    array, last = address["array"], address["array"] + 8 * 4999

    assert held(lab.record("./bare", 100, 5000).recording) == {
        ("global", f"bare+{address['list']:#x}"): 1600,
        ("global", f"bare+{array:#x}..{last:#x}"): 200000,
    }


@pytest.mark.slow
def test_a_recording_does_not_grow_with_the_blocks(lab, build):
    program, flags = build("holders/roots.c", "-O2"), ("-q", "--holders")
    small = lab.record(program, 1000, 1000, flags=flags)
    large = lab.record(program, 3_000_000, 200_000, flags=flags)
    assert held(large.recording) == {("global", "list"): 48_000_000, ("global", "array"): 8_000_000}

    def rows(run):
        events = forktail.open_trace(run.path).events("forktail:holders")
        return [each.fields["total"] for each in events]

    assert rows(large) == rows(small) == [4]


def test_an_exit_is_not_delayed_for_a_heap_that_is_large_for_its_life(lab, build):
    """Its 2,000,000 blocks would need a life of over 30 s."""
    run = lab.record(build("holders/roots.c", "-O2"), 2_000_000)
    assert run.recording.held("reachable") == (32_000_000, 2_000_000)
    assert run.recording.holders() == [] and run.gap_codes() == []
    text = lab.forktail("holders", run.path).stdout
    assert "No holder is known" in text and "record again with --holders" in text


@pytest.mark.slow
def test_without_memory_for_the_holders_the_verdicts_stand(lab, build):
    need("prlimit")
    program = build("holders/roots.c", "-O2")
    outcomes = set()
    for mib in range(240, 480, 40):
        command = "prlimit", f"--as={mib << 20}", program, 3_000_000
        run = lab.record(*command, flags=("-q", "--holders"))
        gaps = {(gap.what, gap.code) for gap in run.recording.holder_gaps("roots")}
        if ("holders", "memory-limit") in gaps:
            assert run.status == 0 and run.recording.held("reachable", "roots")[1] > 1_000_000
            assert run.recording.holders("roots") == []
        outcomes |= gaps
    assert ("holders", "memory-limit") in outcomes


def test_a_frames_pointer_does_not_take_a_linked_struct_or_a_table_from_its_variable(lab, build):
    assert held(lab.record(build("holders/middles.c", "-O0")).recording) == {
        ("global", "items"): 100 * 208,
        ("global", "control_bytes"): 64 * 25 + 16,
        ("stack", "main"): 3000,
    }


@pytest.mark.parametrize("way", ["DATA", "MAPPING", "BLOCK"])
def test_a_short_lived_child_does_not_read_all_that_it_inherits(lab, build, way):
    recording = lab.record(build("holders/large_parent.c", "-O0", f"-DWAY={way}")).recording
    if way == "BLOCK":
        assert held(recording, "p2") == {("inherited", "[older memory]"): 77}
    else:
        assert [gap.code for gap in recording.holder_gaps("p2")] == ["too-costly"]


def test_a_way_leads_through_the_middle_of_an_inherited_block(lab, build):
    recording = lab.record(build("holders/inherited_pool.c", "-O0")).recording
    assert held(recording, "p2") == {("global", "cycle"): 900}
