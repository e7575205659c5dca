"""Python frames and the GIL, in waits and in snapshots."""

from contextlib import closing
from pathlib import Path

import pytest
from cpu.tools import Stage, functions, interrupt, thread_states
from pythons.sampling import SCRIPT, catch_up, command, names, with_extension, within
from pythons.tools import line_of, python_calls
from support.lab import wait_until

import forktail


@pytest.fixture
def stage():
    with closing(Stage()) as stage:
        yield stage


def _asleep(target):
    wait_until(lambda: {state for state, _ in thread_states(target.pid)} == {"S"})
    return target


def _contending(stage, lab, workshop, python):
    """Returns when the main thread keeps the GIL, and the three others wait in futexes."""
    env = with_extension(python, workshop)
    target = stage.start(lab, *command(python, "contend"), env=env).ready()

    def places():
        tasks = Path(f"/proc/{target.pid}/task").iterdir()
        return sorted((task / "wchan").read_text().count("futex") for task in tasks)

    wait_until(lambda: places() == [0, 1, 1, 1])
    return _asleep(target)


def test_a_snapshot_says_who_holds_the_gil_and_who_waits(stage, lab, workshop, python):
    target = _contending(stage, lab, workshop, python)
    threads = forktail.stacks(target.pid).threads()
    assert [(python_calls(each.stack)[0], each.syscall, each.gil) for each in threads] == [
        (("contend", line_of(SCRIPT, "keeps the GIL")), "read", "holds"),
        (("wants_lock", line_of(SCRIPT, "wants a lock")), "futex", None),
        *[(("wants_gil", line_of(SCRIPT, "wants the GIL")), "futex", "waits")] * 2,
    ]
    calls = functions(threads[0])
    assert calls.index("hog") < calls.index("contend")


def test_a_waiter_that_is_awake_and_has_no_cpu_still_waits(stage, lab, own_python):
    target = stage.start(lab, *command(own_python, "starve")).ready()

    def look():
        return [(each.state, each.gil) for each in forktail.stacks(target.pid).threads()]

    wait_until(lambda: look() == [("running", "holds"), ("running", "waits")])


def test_the_gil_in_text_and_json(stage, lab, workshop, own_python):
    target = _contending(stage, lab, workshop, own_python)
    text = lab.forktail("stacks", target.pid).stdout
    assert "thread sleeping in read, holding the GIL: " in text
    assert "2 threads sleeping in futex, waiting for the GIL: " in text
    threads = lab.json("stacks", target.pid)["threads"]
    assert [each["gil"] for each in threads] == ["holds", None, "waits", "waits"]


def test_time_spent_waiting_for_the_gil_is_named(stage, lab, workshop, few_pythons):
    target = _contending(stage, lab, workshop, few_pythons)
    live = stage.attach(lab, target, "--off-cpu")

    def has_all():
        catch_up(live)
        return len(forktail.open(live.path).hotspots(off_cpu=True)) == 4

    wait_until(has_all)
    waits = interrupt(live).recording.hotspots(off_cpu=True)
    assert {(functions(each)[0], names(each)[0]) for each in waits} == {
        ("read", "contend"),
        ("futex", "wants_lock"),
        ("[GIL wait]", "wants_gil"),
    }
    assert "[GIL wait]" in lab.forktail("hotspots", live.path, "--off-cpu").stdout


def test_a_snapshot_of_a_running_thread(stage, lab, few_pythons):
    target = stage.start(lab, *command(few_pythons, "forever")).ready()
    (thread,) = forktail.stacks(target.pid).threads()
    assert names(thread)[-2:] == ["forever", "<module>"]
    assert thread.quality == "complete"


@pytest.mark.slow
def test_without_a_gil_nobody_holds_it(stage, lab, free_threaded_python):
    target = _asleep(stage.start(lab, *command(free_threaded_python, "pause")).ready())
    (thread,) = forktail.stacks(target.pid).threads()
    assert (names(thread), thread.gil) == (["pause", "<module>"], None)


def test_odd_bytes_in_names(stage, lab, few_pythons):
    target = _asleep(stage.start(lab, *command(few_pythons, "odd_names")).ready())
    (thread,) = within(forktail.stacks(target.pid).threads(), "odd_names")
    frame = next(frame for frame in thread.stack if frame.kind == "python")
    assert frame.function == "caf\xe9 \u4e16\U0001f600\n"
    assert frame.file == "/odd/\udcff\x1b.py"


def test_a_snapshot_of_deep_recursion(stage, lab, own_python):
    target = _asleep(stage.start(lab, *command(own_python, "deep")).ready())
    (thread,) = forktail.stacks(target.pid).threads()
    assert names(thread) == ["pause", *["descend"] * 10_001, "deep", "<module>"]
