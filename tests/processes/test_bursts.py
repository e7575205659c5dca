"""Thousands of processes that start at once are all recorded, even if the collector lags."""

import os
import resource
import signal
from collections import Counter
from pathlib import Path

import pytest
from processes.tools import ending
from support.kits import install_kit
from support.lab import FORKTAIL, Run, need, wait_until

import forktail
from forktail.capture.control import refresh

WHILE_STOPPED = ["sh", "-c", 'kill -STOP $PPID; "$@"; kill -CONT $PPID', "sh"]
GATE = ["-q", "--fail-on-leak"]


@pytest.fixture(scope="module")
def burst(build):
    return build("processes/burst.c")


def record_with_limit(lab, descriptors, *command, **options):
    """The hard limit is lowered too, and for the collector too."""
    limited, path = ["sh", "-c", f'ulimit -n {descriptors} && exec "$@"', "sh"], lab.new_path()
    done = lab.run(*limited, FORKTAIL, "record", "--heap", *GATE, "-o", path, *command, **options)
    return Run(done.returncode, done.stdout, done.stderr, path)


def assert_all_recorded(run, count):
    assert (run.status, run.sizes("lost")[64], run.gap_codes("burst")) == (23, count, [])
    tree = run.recording.tree("burst")
    assert {process.heap for process in tree} == {"recorded"}
    assert Counter(map(ending, tree))["code 0"] == count + 1
    leaks = [leak for leak in run.leaks("lost") if leak.bytes == 64]
    assert {leak.stack[0].function for leak in leaks} == {"lose"}


def test_more_children_than_descriptors_while_the_collector_is_stopped(lab, burst, witness):
    run = record_with_limit(lab, 256, *WHILE_STOPPED, burst, 400, "fork", env=witness)
    assert_all_recorded(run, 400)


@pytest.mark.slow
def test_2500_children_at_once(lab, burst, witness):
    assert_all_recorded(lab.record(burst, 2500, "fork", flags=GATE, env=witness), 2500)


@pytest.mark.slow
def test_1500_children_of_a_user_with_1024_descriptors(user_lab, burst, witness):
    assert_all_recorded(record_with_limit(user_lab, 1024, burst, 1500, "fork", env=witness), 1500)


@pytest.mark.slow
@pytest.mark.timeout(600)  # for a kit that is not built yet
@pytest.mark.parametrize("flags", [[], ["-m32"]], ids=["own", "m32"])
def test_programs_that_start_while_the_collector_is_stopped(lab, build, flags):
    if flags:
        build.need(*flags)
        install_kit("i386-gnu", lab.env["XDG_CACHE_HOME"], agent_only=True)
    command = [*WHILE_STOPPED, build("processes/burst.c", *flags), 400, "exec"]
    run = lab.record(*command, flags=GATE, env={"FORKTAIL_NO_PERF": "1"})

    assert_all_recorded(run, 400)
    assert len(run.recording.tree("burst")) == 1 + 2 * 400


@pytest.mark.slow
@pytest.mark.parametrize(
    "prefix", [[], ["unshare", "--pid", "--fork", "--mount-proc"]], ids=["user", "pids"]
)
def test_root_fetches_the_segments_of_another_users_children(root_lab, launch, burst, prefix):
    need("unshare")
    if root_lab.run(*prefix, "sh", "-c", "cat /proc/$$/map_files/* >/dev/null").returncode:
        pytest.skip("this root may not open mapped files, or make namespaces")
    live = launch(
        "sh",
        "-c",
        'kill -STOP $PPID; exec "$@"',
        "sh",
        *prefix,
        burst,
        400,
        "fork",
        65534,
        flags=GATE,
    )
    try:
        assert live.line() == "lost"
    finally:
        os.kill(live.collector(), signal.SIGCONT)
    wait_until(lambda: len(forktail.open(live.path).usage("burst")) == 401)

    assert_all_recorded(live.finish(), 400)


def test_each_child_that_is_missed_is_missing(root_lab, burst, witness):
    """Another user may not open the annex, and these have ended when the collector looks."""
    flags = [*GATE, "--leak-kinds", "possible"]
    run = root_lab.record(*WHILE_STOPPED, burst, 400, "fork", 65534, flags=flags, env=witness)

    children = run.recording.tree("burst")[1:]
    missing = {process.id for process in children if process.heap == "missing"}
    leaking = {leak.process for leak in run.leaks("lost") if leak.bytes == 64}
    assert missing and leaking and len(missing) + len(leaking) == len(children) == 400
    assert {gap.process for gap in run.recording.gaps() if gap.code == "no-collector"} == missing
    assert run.status == 24


@pytest.mark.slow
def test_each_child_that_the_collector_cannot_map_is_missing(launch, burst):
    """It has address space for a dozen more segments, and must keep some for its own memory."""
    need("prlimit")
    size = '$(($(cut -d" " -f1 /proc/$PPID/statm) * $(getconf PAGESIZE) + (8 << 20)))'
    script = f'prlimit --pid $PPID --as={size} && exec "$@"'
    flags = [*GATE, "--leak-kinds", "possible"]
    live = launch("sh", "-c", script, "sh", burst, 100, "fork", flags=flags)
    assert live.line() == "lost"
    wait_until(lambda: refresh(live.path, with_totals=False))  # it has met them all alive
    limit, _ = resource.prlimit(live.collector(), resource.RLIMIT_AS)
    pages = int(Path(f"/proc/{live.collector()}/statm").read_text().split()[0])
    assert limit - pages * resource.getpagesize() > 1 << 20
    run = live.finish()

    missing = {gap.process for gap in run.recording.gaps() if gap.code == "collector-full"}
    assert missing and len(missing) + run.sizes("lost")[64] == 100
    assert {run.recording.process(id).heap for id in missing} == {"missing"}
    assert run.status == 24
