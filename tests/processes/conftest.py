import contextlib
import os
import signal
import subprocess

import pytest
from processes.tools import Live
from support.lab import FORKTAIL


@pytest.fixture(scope="session")
def program(build):
    return build("processes/steps.c", "-Wno-unused-result")


@pytest.fixture
def steps(program):
    """The command line for a script in the language of steps.c."""
    return lambda script: [program, *script.split()]


@pytest.fixture(params=["perf", "no-perf"])
def witness(request):
    """Variables that leave the collector with the kernel's account of the tree, or without."""
    return {"FORKTAIL_NO_PERF": "1" if request.param == "no-perf" else ""}


@pytest.fixture
def launch(lab):
    """Starts `record` in a group of its own, without waiting for it."""
    started = []

    def start(*command, flags=("-q",), **options):
        path = lab.new_path()
        argv = lab.argv(FORKTAIL, "record", "--heap", "-o", path, *flags, "--", *command)
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        started.append(subprocess.Popen(argv, process_group=0, **lab.options(**pipes, **options)))
        return Live(started[-1], path)

    yield start
    (lab.folder / "go").touch()  # what the scripts of a failed test may still await
    for process in started:
        if process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        process.wait()
