"""The ways in which other samplers lose or misplace time, as root and as an ordinary user."""

import os
import shutil
from collections import Counter

import pytest
from cpu.tools import (
    OPTIMISED,
    at,
    complete_share,
    functions,
    interrupt,
    is_sampled,
    qualities,
    record,
    record_until_read,
    remainder,
    share,
    time_of,
    under,
)
from support.lab import FORKTAIL, Run, need


@pytest.fixture(scope="session")
def versions(build):
    return [build("cpu/version.c", f"-DNAME={name}") for name in ("old_work", "new_work")]


def test_a_three_to_one_split(any_lab, shapes):
    hotspots = record(any_lab, shapes, 400, "split").recording.hotspots()
    three, one = under(hotspots, "three_parts"), under(hotspots, "one_part")
    assert share(three, three + one) == pytest.approx(0.75, abs=0.03)


def test_started_through_a_shell(any_lab, shapes):
    run = record(any_lab, "sh", "-c", "for i in $(seq 16); do $0 10 leaf; done", shapes)
    leaves = under(run.recording.hotspots(), "leaf")
    assert len({each.process for each in leaves}) == 16
    assert under(leaves, "leaf", "main", "_start") == leaves and qualities(leaves) == {"complete"}


def test_a_renamed_process_is_one_with_all_its_names(any_lab, script):
    run = record(any_lab, *script("spin 30 name second spin 30 name last"))
    (process,) = run.recording.tree()
    spins = under(run.recording.hotspots(), "spin")
    assert process.names == ("script", "second", "last")
    assert {each.thread_name for each in spins} == {"script", "second"}
    assert is_sampled(spins, 60) and run.recording.hotspots("last") == run.recording.hotspots()


def test_leaves_that_are_hard_to_unwind(any_lab, shapes):
    run = record(any_lab, shapes, 60, "vdso", "plt", "condition", "allocator", "handler")
    hotspots = run.recording.hotspots()
    leaves = {
        "vdso": [h for h in hotspots if any(frame.module == "[vdso]" for frame in h.stack)],
        "plt": at(hotspots, "labs@plt"),
        "condition": under(hotspots, "pthread_cond_signal"),
        "allocator": under(hotspots, "free"),
        "handler": under(hotspots, "leaf", "on_signal"),
    }
    for caller, found in leaves.items():
        assert qualities(found) == {"complete"}, caller
        assert share(under(found, caller, "main", "_start"), found) > 0.9, caller
    assert {functions(each)[1] for each in leaves["plt"]} == {"plt"}
    assert complete_share(hotspots) > 0.99 and run.gap_codes() == []


def test_a_thousand_frames_reach_the_root(any_lab, shapes):
    run = record_until_read(any_lab, shapes, 60, "deep", flags=())
    leaves = at(run.recording.hotspots(), "leaf")
    assert qualities(leaves) == {"inferred"}
    for each in leaves:
        assert functions(each)[:1003] == ["leaf", *["descend"] * 1000, "deep", "main"]


@pytest.mark.parametrize("build_id", [True, False], ids=["build-id", "no-build-id"])
def test_a_binary_replaced_and_deleted_during_the_run(any_lab, build, build_id):
    flags = [] if build_id else ["-Wl,--build-id=none"]
    old, new = (build("cpu/version.c", f"-DNAME={n}", *flags) for n in ("old_work", "new_work"))
    steps = 'for each in "$@"; do cp $each app; ./app; rm app; done'
    run = record(any_lab, "sh", "-c", steps, "sh", old, new)
    first, second = (run.recording.hotspots(each.id) for each in run.recording.tree("app"))
    assert is_sampled(under(first, "old_work", "main"), 60) and not under(first, "new_work")
    assert is_sampled(under(second, "new_work", "main"), 60) and not under(second, "old_work")


def test_a_binary_written_over_in_place(any_lab, versions):
    run = record(any_lab, "sh", "-c", "cp $0 app; ./app; sleep 0.1; cp $1 app; ./app", *versions)
    first, second = (run.recording.hotspots(each.id) for each in run.recording.tree("app"))
    assert is_sampled(under(first, "old_work", "main"), 60) and not under(first, "new_work")
    assert is_sampled(under(second, "new_work", "main"), 60) and not under(second, "old_work")
    assert run.gap_codes() == [] and not (run.path / "binaries").exists()


def test_a_binary_replaced_before_attach(any_lab, stage, versions):
    app = shutil.copy(versions[0], any_lab.folder / "app")
    target = stage.start(any_lab, app, "await").ready()
    os.replace(shutil.copy(versions[1], any_lab.folder / "next"), app)
    live = stage.attach(any_lab, target)
    target.go()
    run = live.finish()
    assert is_sampled(under(run.recording.hotspots(), "old_work", "main"), 60)
    assert run.gap_codes() == [] and run.recording.tree()[0].exe == str(app)


