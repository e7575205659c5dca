"""Drives service.c under `record --rotate`, and reads what it did back from chunks."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from support.lab import FORKTAIL, wait_until

import forktail
from forktail.recording.chunks import finished_chunks

RECORD = (FORKTAIL, "record")
FAST = ("-q", "--rotate", "100ms")
USUAL_GAPS = {"no-perf", "polled", "samples-lost", "throttled"}


def build_service(build, *flags):
    cflags = subprocess.check_output([FORKTAIL, "cflags"], text=True).strip()
    return build("rotation/service.c", cflags, *flags)


class Service:
    """`folder` is where its chunks are to appear."""

    def __init__(self, lab, folder, *command, env=None):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        options = lab.options(env, **pipes)
        self.process = subprocess.Popen(lab.argv(*command), process_group=0, **options)
        self.folder = folder
        self.tell("hello")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def tell(self, *lines):
        for line in lines:
            print(line, file=self.process.stdin, flush=True)
            self.pid = int(self.process.stdout.readline())

    @property
    def collector(self):
        return int(Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[1])

    def newest(self):
        chunks = finished_chunks(self.folder) if self.folder.exists() else []
        return number(chunks[-1]) if chunks else 0

    def rotate(self, times=3):
        """Of three, the last is a chunk that began after this call."""
        wanted = self.newest() + times
        wait_until(lambda: self.newest() >= wanted, 60)
        return self.folder / f"chunk-{wanted:08}"

    def finish(self):
        """Returns how many rounds it made."""
        output, self.said = self.process.communicate(timeout=100)
        assert self.process.returncode == 7, self.said
        return int(output)


def number(chunk):
    return int(chunk.name.removeprefix("chunk-"))


def sites(recording):
    """The allocations and the live bytes of each function of the program."""
    found = {}
    for site in recording.heap():
        if "service" in (site.stack[0].module or ""):
            found[site.stack[0].function] = site.allocations, site.live_bytes
    return found


def ticks(recording):
    return [event.fields["i"] for event in recording.events("app:tick")]


def samples(recording):
    return sum(each.samples for each in recording.hotspots())


def gaps(recording):
    return {gap.code for gap in recording.gaps()} - USUAL_GAPS


def assert_all_there(folder, rounds):
    whole = forktail.open(folder)
    assert ticks(whole) == list(range(rounds))
    assert sites(whole)["work"] == (rounds, 0)
    assert gaps(whole) == set() and whole.status == 7


def disk_bytes(folder):
    return int(subprocess.run(["du", "-sB1", folder], capture_output=True).stdout.split()[0])
