"""Each newer system call is made to fail as it did before Linux had it."""

import contextlib
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from attach.tools import INCLUDE, Service
from ports.checks import FLAGS, check_tracepoints, check_tree, own_functions
from ports.tools import EVENTS, HEAP, record, record_quietly
from processes.tools import owners, state
from support.lab import need, wait_until


@pytest.fixture
def steps(build):
    program = build("processes/steps.c", "-Wno-unused-result")
    return lambda script: [program, *script.split()]


def remedies(recording):
    return {gap.code: gap.remedy for gap in recording.gaps()}


@pytest.mark.parametrize(
    ("version", "refused"),
    [
        ("3.4", {"memfd", "getrandom", "thread-self", "perf-clock", "exclusive-bit"}),
        pytest.param("4.4", {"wipe-on-fork", "pidfd", "openat2"}, marks=pytest.mark.slow),
    ],
)
def test_the_tree_is_exact(old_kernel, build, version, refused):
    lab = old_kernel.lab(version)
    recording = record_quietly(lab, HEAP, build("ports/tree.c", *FLAGS))

    check_tree(recording)
    assert refused <= old_kernel.refused
    assert ("Linux 4.1" in remedies(recording).get("no-perf", "")) == (version == "3.4")


def test_tracepoints_need_nothing_after_3_2(old_kernel, build):
    lab = old_kernel.lab("3.2")
    check_tracepoints(record_quietly(lab, EVENTS, build("ports/events.c", *FLAGS)))
    assert {"memfd", "wipe-on-fork"} <= old_kernel.refused


def test_before_3_4_only_a_scan_with_threads_is_missing(old_kernel, steps):
    script = "fork [ thread leak 101 ] fork [ daemon close-each bad-exec none leak 102 ] leak 103"
    run = record(old_kernel.lab("3.2"), HEAP, *steps(script))

    assert (run.status, run.stdout, run.stderr, run.gap_codes()) == (0, "", "", ["old-kernel"])
    assert (run.sizes(), run.sizes("unfreed")[101]) == ({102: 1, 103: 1}, 1)
    assert {"seize", "subreaper"} <= old_kernel.refused


def test_an_orphan_is_waited_for_without_a_subreaper(old_kernel, steps):
    run = record(
        old_kernel.lab("3.2"), HEAP, "sh", "-c", '(sleep 0.3; "$@") &', "-", *steps("leak 101")
    )

    assert (run.sizes(process="steps"), run.recording.ended_by) == ({101: 1}, "ended")


def test_a_daemon_that_first_runs_after_its_parent_has_ended(old_kernel, steps):
    command = steps("late-children daemon leak 101")
    # A stall of the machine can outlast the collector's wait.
    runs = (record(old_kernel.lab("3.2"), HEAP, *command) for _ in range(3))

    assert ({101: 1}, []) in ((run.sizes(), run.gap_codes()) for run in runs)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("version", "gaps", "lost"), [("3.4", [], {101: 1}), ("3.2", ["old-kernel"], {})]
)
def test_a_scan_of_a_running_process(old_kernel, build, version, gaps, lost):
    command = [build("ports/relay.c", *FLAGS), 101, "-"]
    run = record(old_kernel.lab(version), [*HEAP, "--duration=0.5"], *command)

    assert (run.status, run.stderr, run.gap_codes(), run.sizes()) == (0, "", gaps, lost)


@pytest.mark.slow
@pytest.mark.parametrize("version", ["4.4", "4.7"])
def test_an_attach_loses_no_signal(old_kernel, lab, build, version):
    with contextlib.closing(Service(lab, build("attach/awkward.c", INCLUDE), "signals")) as service:
        for _ in range(3):
            flags = "--heap", "--duration=0.01", "-o", lab.new_path(), "-p", service.pid
            done = old_kernel.lab(version).forktail("record", *flags)
            assert done.returncode == 0, done.stderr
        assert service.finish() == (0, "", "")


