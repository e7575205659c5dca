"""Services that are running before forktail comes, and attaches to them."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from support.lab import FORKTAIL, Run, wait_until

from forktail.capture.control import refresh

PIPES = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
INCLUDE = f"-I{Path(__file__).parents[2] / 'native/include'}"


class Service:
    """A program that prints its pid once it is ready."""

    def __init__(self, lab, *command, **options):
        self.process = subprocess.Popen(
            lab.argv(*command), process_group=0, **lab.options(**PIPES, **options)
        )
        self.own_pid = int(self.line())
        self.pid = self.process.pid

    def line(self):
        line = self.process.stdout.readline()
        assert line, self.process.communicate()[1]
        return line.strip()

    def ask(self, line):
        print(line, file=self.process.stdin, flush=True)
        return self.line()

    def tell(self, *lines):
        assert [self.ask(line) for line in lines] == ["ok"] * len(lines)

    def finish(self):
        """Its status, and what else it printed."""
        stdout, stderr = self.process.communicate(timeout=30)
        return self.process.returncode, stdout, stderr

    def close(self):
        if self.process.poll() is None:
            os.killpg(self.pid, signal.SIGKILL)
        self.process.wait()
        for pipe in (self.process.stdin, self.process.stdout, self.process.stderr):
            with contextlib.suppress(OSError):
                pipe.close()


class Attach:
    """`record` on something that runs, from the moment that the agent is in it."""

    def __init__(self, lab, *flags, **options):
        self.lab, self.path = lab, lab.new_path()
        argv = lab.argv(FORKTAIL, "record", "-o", self.path, *flags)
        self.process = subprocess.Popen(argv, **lab.options(**PIPES, **options))
        wait_until(lambda: self.process.poll() is not None or refresh(self.path, with_totals=False))

    def collector(self):
        pid = self.process.pid
        return int(Path(f"/proc/{pid}/task/{pid}/children").read_text().split()[0])

    def finish(self):
        stdout, stderr = self.process.communicate(timeout=60)
        return Run(self.process.returncode, stdout, stderr, self.path)

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        return self.finish()

    def close(self):
        self.process.kill()
        self.process.communicate()


def changed_code(pid):
    """The files whose code or symbols are not, in the process, as they are on disk."""
    changed = set()
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, access, offset, _, _, *path = line.split()
            begin, end = (int(part, 16) for part in span.split("-"))
            if path[1:] or not path or path[0][0] != "/" or access[:2] != "r-":
                continue
            if "x" in access or int(offset, 16) == 0:
                with open(path[0], "rb") as file:
                    file.seek(int(offset, 16))
                    original = file.read(end - begin)
                with contextlib.suppress(OSError):  # it has been unloaded meanwhile
                    if os.pread(memory.fileno(), len(original), begin) != original:
                        changed.add(os.path.basename(path[0]))
    return changed


def descriptors(pid):
    return sorted(os.listdir(f"/proc/{pid}/fd"))


def tracer(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("TracerPid:")[1].split()[0])
