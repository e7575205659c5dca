import contextlib
import os
import signal
import subprocess

import pytest
from support.lab import FORKTAIL
from tracing.recorder import ALL, Driven


@pytest.fixture(scope="session")
def cflags():
    return subprocess.check_output([FORKTAIL, "cflags"], text=True).strip()


@pytest.fixture(scope="session")
def traced(build, cflags):
    """Builds one of tests/programs/tracing."""
    return lambda source, *flags, **others: build(f"tracing/{source}", cflags, *flags, **others)


@pytest.fixture
def drive(traced):
    started = []

    def start(lab, *flags):
        started.append(Driven.start(lab, traced("driven.c"), flags or ALL))
        started[-1].tell("tick 0")
        return started[-1]

    yield start
    for live in started:
        if live.process.poll() is None:
            with contextlib.suppress(OSError, ValueError):
                live.signal_collector(signal.SIGCONT)
            os.killpg(live.process.pid, signal.SIGKILL)
        live.process.wait()
