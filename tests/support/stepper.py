"""An attach to growth/stepper.c, which allocates when it is told to."""

import subprocess
from contextlib import closing, contextmanager

from attach.tools import INCLUDE, Attach

OLD, KEPT, LOST = 70_000, 5000, 777


@contextmanager
def attached_stepper(lab, build):
    """It has OLD bytes from before the attach, and has since kept KEPT and lost LOST."""
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen([build("growth/stepper.c", INCLUDE)], **lab.options(**pipes)) as child:

        def tell(*lines):
            for line in lines:
                print(line, file=child.stdin, flush=True)
                assert child.stdout.readline()

        tell(f"early {OLD}")
        with closing(Attach(lab, "-p", child.pid, "--heap", "--trace", "app:*", "-q")) as attach:
            tell(f"late {KEPT}", f"lose {LOST}", "tick")
            yield attach
