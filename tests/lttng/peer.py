"""An LTTng session daemon of the test's own, and what babeltrace2 prints of a trace."""

import contextlib
import re
import signal
import subprocess

from support.lab import need, wait_until


class Daemon(contextlib.AbstractContextManager):
    def __init__(self, lab):
        self._lab = lab
        self.trace = lab.folder / "lttng-trace"
        argv = lab.argv("lttng-sessiond", "--no-kernel", "--quiet")
        self.process = subprocess.Popen(argv, **lab.options(stdin=subprocess.DEVNULL))

    def __enter__(self):
        wait_until(lambda: not self._lab.run("lttng", "--no-sessiond", "list").returncode)
        return self

    def __exit__(self, *_):
        self.process.send_signal(signal.SIGCONT)
        self.process.terminate()
        self.process.wait()

    def tell(self, *arguments):
        done = self._lab.run("lttng", "--no-sessiond", *arguments)
        assert done.returncode == 0, done.stderr

    @contextlib.contextmanager
    def session(self, *rule):
        self.tell("create", "peer", f"--output={self.trace}")
        self.tell("enable-event", "-u", *rule)
        self.tell("add-context", "-u", "-t", "vpid", "-t", "vtid", "-t", "procname")
        self.tell("start")
        yield
        self.tell("destroy")


def printed(lab, trace):
    """Each event's line with its level, but without its time, and its CPU, which only LTTng has."""
    need("babeltrace2")
    done = lab.run("babeltrace2", "--no-delta", "--fields=loglevel", trace)
    assert (done.returncode, done.stderr) == (0, "")
    return [
        re.sub(r"^\[.*?\] |\{ cpu_id = -?\d+ \}, ", "", line) for line in done.stdout.splitlines()
    ]
