"""shop.c under `record`, firing once for each line that it is told."""

import subprocess

from support.lab import FORKTAIL
from tracing.recorder import Driven


class Steps(Driven):
    @classmethod
    def start(cls, lab, shop, *flags, env=None):
        path = lab.new_path()
        argv = lab.argv(FORKTAIL, "record", "-q", "-o", path, *flags, "--", shop, "steps")
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return cls(subprocess.Popen(argv, **lab.options(env, **pipes)), path)
