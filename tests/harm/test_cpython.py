"""CPython's own tests of the system's calls have the same results recorded as plain."""

import importlib.util
import os
import sys
from xml.etree import ElementTree

import pytest
from cpu.tools import PTRACE
from support.lab import FORKTAIL, Lab, need

import forktail

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1500)]

MODULES = {
    "processes": "subprocess os posix fork1 wait3 wait4 popen",
    "signals": "signal eintr threadsignals faulthandler",
    "threads": "threading thread",
    "sockets": "socket select poll epoll selectors",
    "I/O": "io fileio pty mmap fcntl",
}
# Some of them look up names, so they get a network of their own with only the loopback.
APART = ["unshare", "--net", "sh", "-c", 'busybox ip link set lo up && exec "$@"', "sh"]
# A worker inherits one descriptor, whose number the runner's threads race for. If it is 4, test_os
# finds no two free ones in a row, and skips tests. So the runner starts with the low ones taken.
RUNNER = "import os; [os.dup(0) for _ in range(64)]; import test.__main__"
# On a kernel without UDP-Lite these fail in a thread, which then races the runner for sys.stderr.
# If it wins, the runner reports none of the module's tests.
LEFT_OUT = ["--ignore", "*UDPLITE*"]
# These reach past the namespace, and wait for ever on a virtual machine that cannot call itself.
LEFT_OUT += ["--ignore", "*VSOCK*"]


def outcomes(lab, *recorder, **options):
    """Each test's name, and whatever is said of it but its output."""
    report = lab.new_path().with_suffix(".xml")
    modules = [f"test_{name}" for names in MODULES.values() for name in names.split()]
    flags = ["-j6", "--timeout=400", *LEFT_OUT, "--junit-xml", report]
    suite = [sys.executable, "-c", RUNNER, *flags, *modules]
    done = lab.run(*recorder, *suite, timeout=450, **options)
    assert report.exists(), done.stdout + done.stderr
    return {
        case.get("name"): {each.tag for each in case} & {"failure", "error", "skipped", "output"}
        for case in ElementTree.parse(report).iter("testcase")
    }


def test_the_results_are_the_same(any_lab):
    need("unshare", "busybox")
    if not importlib.util.find_spec("test.test_subprocess"):
        pytest.skip("missing tool: CPython's test package")
    lab = Lab(any_lab.folder, [*APART, *any_lab.prefix], any_lab.env["XDG_CACHE_HOME"])
    if lab.run("true").returncode:
        pytest.skip("needs the right to make a network namespace")
    plain = outcomes(lab)
    assert sum(not each for each in plain.values()) > 1500
    assert any(".test_socket." in name for name in plain), "a module that hangs reports nothing"

    # Root's second run is under --memcheck. The user's covers that sampler without it.
    checking = ["--memcheck", "--cpu"] if os.geteuid() == 0 and not any_lab.prefix else []
    for env, flags in (({}, []), (PTRACE, checking)):
        path = lab.new_path()
        assert outcomes(lab, FORKTAIL, "record", "-q", *flags, "-o", path, "--", env=env) == plain
        recording = forktail.open(path)
        assert len(recording.tree()) > 500 and recording.hotspots()
        assert recording.sampler.name == "ptrace" or not env
        assert not flags or recording.guarding().guarded_blocks > 100_000
        # Some of the tests crash a child on purpose.
        assert {error.kind for error in recording.errors()} == {"crash"}
        assert not {"call-cut", "privilege-lost"} & {gap.code for gap in recording.gaps()}
