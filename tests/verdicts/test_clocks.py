"""One tree on one clock, whatever time namespaces and libfaketime tell each process."""

import contextlib
import time

import pytest
from attach.tools import INCLUDE, Attach, Service
from relay.tools import Relay
from support.lab import FORKTAIL, Run, need

PARTS = ["--heap", "--cpu", "--trace", "app:*", "-q"]
GATE = ["--fail-on-leak", "--only", "clocks"]
PLAIN = {}
BARE = {"FORKTAIL_NO_PERF": "1", "FORKTAIL_NO_TSC": "1"}
WITNESSES = pytest.mark.parametrize("env", [PLAIN, BARE], ids=["perf-tsc", "neither"])
PAST = ["faketime", "2001-02-03 04:05:06"]


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.fixture(scope="session")
def clocks(build):
    return build("verdicts/clocks.c", INCLUDE)


@pytest.fixture
def shifted(lab):
    """The start of a command line that runs the rest with its clocks so many seconds ahead."""
    need("unshare")
    if lab.run("unshare", "-UrT", "true").returncode:
        pytest.skip("needs time namespaces")

    def prefix(seconds, *flags):
        seconds = seconds or -int(time.monotonic() * 0.9)  # a clock may not go below zero
        return ["unshare", "-UrT", *flags, f"--monotonic={seconds}", f"--boottime={seconds}"]

    return prefix


def record(lab, around, *command, env=PLAIN, flags=GATE):
    path, began = lab.new_path(), time.time_ns()
    done = lab.run(*around, FORKTAIL, "record", "-o", path, *PARTS, *flags, "--", *command, env=env)
    return Run(done.returncode, done.stdout, done.stderr, path), began


def assert_one_clock(run, began):
    recording, ended = run.recording, time.time_ns()
    assert began <= recording.start_ns <= recording.end_ns <= ended
    assert run.sizes("lost", process="clocks")[7002] == 1
    assert not [gap for gap in recording.gaps() if gap.may_hide_leaks]
    family = recording.tree("clocks")
    assert [each.parent for each in family[1:]] == [each.id for each in family[:-1]]
    for each in recording.tree():
        assert began <= each.start_ns <= each.end_ns <= ended
    for usage in recording.usage():
        assert all(began <= sample.time_ns <= ended for sample in usage.timeline)
    spans = list(recording.events("app:work_end"))
    for span, process in zip(spans, family, strict=True):
        duration = span.fields["duration_ns"]
        assert process.start_ns < span.time_ns - duration < span.time_ns < process.end_ns
    rows = [*recording.hotspots(), *recording.remainders()]
    assert 0 < sum(row.cpu_ns for row in rows) < 4 * (ended - began)


@WITNESSES
@pytest.mark.parametrize(
    ("seconds", "flags"), [(1000, ["-f"]), slow(None, ["-f"]), slow(1000, []), slow(10**9, ["-fp"])]
)
def test_a_namespace_in_the_tree(lab, clocks, shifted, env, seconds, flags):
    run, began = record(lab, [], *shifted(seconds, *flags), clocks, env=env)

    assert run.status == 23
    assert_one_clock(run, began)


@WITNESSES
@pytest.mark.parametrize("seconds", [slow(1000), None])
def test_forktail_in_one_namespace_and_the_program_in_another(lab, clocks, shifted, env, seconds):
    assert_one_clock(*record(lab, shifted(seconds, "-f"), *shifted(5000, "-f"), clocks, env=env))


@pytest.mark.slow
@WITNESSES
def test_a_process_that_enters_a_namespace(root_lab, clocks, shifted, env):
    with contextlib.closing(Service(root_lab, *shifted(1000), clocks, "wait")) as other:
        namespace = f"/proc/{other.pid}/ns/time_for_children"
        assert_one_clock(*record(root_lab, [], clocks, "enter", namespace, env=env))


@pytest.mark.slow
@WITNESSES
def test_an_attach_to_a_process_in_a_namespace(root_lab, clocks, shifted, env):
    with contextlib.closing(Service(root_lab, *shifted(1000, "-f"), clocks, "wait")) as service:
        began = time.time_ns()
        with contextlib.closing(Attach(root_lab, "-p", service.own_pid, *PARTS, env=env)) as attach:
            service.ask("")
            assert_one_clock(attach.finish(), began)


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [1000, None])
def test_a_sender_in_a_namespace(lab, clocks, shifted, seconds):
    relay = Relay(lab)
    try:
        run, began = record(lab, shifted(seconds, "-f"), clocks, flags=["--to", relay.address])
    finally:
        relay.stop()

    (run.path,) = relay.folder.glob("*/recording-*")
    assert_one_clock(run, began)


@pytest.mark.parametrize(
    ("around", "inside", "env"),
    [(PAST, [], PLAIN), slow([], PAST, BARE), slow(PAST, [], BARE), slow([], PAST, PLAIN)],
)
def test_the_program_keeps_its_fake_time(lab, clocks, around, inside, env):
    need("faketime")
    run, began = record(lab, around, *inside, clocks, env=env)

    assert (run.status, run.stdout) == (23, "2001\n")
    assert_one_clock(run, began)


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["-1h", "+1y", "+0 x10", "2001-02-03 04:05:06"])
def test_forktail_under_any_fake_time(lab, clocks, setting):
    need("faketime")
    run, began = record(lab, ["faketime", "-f", setting], clocks)

    assert_one_clock(run, began)
    assert run.leaks("lost")[0].stack[0].function == "leak"
