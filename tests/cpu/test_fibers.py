"""A fiber's first function is a root, and what merely looks like one is not."""

import platform

import pytest
from cpu.tools import FAST, OPTIMISED, at, functions, qualities, record
from heap.tallies import sites_of

BOTH = ("--heap", *FAST)
x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="has x86-64 assembly")


@pytest.fixture(scope="session")
def switcher(build):
    return build("code/switcher.c", *OPTIMISED)


def in_body(run):
    (site,) = sites_of(run, 601)
    return at(run.recording.hotspots(), "body"), site


@pytest.mark.slow
@pytest.mark.parametrize("linking", [["-lboost_context"], ["-l:libboost_context.a", "-s"]])
def test_boost(lab, build, linking, sampler):
    build.need("-lboost_context", what="libboost-context-dev")
    program = build("code/fibers.cpp", "-O1", "-rdynamic", *linking)
    samples, site = in_body(record(lab, program, flags=BOTH, env=sampler))

    assert qualities(samples) == {"complete"} and site.complete
    assert {len(functions(each)) for each in samples} == {len(site.stack)}


@x86_only
@pytest.mark.parametrize(
    ("how", "quality"), [("null", "inferred"), ("dummy", "complete"), ("function", "complete")]
)
def test_what_other_libraries_put_for_a_return_address(lab, switcher, how, quality):
    samples, site = in_body(record(lab, switcher, how, flags=BOTH))

    assert {(*functions(each), each.quality) for each in samples} == {("body", "entry", quality)}
    assert [frame.function for frame in site.stack] == ["body", "entry"] and site.complete


@x86_only
@pytest.mark.parametrize("how", ["wrong", "rubbish"])
def test_a_stack_that_is_cut_is_no_fiber(lab, switcher, how):
    samples, site = in_body(record(lab, switcher, how, flags=BOTH))

    assert qualities(samples) == {"truncated"} and not site.complete