def test_forks_that_run_no_handler_are_noticed(old_kernel, steps):
    script = "leak 100 _Fork [ leak 101 ] clone [ leak 102 ] raw-clone [ leak 103 ]"
    run = record(old_kernel.lab("4.4"), HEAP, *steps(script))

    assert (run.status, run.stdout, run.stderr, run.gap_codes()) == (0, "", "", [])
    assert len({process.pid for process in owners(run).values()}) == 4
    assert "wipe-on-fork" in old_kernel.refused


def with_shared_memory_of(size):
    mount = f'mount -t tmpfs -o size={size} none /dev/shm && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", mount, "-"]


def test_no_room_for_a_segment(old_kernel, root_lab, steps):
    need("unshare")
    run = record(
        old_kernel.lab("3.10", with_shared_memory_of("300k")),
        HEAP,
        *steps("leak 101 fork [ leak 102 say done ]"),
    )

    assert (run.status, run.stdout, run.stderr) == (0, "done\n", "")
    assert (run.sizes(), run.gap_codes()) == ({101: 1}, ["no-shared-file"])


def test_shared_memory_fills_up_while_recording(old_kernel, root_lab, build):
    need("unshare")
    lab = old_kernel.lab("3.10", with_shared_memory_of("256k"))
    run = record(lab, EVENTS, build("ports/events.c", *FLAGS), "alone")

    assert (run.status, run.stdout, run.stderr, run.gap_codes()) == (0, "", "", ["dropped"])
    (row,) = run.recording.tracepoints()
    assert row.count + row.dropped == 3000


@pytest.mark.slow
@pytest.mark.parametrize(
    ("version", "by_perf", "refused"),
    [("3.4", False, {"waitid-threads", "memfd"}), ("4.1", True, {"perf-build-ids", "perf-losses"})],
)
def test_samples(old_kernel, build, version, by_perf, refused):
    recording = record_quietly(old_kernel.lab(version), ["--cpu"], build("ports/busy.c", *FLAGS))

    assert (recording.sampler.name != "ptrace") == by_perf
    assert refused <= old_kernel.refused
    samples = Counter()
    for row in recording.hotspots():
        samples[row.quality, *own_functions(row.stack, "busy")[-2:]] += row.samples
    assert {key for key, _ in samples.most_common(2)} == {
        ("complete", "spin", "main"),
        ("complete", "spin", "in_thread"),
    }


def test_before_3_4_sampling_is_a_gap(old_kernel, build):
    run = record(old_kernel.lab("3.2"), ["--cpu"], build("ports/busy.c", *FLAGS), "0.1")

    assert (run.status, run.stdout) == (0, "")
    assert run.gap_codes() == ["old-kernel", "polled"]


def test_before_4_1_probes_are_a_gap(old_kernel, root_lab, build):
    if "tracefs" not in Path("/proc/filesystems").read_text():
        pytest.skip("this kernel has no tracefs")
    flags = ["--trace", "kernel:sched:sched_switch", "--trace", "app:*"]
    run = record(old_kernel.lab("3.10"), flags, build("ports/events.c", *FLAGS), "alone")

    assert (run.status, run.stderr, run.gap_codes()) == (0, "", ["no-probes", "unmatched"])
    assert [row.count for row in run.recording.tracepoints()] == [3000]


def test_a_blocked_stack_without_process_vm_readv(old_kernel, root_lab, build):
    with subprocess.Popen([build("ports/busy.c", *FLAGS), "0"]) as process:
        try:
            wait_until(lambda: state(process.pid) == "S")
            done = old_kernel.lab("3.2").forktail("stacks", process.pid)
        finally:
            process.kill()

    assert done.returncode == 0, done.stderr
    assert "block" in done.stdout and "main" in done.stdout and "truncated" not in done.stdout
    assert "process_vm_readv" in old_kernel.refused
