"""Code that a program moves to other memory, as for huge pages, is still the binary's."""

import pytest
from cpu.tools import FAST, OPTIMISED, PTRACE, at, interrupt, qualities, record, under
from heap.tallies import functions, slowly


@pytest.fixture(scope="session")
def remapper(build):
    return build("code/remapper.c", *OPTIMISED)


def assert_named(run):
    hotspots = run.recording.hotspots()
    leaves = at(hotspots, "inner")
    assert leaves == under(leaves, "inner", "outer", "main") != []
    assert qualities(leaves) == {"complete"}
    assert not [f for each in hotspots for f in each.stack if f.kind == "generated"]


@pytest.mark.parametrize("how", ["mmap", *slowly("mremap", "file")])
def test_in_samples_and_in_the_heap(lab, remapper, how):
    run = record(lab, remapper, how, flags=("--heap", *FAST))

    assert_named(run)
    assert [(it.bytes, functions(it)) for it in run.leaks()] == [(1001, ["outer", "main"])]


@pytest.mark.parametrize("how", ["mremap", *slowly("file")])
def test_before_an_attach(any_lab, stage, remapper, how, sampler):
    target = stage.start(any_lab, remapper, how, env={"WAITS": 1})
    live = stage.attach(any_lab, target.ready(), env=sampler)
    target.go().ready()

    assert_named(interrupt(live))


@pytest.mark.slow
def test_other_code_in_its_place_does_not_get_its_names(lab, stage, remapper):
    target = stage.start(lab, remapper, "other", env={"WAITS": 1})
    live = stage.attach(lab, target.ready(), env=PTRACE)
    target.go().ready()
    hotspots = interrupt(live).recording.hotspots()

    assert not under(hotspots, "inner")
    assert [each for each in hotspots if each.stack[0].kind == "generated"]
