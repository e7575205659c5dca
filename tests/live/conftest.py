import contextlib
import os
import shutil
import signal
import subprocess

import pytest
from processes.tools import Live
from support.lab import FORKTAIL


class Stepper(Live):
    def tell(self, *lines):
        for line in lines:
            print(line, file=self.process.stdin, flush=True)
            assert self.line()


@pytest.fixture(scope="session")
def stepper_program(build):
    cflags = subprocess.check_output([FORKTAIL, "cflags"], text=True).strip()
    return build("growth/stepper.c", cflags)


@pytest.fixture
def start(lab, stepper_program):
    """Records a copy of stepper.c, which waits to be told what to do."""
    started = []

    def start(*flags, arguments=()):
        path, program = lab.new_path(), shutil.copy(stepper_program, lab.folder)
        argv = lab.argv(FORKTAIL, "record", "-q", "-o", path, *flags, "--", program, *arguments)
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        started.append(
            Stepper(subprocess.Popen(argv, process_group=0, **lab.options(**pipes)), path)
        )
        started[-1].tell("early 1001")
        return started[-1]

    yield start
    for each in started:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(each.process.pid, signal.SIGKILL)
        each.process.wait()
