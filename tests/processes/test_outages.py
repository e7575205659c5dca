"""The program never depends on the collector, and what was written opens."""

import os
import signal
import sys

import pytest
from processes.tools import owners
from support.lab import FORKTAIL, Run, need

from forktail.installation import COLLECTOR, native_file

pytestmark = pytest.mark.slow

BURST = " ".join(f"fork [ leak {n} ] spawn [ leak {n + 1} ]" for n in range(1000, 1400, 2))


def test_a_stopped_collector(lab, launch, steps, witness):
    live = launch(*steps(f"leak 101 say ready await go {BURST} say done end exit 3"), env=witness)
    live.line()
    collector = live.collector()
    os.kill(collector, signal.SIGSTOP)
    try:
        (lab.folder / "go").touch()
        assert live.line() == "done"
    finally:
        os.kill(collector, signal.SIGCONT)
    run = live.finish()

    assert (run.status, run.stdout, run.stderr) == (3, "", "")
    found = owners(run, "lost")
    assert sorted(found) == [101, *range(1000, 1400)]
    assert set(run.gap_codes()) <= {"notices-lost"}  # the kernel's own ring may fill


def test_a_killed_collector(lab, launch, steps):
    script = "leak 101 say ready await go fork [ leak 102 ] spawn [ say done ] end exit 3"
    live = launch(*steps(script))
    live.line()
    os.kill(live.collector(), signal.SIGKILL)
    (lab.folder / "go").touch()
    run = live.finish()

    assert (run.status, run.stdout) == (3, "done\n")
    assert "the collector was killed" in run.stderr
    assert "cut-short" in run.gap_codes()


@pytest.mark.parametrize(
    "front", [[FORKTAIL, "record"], [native_file(COLLECTOR)]], ids=["cli", "kit"]
)
def test_a_collector_that_is_killed_as_the_command_starts(lab, front):
    """On one CPU, and with no preemption at a wake-up, the command gets ahead of the collector."""
    need("taskset", "chrt")
    ahead = ["taskset", "-c", min(os.sched_getaffinity(0)), "chrt", "--batch", 0]
    for path in [lab.new_path() for _ in range(3)]:
        done = lab.run(*ahead, *front, "--heap", "-o", path, "sh", "-c", "kill -9 $PPID; exit 3")

        assert done.returncode == 3 and "the collector was killed" in done.stderr
        assert "cut-short" in Run(3, "", "", path).gap_codes()


def test_a_full_disk(lab, steps):
    need("unshare")
    (lab.folder / "small").mkdir()
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mount = "mount -t tmpfs -o size=64k tmpfs small"
    if lab.run(*private, mount).returncode:
        pytest.skip("this machine refuses mount namespaces")
    script = f'{mount}; "$@"; status=$?; cp -r small/out .; exit $status'
    record = [FORKTAIL, "record", "-o", "small/out", "--", *steps(f"{BURST} say done end exit 3")]
    done = lab.run(*private, script, "sh", *record)

    assert (done.returncode, done.stdout) == (3, "done\n")
    assert "No space left on device" in done.stderr and "Traceback" not in done.stderr
    run = Run(3, "", "", lab.folder / "out")
    assert {"cut-short", "unwritten"} & set(run.gap_codes())
    assert run.recording.tree()


def test_a_stopped_collector_leaves_the_program_its_own_descriptor_passing(user_lab, program):
    """Descriptors in flight count against their sender's user, up to its limit on open files."""
    script = f"""
import os, signal, socket, subprocess, resource
resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
os.kill(os.getppid(), signal.SIGSTOP)
try:
    subprocess.run([{str(program)!r}, *"fork [ leak 1 ]".split() * 600], check=True)
    ours, theirs = socket.socketpair()
    socket.send_fds(ours, [b"x"], [0])
finally:
    os.kill(os.getppid(), signal.SIGCONT)
"""
    run = user_lab.record(sys.executable, "-IS", "-c", script)

    assert (run.status, run.stderr) == (0, "")
    assert run.sizes("lost", process="steps")[1] == 600


def test_a_hang_up_that_the_kernel_reports_ahead_of_an_agents_message(lab, steps):
    """The kernel does that if the collector is preempted in mid-read. Here strace does it."""
    need("strace")
    strace = ["strace", "-f", "-o", "calls", "-e", "recvmsg", "--inject=recvmsg:retval=0:when=1"]
    path = lab.new_path()
    done = lab.run(*strace, FORKTAIL, "record", "--heap", "-o", path, "--", *steps("leak 101"))
    run = Run(done.returncode, done.stdout, done.stderr, path)

    assert "(INJECTED)" in (lab.folder / "calls").read_text()
    assert (run.status, run.gap_codes(), list(owners(run, "lost"))) == (0, [], [101])
