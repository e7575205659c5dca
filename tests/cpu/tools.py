"""Ways to record CPU time, and to ask questions of the result."""

import contextlib
import os
import re
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

from processes.tools import Live
from support.lab import FORKTAIL, Run, wait_until

from forktail.capture.control import refresh

MS = 1_000_000
OPTIMISED = ("-O2", "-fomit-frame-pointer", "-fno-builtin")
PTRACE = {"FORKTAIL_NO_PERF": "1"}
FAST = ("-F", 2000)


def record(lab, *command, flags=FAST, quiet=True, **options):
    path = lab.new_path()
    flags = ["--cpu", "-o", path, *flags, *["-q"] * quiet]
    with contextlib.closing(Stage()) as stage:  # which leaves no spinning program behind
        process = stage.start(lab, FORKTAIL, "record", *flags, "--", *command, **options).process
        stdout, stderr = process.communicate(timeout=100)
    return Run(process.returncode, stdout, stderr, path)


def record_until_read(lab, *command, **options):
    """For stacks that are partly read later. The program waits until the collector has done so."""
    with contextlib.closing(Stage()) as stage:
        live, target = stage.launch(lab, *command, **options)
        target.ready()
        wait_until(lambda: refresh(live.path))
        return live.finish()


def functions(hotspot):
    """Innermost first, and without the kernel's."""
    return [frame.function for frame in hotspot.stack if frame.module != "[kernel]"]


def under(hotspots, *path):
    """Those whose stack has these functions in this order, from the inside out."""

    def has_path(hotspot):
        rest = iter(functions(hotspot))
        return all(name in rest for name in path)

    return list(filter(has_path, hotspots))


def at(hotspots, function):
    return [each for each in hotspots if functions(each)[:1] == [function]]


def time_of(rows):
    return sum(row.cpu_ns for row in rows)


def qualities(hotspots):
    return {hotspot.quality for hotspot in hotspots}


def share(part, whole):
    return time_of(part) / time_of(whole)


def complete_share(hotspots):
    return share([each for each in hotspots if each.quality == "complete"], hotspots)


def remainder(recording, kind, process=None):
    return time_of(each for each in recording.remainders(process) if each.kind == kind)


def is_sampled(hotspots, ms):
    """Whether they stand for that much work, once. Time stolen from a virtual machine counts."""
    return 0.6 * ms * MS <= time_of(hotspots) <= 1.6 * ms * MS


def thread_states(pid):
    """Each thread's state letter and tracer."""
    found = []
    for path in Path(f"/proc/{pid}/task").glob("*/status"):
        with contextlib.suppress(OSError):
            found.append(re.search(r"State:\t(.).*TracerPid:\t(\d+)", path.read_text(), re.S))
    return [(match[1], int(match[2])) for match in found]


@dataclass
class Target:
    """A program that says "ready" wherever it waits for a byte of input."""

    process: subprocess.Popen

    @property
    def pid(self):
        return self.process.pid

    def line(self):
        return self.process.stdout.readline().strip()

    def ready(self, count=1):
        assert [self.line() for _ in range(count)] == ["ready"] * count
        return self

    def go(self, count=1):
        self.process.stdin.write("." * count)
        self.process.stdin.flush()
        return self


class Stage:
    """Starts programs and recorders side by side, and ends whatever is left of them."""

    def __init__(self):
        self._started = []

    def _popen(self, lab, command, **options):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        options = lab.options(process_group=0, **pipes, **options)
        self._started.append(subprocess.Popen(lab.argv(*command), **options))
        return self._started[-1]

    def start(self, lab, *command, **options):
        return Target(self._popen(lab, command, **options))

    def recorder(self, lab, *arguments, prefix=(), **options):
        """Returns once recording has begun."""
        path = lab.new_path()
        process = self._popen(lab, [*prefix, FORKTAIL, "record", "-o", path, *arguments], **options)

        def has_begun():
            with contextlib.suppress(FileNotFoundError):
                return re.search(b"cycles|cpu-clock|ptrace", (path / "trace/spare").read_bytes())

        wait_until(lambda: has_begun() or process.poll() is not None)
        assert has_begun(), process.stderr.read()
        return Live(process, path)

    def attach(self, lab, target, *flags, **options):
        return self.recorder(lab, "-q", "-p", target.pid, *(flags or FAST), **options)

    def launch(self, lab, *command, flags=FAST, **options):
        live = self.recorder(lab, "-q", "--cpu", *flags, "--", *command, **options)
        return live, Target(live.process)

    def close(self):
        for process in self._started:
            if process.returncode is None:  # until it is reaped, the number is still ours
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            with contextlib.suppress(BrokenPipeError):
                process.stdin.close()
            process.stdout.close()
            process.stderr.close()
            process.wait()


def interrupt(live, number=signal.SIGINT):
    live.process.send_signal(number)
    return live.finish()
