"""The x86-64 collector on i386 processes."""

import pytest
from cpu.tools import OPTIMISED, at, complete_share, qualities, record, share, thread_states, under
from support.lab import wait_until

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("flags", [(), ("-static",), ("-no-pie", "-fno-pie", "-fexceptions")])
def test_leaves_that_are_hard_to_unwind(lab, build, flags):
    build.need("-m32", *flags)
    shapes = build("cpu/shapes.c", "-m32", *OPTIMISED, "-fno-builtin", *flags)
    plt = ["plt"] * 5  # its stub is one instruction, which gets a twentieth of the samples
    hotspots = record(lab, shapes, 60, "vdso", *plt, "allocator", "handler").recording.hotspots()
    leaves = {
        "vdso": [h for h in hotspots if any(frame.module == "[vdso32]" for frame in h.stack)],
        "allocator": under(hotspots, "free"),
        "handler": under(hotspots, "leaf", "on_signal"),
    }
    if not flags:
        leaves["plt"] = at(hotspots, "labs@plt")
    for caller, found in leaves.items():
        assert qualities(found) == {"complete"}, caller
        assert under(found, caller) and share(under(found, "main", "_start"), found) > 0.9, caller
    assert complete_share(hotspots) > 0.98


@pytest.fixture
def busy(build):
    build.need("-m32", compiler="clang")
    return build("guest/busy.c", "-m32", *OPTIMISED, compiler="clang")


def test_the_ptrace_sampler_breaks_off_no_wait(lab, busy):
    run = record(lab, busy, "mix", env={"FORKTAIL_NO_PERF": 1})
    assert (run.status, qualities(under(run.recording.hotspots(), "mix"))) == (0, {"complete"})


def test_blocked_threads(lab, stage, busy):
    target = stage.start(lab, busy, "block")

    wait_until(lambda: [state for state, _ in thread_states(target.pid)] == ["S"] * 3)
    ours = {
        tuple(frame["function"] for frame in thread["stack"] if frame["module"] == str(busy))
        for thread in lab.json("stacks", target.pid)["threads"]
        if thread["quality"] != "truncated"
    }
    assert ours == {("block", "main", "_start"), ("block_on_lock",), ("block_with_array",)}
