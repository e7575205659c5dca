"""USDT probes and the kernel's tracepoints. tracefs is mounted only in a private namespace."""

import os
import re
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from attach.tools import Attach
from support.lab import FORKTAIL, KERNEL, Run, need, wait_until

import forktail

pytestmark = pytest.mark.slow

MOUNT = "mount -t tracefs none /sys/kernel/tracing"


@pytest.fixture
def lab(root_lab):
    need("unshare")
    root_lab.prefix = ["unshare", "--mount"]
    if root_lab.run("sh", "-c", f"{MOUNT} && test -e /sys/kernel/tracing/uprobe_events").returncode:
        pytest.skip("this kernel or container has no tracefs with uprobes")
    return root_lab


@pytest.fixture
def usdt(build):
    build.need("-include", "sys/sdt.h", what="sys/sdt.h")
    return lambda *flags: build("probes/usdt.c", *flags, name="a shop")


def trace(lab, flags, *command):
    path = lab.new_path()
    done = lab.forktail("record", "-o", path, *flags, "--", *command)
    return Run(done.returncode, done.stdout, done.stderr, path)


def is_before_6_12():
    return KERNEL < (6, 12)


def registered(lab):
    listing = lab.run("sh", "-c", f"{MOUNT} && cat /sys/kernel/tracing/uprobe_events").stdout
    return set(re.findall(r"^p:forktail_(\d+)_(\w+)/", listing, re.MULTILINE))


def left_behind(lab):
    """The list is the whole machine's, and another test's recorder may be at work."""
    ended = {(pid, key) for pid, key in registered(lab) if not os.path.exists(f"/proc/{pid}")}
    return ended & registered(lab)


@pytest.mark.parametrize("flags", [["-O0"], ["-O2"], ["-O2", "-static"]], ids="".join)
def test_usdt_probes_of_threads_and_children_have_their_arguments(lab, usdt, flags):
    before = left_behind(lab)
    run = trace(lab, ["--trace", "usdt:shop:*"], "env", usdt(*flags))

    assert run.status == 0, run.stderr
    main, thread, child = run.recording.events("usdt:shop:order")
    rest = {"arg1": -3, "arg2": 0xFEDCBA9876543210, "arg3": -7}
    assert [x.fields for x in (main, thread, child)] == [{"arg0": n, **rest} for n in (-1, 2, 3)]
    assert main.context["pid"] == thread.context["pid"] != thread.context["tid"]
    assert child.context["pid"] == run.recording.tree()[-1].pid != main.context["pid"]
    assert {x.context["procname"] for x in (main, thread, child)} == {"a shop"}
    counts = {row.name: row.count for row in run.recording.tracepoints()}
    assert counts == {"usdt:shop:order": 3, "usdt:shop:guarded": 1}
    assert left_behind(lab) <= before


def test_a_probe_stays_in_a_process_whose_thread_and_child_exit(lab, usdt):
    if is_before_6_12():
        pytest.skip("before Linux 6.12 the kernel may take it out")
    script = ["sh", "-c", 'for i in $(seq 200); do "$0"; done', usdt()]
    run = trace(lab, ["--trace", "usdt:shop:*"], *script)

    assert len(list(run.recording.events("usdt:shop:guarded"))) == 200


def test_a_kernel_that_may_stop_a_probe_in_a_descendant_is_a_gap(lab, build, usdt):
    if os.uname().machine != "x86_64":
        pytest.skip("the filter knows the system calls of x86")
    plain = trace(lab, ["--trace", "usdt:shop:*"], usdt())
    assert plain.gap_codes() == ["probes-may-stop"] * is_before_6_12()
    lab.prefix += [build("ports/old_kernel.c"), "6.11"]
    lab.env["REFUSED"] = str(lab.folder / "refused")

    assert trace(lab, ["--trace", "usdt:shop:*"], usdt()).gap_codes() == ["probes-may-stop"]
    alone = trace(lab, ["--trace", "usdt:shop:*", "--usdt-binary", usdt()], "true")
    assert alone.gap_codes() == []


@pytest.mark.parametrize("remedy", [[], ["-DSTAP_SDT_ARG_CONSTRAINT=nr"]], ids=["plain", "remedy"])
def test_an_argument_that_is_left_out_is_a_gap(lab, build, usdt, remedy):
    if os.uname().machine != "x86_64":
        pytest.skip("only x86 addresses an argument by its symbol")
    run = trace(lab, ["--trace", "usdt:chain:total"], build("probes/chain.c", "-O2", *remedy), 0)

    (event,) = run.recording.events()
    assert event.fields == ({"arg0": 1, "arg1": 7} if remedy else {"arg0": 1})
    assert run.gap_codes() == ([] if remedy else ["probe-fields-missing"])


def test_a_string_that_is_cut_is_a_gap(lab):
    run = trace(lab, ["--trace", "kernel:sched:sched_process_exec"], "/" * 2000 + "bin/true")
    assert run.gap_codes() == ["probe-fields-cut"]


def count_events(path):
    return len(list(forktail.open(path).events()))


def attach_to_chain(lab, build, mode, *flags):
    """Returns the recording, and how many of its events are from before the attach was complete."""
    chain = subprocess.Popen([build("probes/chain.c", "-O2"), mode], stdout=subprocess.PIPE)
    try:
        chain.stdout.readline()
        flags = ["-q", *flags, "--trace", "usdt:chain:link", "-p", chain.pid]
        with closing(Attach(lab, *flags)) as attach:
            early = wait_until(lambda: count_events(attach.path))
            wait_until(lambda: count_events(attach.path) > 2 * early + 40)
            return attach.stop().recording, early
    finally:
        chain.kill()
        chain.wait()  # the rest of a chain of processes ends when this one is gone
        chain.communicate()