@pytest.mark.parametrize("deleted", [False, True], ids=["present", "deleted"])
def test_attach_to_a_program_with_its_own_malloc(any_lab, stage, build, deleted):
    library = build("cpu/allocator.c", *OPTIMISED, "-shared", "-fPIC", name="libown.so")
    user = build("cpu/allocator.c", *OPTIMISED, "-DPROGRAM", f"-L{library.parent}", "-lown")
    copy = shutil.copy(library, any_lab.folder)
    target = stage.start(any_lab, user, env={"LD_LIBRARY_PATH": any_lab.folder}).ready()
    if deleted:
        os.unlink(copy)
    live = stage.attach(any_lab, target)
    target.go().ready()
    run = interrupt(live)

    found = under(run.recording.hotspots(), "find_free_chunk", "malloc", "build_index", "main")
    assert is_sampled(found, 150) and qualities(found) == {"complete"}
    assert {f.module for each in found for f in each.stack if f.function == "malloc"} == {copy}
    assert run.gap_codes() == [] and target.go().process.wait() == 0


def test_attach_to_a_parent_with_running_children(any_lab, stage, script):
    steps = "fork [ name child fork [ name grandchild await spin 50 ] await spin 50 join ] join"
    target = stage.start(any_lab, *script(steps)).ready(2)
    live = stage.attach(any_lab, target)
    target.go(2)
    recording = live.finish().recording
    parent, child, grandchild = recording.tree()
    assert (parent.pid, child.parent, grandchild.parent) == (target.pid, parent.id, child.id)
    for name in ("child", "grandchild"):
        assert is_sampled(under(recording.hotspots(name), "spin", "main"), 50)


def test_children_that_live_two_milliseconds(any_lab, script):
    steps = "times 100 [ fork [ exec [ SELF spin 2 ] ] join ] clock"
    run = record(any_lab, *script(steps), flags=())
    recording, spins = run.recording, under(run.recording.hotspots(), "spin")
    assert len(recording.tree()) == 201
    assert len({each.process for each in spins}) > 80 and qualities(spins) == {"complete"}
    assert remainder(recording, "unsampled") > 0
    total = time_of(recording.hotspots()) + time_of(recording.remainders())
    assert 0.97 < total / int(run.stdout) < 1.25


def test_stripped_code_has_one_entry_for_each_function(any_lab, shapes):
    need("strip", "nm")
    any_lab.run("strip", "-o", "bare", shapes)
    symbols = [line.split() for line in any_lab.run("nm", shapes).stdout.splitlines()]
    starts = {int(row[0], 16) for row in symbols if row[-1] in ("leaf", "count_to")}
    run = record(any_lab, "./bare", 50, "split", "leaf")

    leaves = Counter()
    for each in run.recording.hotspots():
        leaves[each.stack[0].entry] += each.samples
    assert {entry for entry, _ in leaves.most_common(2)} == starts
    text = any_lab.forktail("hotspots", run.path).stdout
    assert [text.count(f"bare+{start:#x}\n") for start in starts] == [1, 1]


def test_an_unknown_cfi_opcode_cuts_only_that_stack(any_lab, build):
    # The linker cannot read the opcode either, so the program gets no index of its tables.
    program = build("cpu/shapes.c", *OPTIMISED, "-DUNKNOWN_OPCODE")
    run = record(any_lab, program, 40, "unknown_opcode", "handler")
    cut = under(run.recording.hotspots(), "leaf", "unknown_opcode")
    assert {(h.quality, h.reason, functions(h)[-1]) for h in cut} == {
        ("truncated", "bad-unwind-info", "unknown_opcode")
    }
    assert qualities(under(run.recording.hotspots(), "leaf", "handler")) == {"complete"}


@pytest.mark.parametrize("kilobytes", [0, 64])
def test_little_locked_memory(any_lab, shapes, kilobytes):
    if os.geteuid():
        pytest.skip("needs root, to run as a user that no other test has")
    path = any_lab.new_path()
    command = [FORKTAIL, "record", "--cpu", "-q", "-o", path, "--", shapes, 80, "leaf"]
    # The kernel's own allowance is shared by all of a user's recordings.
    alone = {"NOBODY": 65532}
    done = any_lab.run("sh", "-c", f'ulimit -l {kilobytes}; exec "$@"', "sh", *command, env=alone)
    run = Run(done.returncode, done.stdout, done.stderr, path)

    leaves = under(run.recording.hotspots(), "leaf", "main")
    assert (run.status, run.stderr) == (0, "") and run.recording.sampler.name != "ptrace"
    assert qualities(leaves) == {"complete"} and is_sampled(leaves, 80)
