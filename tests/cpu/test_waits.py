"""Where threads wait: over time with --off-cpu, and right now with `forktail stacks`."""

import json
import signal

import pytest
from cpu.tools import MS, OPTIMISED, record, thread_states, time_of, under
from processes.tools import children
from support.lab import wait_until

BUILDS = {
    "frame-pointers": ("-O0", "-fno-omit-frame-pointer"),
    "optimised": OPTIMISED,
    "optimised-with-frame-pointers": ("-O2", "-fno-omit-frame-pointer"),
}
PLACES = {
    "deposit": ("futex", ["take_both", "deposit", "serve"]),
    "audit": ("futex", ["take_both", "audit", "serve"]),
    "reader": ("read", ["read_request", "serve"]),
    "poller": ("poll", ["poll_clients", "serve"]),
    "computer": (None, ["loop_forever", "compute", "serve"]),
    "child": ("read", ["read_request", "main", "_start"]),
    "hang": ("read", ["await_input", "main", "_start"]),
}


def test_off_cpu_shows_where_threads_waited(any_lab, script, sampler):
    steps = "thread [ name napper nap 300 ] fork [ name child nap 300 ] spin 100 join"
    run = record(any_lab, *script(steps), flags=["--off-cpu"], env=sampler)
    recording, waits = run.recording, run.recording.hotspots(off_cpu=True)

    assert recording.recorded == ("cpu", "off-cpu") and under(recording.hotspots(), "spin")
    for name in ("napper", "child"):
        naps = under([w for w in waits if w.thread_name == name], "clock_nanosleep", "nap", "run")
        assert 150 * MS < time_of(naps) <= recording.end_ns - recording.start_ns, name
    assert not under(waits, "spin")
    assert (
        "clock_nanosleep < nap < run" in any_lab.forktail("hotspots", "--off-cpu", run.path).stdout
    )


def test_off_cpu_of_a_wait_that_began_before_the_attach(any_lab, stage, script):
    target = stage.start(any_lab, *script("await")).ready()
    run = stage.attach(any_lab, target, "--off-cpu", "--duration", "400ms").finish()
    waits = run.recording.hotspots(off_cpu=True)
    assert waits == under(waits, "read", "listen_to_input", "main")
    assert time_of(waits) == pytest.approx(run.recording.end_ns - run.recording.start_ns, rel=0.2)


def test_off_cpu_must_have_been_recorded(lab):
    done = lab.forktail("hotspots", "--off-cpu", record(lab, "true").path)
    assert done.returncode == 2 and "record again with --off-cpu" in done.stderr


def start_hang(lab, stage, build, flags):
    program = build("cpu/hang.c", *flags)
    target = stage.start(lab, program).ready(7)

    def has_settled():
        pids = [target.pid, *children(target.pid)]
        states = sorted(state for pid in pids for state, _ in thread_states(pid))
        return states == ["R", *"SSSSSS"]

    wait_until(has_settled)
    return target, str(program)


def snapshot(lab, target):
    done = lab.forktail("stacks", "--json", target.pid)
    assert (done.returncode, done.stderr) == (0, "")
    return {thread["thread_name"]: thread for thread in json.loads(done.stdout)["threads"]}


def own_frames(thread, program):
    return [frame["function"] for frame in thread["stack"] if frame["module"] == program]


@pytest.mark.parametrize("kind", BUILDS)
def test_stacks_of_a_hung_tree(any_lab, stage, build, kind):
    target, program = start_hang(any_lab, stage, build, BUILDS[kind])
    threads = snapshot(any_lab, target)

    found = {
        name: (
            thread["syscall"] and thread["syscall"].replace("ppoll", "poll"),
            own_frames(thread, program),
        )
        for name, thread in threads.items()
    }
    assert found == PLACES
    assert {thread["quality"] for thread in threads.values()} == {"complete"}
    assert (threads["computer"]["state"], threads["audit"]["state"]) == ("running", "sleeping")
    assert threads["child"]["process"] != threads["hang"]["process"]
    assert target.go().process.wait() == 0


@pytest.mark.parametrize("kind", BUILDS)
def test_stacks_of_a_stopped_process(lab, stage, build, kind):
    target, program = start_hang(lab, stage, build, BUILDS[kind])
    target.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: thread_states(target.pid) == [("T", 0)] * 6)
    threads = snapshot(lab, target)

    assert {name: own_frames(thread, program) for name, thread in threads.items()} == {
        name: frames for name, (_, frames) in PLACES.items()
    }
    assert threads["computer"]["state"] == "stopped"
    assert thread_states(target.pid) == [("T", 0)] * 6


def test_stacks_as_text(lab, stage, script):
    steps = "name pool times 6 [ thread [ await ] ] fork [ name child await ] join"
    target = stage.start(lab, *script(steps)).ready(7)
    wait_until(lambda: {state for state, _ in thread_states(target.pid)} == {"S"})
    text = lab.forktail("stacks", target.pid).stdout
    assert "6 threads sleeping in read: pool (" in text and "and 2 more" in text
    assert f"child of {target.pid}" in text and "listen_to_input" in text and "script.c:" in text
