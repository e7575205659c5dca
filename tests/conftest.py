import gc
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support import newest
from support.lab import AS_NOBODY, FORKTAIL, Builder, Lab, wait_until
from support.order import longest_first

pytest.register_assert_rewrite("ports.checks", "relay.tools", "verdicts.lives")


def _open_folder(parent=None):
    """pytest's own folders are closed to other users."""
    folder = Path(tempfile.mkdtemp(prefix="forktail-test-", dir=parent))
    folder.chmod(0o777)
    return folder


@pytest.fixture(scope="session")
def workshop():
    folder = _open_folder()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(_open_folder(folder)))
        yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def newest_libraries(workshop):
    return newest.copy_libraries(_open_folder(workshop))


@pytest.fixture(scope="session")
def build_newest(workshop, newest_libraries):
    """Its programs run on the glibc, and with the allocators, of Debian's testing packages."""
    return Builder(_open_folder(workshop), newest.linking(newest_libraries))


@pytest.fixture(scope="session")
def build_local(workshop):
    """For programs that this machine's own loader or valgrind must be able to run."""
    return Builder(_open_folder(workshop))


@pytest.fixture(scope="session")
def build(request):
    is_newest = request.config.getoption("newest_libc")
    return request.getfixturevalue("build_newest" if is_newest else "build_local")


@pytest.fixture
def lab(workshop):
    """As whoever runs the tests."""
    return Lab(_open_folder(workshop), [], os.environ["XDG_CACHE_HOME"])


@pytest.fixture
def root_lab(lab):
    if os.geteuid() != 0:
        pytest.skip("needs root")
    return lab


@pytest.fixture(scope="session")
def nobodys_cache(workshop):
    trial = subprocess.run([*AS_NOBODY, FORKTAIL, "--version"], capture_output=True, text=True)
    if trial.returncode:
        pytest.skip(f"cannot run as an ordinary user: {trial.stderr.strip().splitlines()[-1]}")
    return _open_folder(workshop)


@pytest.fixture
def user_lab(request, workshop):
    if os.geteuid() != 0:
        return request.getfixturevalue("lab")
    return Lab(_open_folder(workshop), AS_NOBODY, request.getfixturevalue("nobodys_cache"))


@pytest.fixture(
    params=["root", pytest.param("user", marks=[pytest.mark.slow] * (not os.geteuid()))]
)
def any_lab(request):
    """Once as root and once as an ordinary user. Root's quick run leaves out the second."""
    return request.getfixturevalue(f"{request.param}_lab")


@pytest.fixture
def group():
    """A new cgroup, for the test's own children."""
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    roots = [fields[1] for fields in mounts if fields[2] == "cgroup2"]
    own = Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip()
    if os.geteuid() or not roots:
        pytest.skip("needs root, and a cgroup2 mount")
    try:
        folder = Path(tempfile.mkdtemp(prefix="forktail-test-", dir=roots[0] + own))
    except OSError as error:
        pytest.skip(f"cannot create a cgroup: {error.strerror}")
    folder.chmod(0o755)
    yield folder
    wait_until(lambda: "populated 0" in (folder / "cgroup.events").read_text())
    folder.rmdir()


def pytest_configure(config):
    config.option.loadscopereorder = False  # xdist would go by the number of tests alone
    # A script's background job ignores these, and so would every program that a test starts.
    for number, handler in (
        (signal.SIGINT, signal.default_int_handler),
        (signal.SIGQUIT, signal.SIG_DFL),
    ):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, handler)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """To rewrite the assertions takes seconds, so they are kept whatever the environment says."""
    gc.disable()
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "dont_write_bytecode", False)
            return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        items[:] = longest_first(items)


def pytest_addoption(parser):
    parser.addoption(
        "--require-tools", action="store_true", help="fail tests that skip for a missing tool"
    )
    parser.addoption(
        "--newest-libc", action="store_true", help="run test programs on DEBIAN_TESTING's glibc"
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    reason = report.longrepr[-1] if report.skipped and isinstance(report.longrepr, tuple) else ""
    if "missing tool: " in reason and item.config.getoption("require_tools"):
        report.outcome, report.longrepr = "failed", reason
    return report
