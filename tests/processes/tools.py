"""Ways to look at a recorded tree, and at a `record` that is still running."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from support.lab import Run


def owners(run, *kinds):
    """The process of each leak, by size. No size may occur twice."""
    leaks = run.leaks(*kinds)
    assert len({leak.bytes for leak in leaks}) == len(leaks), leaks
    return {leak.bytes: run.recording.process(leak.process) for leak in leaks}


def outline(run):
    """A line for each process: its depth as indentation, its name, and how it ended."""
    tree = run.recording.tree()

    def lines(parent, depth):
        for process in tree:
            if process.parent == parent:
                yield f"{' ' * depth}{process.name} {ending(process)}"
                yield from lines(process.id, depth + 1)

    return list(lines(None, 0))


def ending(process):
    end = process.end
    if not end:
        return "?"
    return "exec" if end.exec else f"signal {end.signal}" if end.signal else f"code {end.code}"


def state(pid):
    """The letter that ps shows, or "" once the process has ended."""
    try:
        letter = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][:1]
    except (FileNotFoundError, ProcessLookupError):
        return ""
    return letter.strip("ZX")


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


@dataclass
class Live:
    process: subprocess.Popen
    path: Path

    def line(self):
        return self.process.stdout.readline().strip()

    def collector(self):
        (pid,) = children(self.process.pid)
        return pid

    def finish(self):
        self.process.stdin.close()
        stdout, stderr = self.process.stdout.read(), self.process.stderr.read()
        return Run(self.process.wait(), stdout, stderr, self.path)
