"""Records growth/workers.c a step at a time, under a collector whose clock moves with the steps."""

import os
import subprocess

import forktail
from forktail.capture.control import refresh
from support.lab import FORKTAIL, wait_until

STEPS = 40
# So long that the real time of a step is nothing beside it, however busy the machine is.
STEP_SECONDS = 100


def stepped_workers(lab, build, *arguments):
    """The recording ends while the workers run on."""
    (later := lab.new_path()).touch()
    env = {"LD_PRELOAD": build("growth/later.c", "-shared", "-fPIC"), "LATER": later}
    path, pipes = lab.new_path(), dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    argv = [FORKTAIL, "record", "-q", "--heap", "-o", path, "--", build("growth/workers.c")]
    with subprocess.Popen([*argv, *arguments], **lab.options(env, **pipes)) as child:
        for step in range(1, STEPS + 1):
            print(file=child.stdin, flush=True)
            assert child.stdout.readline() == "ok\n"
            os.truncate(later, step * STEP_SECONDS)
            wait_until(lambda: refresh(path, with_totals=False))
        forktail.control(path, "stop")
    return forktail.open(path)
