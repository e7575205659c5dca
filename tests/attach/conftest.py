import contextlib
import os
import subprocess

import pytest
from attach.tools import INCLUDE, Attach, Service


@pytest.fixture(autouse=True, scope="session")
def may_trace_siblings():
    with contextlib.suppress(OSError), open("/proc/sys/kernel/yama/ptrace_scope") as scope:
        if int(scope.read()) > (2 if os.geteuid() == 0 else 0):
            pytest.skip("Yama forbids attaching here")


@pytest.fixture(scope="session")
def build_service(build):
    def built(*flags):
        probe = subprocess.run(
            ["cc", "-E", "-include", "sys/sdt.h", "-xc", os.devnull], capture_output=True
        )
        if probe.returncode:
            pytest.skip("missing tool: sys/sdt.h")
        return build("attach/service.c", INCLUDE, *flags)

    return built


@pytest.fixture(scope="session")
def program(build_service):
    return build_service()


@pytest.fixture(scope="session")
def storm(build):
    """Its command line, for a mode."""
    maker = build("attach/maker.c", "-shared", "-fPIC", name="maker.so")
    return lambda mode, *flags: [build("attach/storm.c", "-O2", *flags), mode, maker]


@pytest.fixture
def cleanup():
    with contextlib.ExitStack() as stack:
        yield lambda thing: stack.enter_context(contextlib.closing(thing))


@pytest.fixture
def start(cleanup):
    return lambda lab, *command, **options: cleanup(Service(lab, *command, **options))


@pytest.fixture
def attach(cleanup):
    def attached(lab, pid, *flags, **options):
        return cleanup(Attach(lab, "-p", pid, *(flags or ("--heap", "-q")), **options))

    return attached
