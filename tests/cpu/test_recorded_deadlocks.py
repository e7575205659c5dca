"""Deadlocks in the course of a recording with --off-cpu."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from attach.tools import Attach
from processes.tools import children
from support.lab import need, wait_until
from support.pages import payload

import forktail

pytestmark = pytest.mark.slow

EXAMPLE = str(Path(__file__).parents[2] / "examples/deadlock.c")


def test_one_that_is_killed_before_the_end_is_in_every_output(lab, build):
    recorder = Attach(lab, "--off-cpu", "--", build(EXAMPLE, name="bank"))
    try:
        ((pid, other),) = wait_until(lambda: forktail.open(recorder.path).deadlocks(), seconds=60)
        os.kill(pid, signal.SIGKILL)
        run = recorder.finish()
    finally:
        recorder.close()

    assert run.stderr.splitlines()[2] == f"Deadlock: 2 threads of pid {pid}"
    assert "19 | pthread_mutex_lock(&accounts);" in run.stderr
    assert lab.json("report", run.path)["deadlocks"] == [[pid, other]]
    rows = forktail.query("select tid, name, owner, function from deadlocks", run.path).rows
    assert list(rows) == [(pid, "accounts", other, "audit"), (other, "journal", pid, "transfer")]
    assert lab.forktail("html", run.path, "-o", "page.html").returncode == 0
    sentence = f"bank ({other}) waits for the mutex journal, held by bank ({pid})"
    assert sentence in payload(lab.folder / "page.html")["notices"]


@pytest.mark.parametrize("is_stuck", [True, False])
def test_a_full_pipe_is_judged_when_the_recording_ends(lab, is_stuck):
    """The parent waits for its child, and is the only reader unless it has a second child."""
    need("perl")
    script = f"""
        pipe(R, W); $| = 1;
        if (!fork) {{ close R; print "ready\\n"; syswrite W, "x" x 1e6; exit }}
        close W; {"" if is_stuck else "fork or sleep 999;"} wait
    """
    command = lab.argv("perl", "-e", script)
    with subprocess.Popen(command, **lab.options(stdout=subprocess.PIPE, process_group=0)) as tree:
        try:
            assert tree.stdout.readline() == "ready\n"
            wait_until(lambda: len(children(tree.pid)) == 2 - is_stuck)
            if is_stuck:
                wait_until(lambda: forktail.stacks(tree.pid).deadlocks())
            recording = forktail.record(
                pids=[tree.pid], off_cpu=True, duration=0.2, output=lab.new_path()
            )
            members = [tree.pid, *children(tree.pid)]
        finally:
            os.killpg(tree.pid, signal.SIGKILL)
    assert list(map(sorted, recording.deadlocks())) == [sorted(members)] * is_stuck
