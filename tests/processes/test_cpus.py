"""Perf events are on every online CPU, and no other. The lists are made up in a mount namespace."""

import os
import subprocess
from pathlib import Path

import pytest
from support.kits import build_kit
from support.lab import FORKTAIL, Run, need, wait_until

from forktail.capture.control import refresh

CPUS = sorted(os.sched_getaffinity(0))
FIRST, LAST = CPUS[0], CPUS[-1]
ONLINE = Path("/sys/devices/system/cpu/online")
COVER = "mount --bind cpu /sys/devices/system/cpu"
ON_FIRST = ["taskset", "-c", FIRST]
SPIN = ["sh", "-c", "i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done; /bin/true; :"]
COUNT_RINGS = ["sh", "-c", "grep -c perf_event /proc/$PPID/maps"]


@pytest.fixture
def lab(root_lab):
    need("unshare", "mount", "taskset")
    if FIRST == LAST:
        pytest.skip("needs two CPUs")
    if root_lab.run("unshare", "--mount", "true").returncode:
        pytest.skip("cannot make a mount namespace")
    if root_lab.record("true").recording.gaps():
        pytest.skip("perf events are denied")
    (root_lab.folder / "cpu").mkdir()
    return root_lab


def pretend(lab, script=COVER, **lists):
    for name, text in lists.items():
        (lab.folder / "cpu" / name).write_text(f"{text}\n")
    lab.prefix = ["unshare", "--mount", "sh", "-c", f'{script} && exec "$@"', "sh"]


def record(lab, front, *command):
    path = lab.new_path()
    done = lab.run(*front, "--cpu", "-o", path, "--", *command)
    return Run(done.returncode, done.stdout, done.stderr, path)


def assert_the_last_cpu_is_watched(lab, front):
    run = record(lab, [*ON_FIRST, *front], "taskset", "-c", LAST, *SPIN)

    assert run.recording.tree("true") and not {"polled", "new-cpu"} & set(run.gap_codes())
    assert sum(each.samples for each in run.recording.hotspots("sh")) > 10


@pytest.mark.slow
@pytest.mark.timeout(600)  # for a kit that is not built yet
def test_a_musl_collector_on_one_cpu_watches_the_others(lab):
    collector = build_kit(f"{os.uname().machine}-musl") / "forktail-collect"
    assert_the_last_cpu_is_watched(lab, [collector])


@pytest.mark.slow
@pytest.mark.parametrize(
    "script",
    ["mount -t tmpfs none /sys", "mount -t tmpfs none /sys && mount --bind /dev/null /proc/stat"],
    ids=["no-sys", "nor-proc-stat"],
)
def test_without_the_lists(lab, script):
    pretend(lab, script)
    assert_the_last_cpu_is_watched(lab, [FORKTAIL, "record"])


@pytest.mark.slow
def test_a_list_with_holes_and_cpus_that_are_not_there(lab):
    pretend(lab, online=f"{FIRST},{LAST}-{LAST},5000-5003", possible="0-5003")
    assert_the_last_cpu_is_watched(lab, [FORKTAIL, "record"])


def test_cpus_that_are_only_possible_get_no_rings(lab):
    plain = record(lab, [FORKTAIL, "record"], *COUNT_RINGS)
    pretend(lab, online=ONLINE.read_text().strip(), possible="0-4095")
    run = record(lab, [FORKTAIL, "record"], *COUNT_RINGS)

    assert run.stdout == plain.stdout and "polled" not in run.gap_codes()


def test_an_offline_cpu_gets_no_rings_and_is_a_gap_once_it_is_online(lab):
    possible = ONLINE.with_name("possible").read_text().strip()
    pretend(lab, online=FIRST, possible=possible)
    front = [*ON_FIRST, FORKTAIL, "record"]
    offline = record(lab, front, *COUNT_RINGS)
    assert offline.stdout == "3\n" and "new-cpu" not in offline.gap_codes()  # one of each kind

    run = record(lab, front, "sh", "-c", f"echo {FIRST},{LAST} >cpu/online")
    (gap,) = (gap for gap in run.recording.gaps() if gap.code == "new-cpu")
    assert gap.reason.endswith(f"CPU {LAST}") and "CPU came online" in run.stderr


def test_a_cgroup_is_watched_as_a_whole_while_cpus_are_offline(lab, group):
    pretend(lab, online=ONLINE.read_text().strip(), possible="0-4095")
    path = lab.new_path()
    argv = lab.argv(FORKTAIL, "record", "-q", "--cpu", "-o", path, "--cgroup", group)
    with subprocess.Popen(argv, **lab.options()) as recorder:
        wait_until(lambda: recorder.poll() is not None or refresh(path, with_totals=False))
        lab.run("sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', group, *SPIN)
        recorder.terminate()

    run = Run(recorder.returncode, "", "", path)
    assert run.recording.tree("true") and not {"polled", "cgroup-members"} & set(run.gap_codes())