@pytest.mark.parametrize(("mode", "rounds"), [("1", 3), ("2", 12)], ids=["threads", "slow-forks"])
def test_those_born_during_an_attach_fire_exactly_once(lab, build, usdt, mode, rounds):
    """Each fires, starts the next and ends, so one that is missed ends the events."""
    for _ in range(rounds):
        recording, early = attach_to_chain(lab, build, mode)
        numbers = [event.fields["arg0"] for event in recording.events()]
        later = numbers[early:]

        assert len(set(numbers)) == len(numbers)
        assert later == list(range(later[0], later[-1] + 1))


def test_a_chain_of_slow_forks_is_in_the_tree_or_is_a_gap(lab, build, usdt):
    """An attach may catch each generation in mid-fork, until it may give no more events."""
    for _ in range(12):
        recording, early = attach_to_chain(lab, build, "2", "--cpu")
        fired = {event.context["pid"] for event in list(recording.events())[early:]}
        missed = fired - {process.pid for process in recording.tree()}

        assert not missed or "threads-missed" in {gap.code for gap in recording.gaps()}


def test_a_binary_that_a_script_runs_must_be_named(lab, usdt):
    script = ["sh", "-c", f"'{usdt()}'"]
    refused = trace(lab, ["--trace", "usdt:shop:*"], *script)
    assert refused.status == 125 and "--usdt-binary" in refused.stderr
    assert not refused.path.exists()

    flags = ["--trace", "usdt:*", "--trace", "!*:order", "--usdt-binary", usdt()]
    names = [event.name for event in trace(lab, flags, *script).recording.events("usdt:shop:*")]
    assert names == ["usdt:shop:guarded"]


def test_probes_are_switched_by_control_and_spare_other_processes(lab, usdt):
    argv = [FORKTAIL, "record", "-q", "--trace", "usdt:shop:*", "-o", "rec", "--", usdt(), "wait"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(lab.argv(*argv), **lab.options(**pipes)) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        assert lab.run(usdt()).returncode == 0
        assert forktail.control(lab.folder / "rec", "disable", "usdt:shop:order")
        recorder.communicate("\n")

    assert [x.name for x in forktail.open(lab.folder / "rec").events()] == ["usdt:shop:guarded"]


@pytest.mark.parametrize("mounted", [True, False], ids=["mounted", "unmounted"])
def test_kernel_tracepoints_of_the_tree_have_their_fields(lab, mounted):
    if mounted:
        lab.prefix += ["sh", "-c", f'{MOUNT} && exec "$@"', "sh"]
    flags = ["--trace", "kernel:sched:sched_process_[ef][xo]*", "--trace", "kernel:*:sched_switch"]
    run = trace(lab, flags, "sh", "-c", "/bin/sleep 0.01; true")

    assert (run.status, run.gap_codes()) == (0, [])
    shell, sleeper = run.recording.tree()[0].pid, run.recording.tree()[-1].pid
    (fork,) = run.recording.events("*_fork")
    assert (fork.fields["parent_pid"], fork.fields["child_pid"]) == (shell, sleeper)
    assert list(run.recording.events("*_exec"))[-1].fields["filename"] == "/bin/sleep"
    switches = list(run.recording.events("*_switch"))
    assert all(x.fields["prev_pid"] == x.context["tid"] in (shell, sleeper) for x in switches)
    assert "sleep" in {x.fields["prev_comm"] for x in switches}
    assert "kernel:sched:sched_switch" in run.stderr


@pytest.mark.parametrize("reader", ["babeltrace", "babeltrace2"])
def test_babeltrace_reads_them(lab, reader):
    need(reader)
    run = trace(lab, ["--trace", "kernel:raw_syscalls:*"], "ls", "/")
    done = lab.run(reader, run.path / "events")

    assert (done.returncode, done.stderr) == (0, "")
    events = list(run.recording.events())
    assert len(done.stdout.splitlines()) == len(events) > 20
    assert {len(x.fields["args"]) for x in events if "args" in x.fields} == {6}


def test_under_overload_every_event_is_recorded_or_counted(lab):
    if KERNEL < (6,):
        pytest.skip("before Linux 6.0 the last losses are not counted")
    stop_the_collector = (
        "kill -STOP $PPID; dd if=/dev/zero of=/dev/null bs=1 count=20000; kill -CONT $PPID"
    )
    flags = ["--trace", "kernel:raw_syscalls:sys_enter", "-q"]
    runs = [
        trace(lab, [*flags, "--trace-buffer", size], "sh", "-c", stop_the_collector).recording
        for size in ("128K", "128M")
    ]

    lost = [sum(g.count for g in run.gaps() if g.code == "probes-dropped") for run in runs]
    fired = [len(list(run.events())) + count for run, count in zip(runs, lost, strict=True)]
    assert lost[0] > 30000 and lost[1] == 0
    assert fired[0] == pytest.approx(fired[1], abs=20)  # fork and exit records are lost too


def test_a_glob_that_matches_nothing_gets_the_nearest_names(lab):
    run = trace(lab, ["--trace", "kernel:sched:sched_swich"], "true")
    assert run.status == 125 and "the nearest are kernel:sched:sched_switch" in run.stderr


def test_an_ordinary_user_is_told_what_it_takes(user_lab):
    if os.access(Path("/sys/kernel/tracing/events"), os.R_OK) and os.geteuid():
        pytest.skip("this user may read tracefs")
    run = trace(user_lab, ["--trace", "kernel:sched:*"], "true")
    assert run.status == 125 and "run forktail with sudo" in run.stderr
