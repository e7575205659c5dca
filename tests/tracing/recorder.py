"""Records tracepoints through the real command, to the end or a step at a time."""

import os
import signal
import subprocess

from processes.tools import Live, state
from support.lab import FORKTAIL, Run, wait_until

ALL = ("--trace", "*")


def trace(lab, *command, flags=ALL, status=0, **options):
    path = lab.new_path()
    done = lab.forktail("record", "-q", "-o", path, *flags, "--", *command, **options)
    assert done.returncode == status, done.stderr
    return Run(done.returncode, done.stdout, done.stderr, path)


def events(run, name=None):
    return list(run.recording.events(name))


def names(run):
    return [event.name for event in events(run)]


def pairs(run):
    return [(event.name, event.fields) for event in events(run)]


def values(run, name, field="i"):
    return [event.fields[field] for event in events(run, name)]


def totals(run):
    return {row.name: (row.count, row.dropped) for row in run.recording.tracepoints()}


def functions(run, event):
    stack, complete = run.recording.event_stack(event.fields["forktail_stack"])
    assert complete
    return [frame.function for frame in stack]


def assert_own_context(run, name="app:tick"):
    """For events made by MARK."""
    found = events(run, name)
    assert found
    for event in found:
        assert all(event.context[key] == event.fields[key] for key in ("pid", "tid")), event


class Driven(Live):
    """driven.c under `record`, once the collector has heard of it."""

    @classmethod
    def start(cls, lab, program, flags):
        path = lab.new_path()
        argv = lab.argv(FORKTAIL, "record", "-q", "-o", path, *flags, "--", program)
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return cls(subprocess.Popen(argv, process_group=0, **lab.options(**pipes)), path)

    def tell(self, *lines):
        """Returns how many ticks have been evaluated."""
        for line in lines:
            print(line, file=self.process.stdin, flush=True)
            answer = self.line()
        return int(answer)

    def signal_collector(self, number):
        pid = self.collector()
        os.kill(pid, number)
        if number != signal.SIGCONT:
            wait_until(lambda: state(pid) == ("T" if number == signal.SIGSTOP else ""))
