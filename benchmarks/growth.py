"""What the timeline of sites and the live view cost, and how soon a leak heads the list."""

from __future__ import annotations

import contextlib
import os
import pty
import select
import shutil
import subprocess
import sys
import termios
import time
from collections.abc import Iterator
from pathlib import Path

from harness import FORKTAIL, HERE, Bench, main, table

import forktail

SECONDS = 30
SERVICE = HERE.parent / "tests/programs/growth/service.c"


@contextlib.contextmanager
def service(bench: Bench, sites: int, seconds: int, *flags: str) -> Iterator[int]:
    """Gives the collector's pid. Requests are in flight at `sites` stacks, and one more leaks."""
    program = bench.folder / "service"
    subprocess.run(["cc", "-g", f"-DCROWD={sites}", SERVICE, "-o", program], check=True)
    shutil.rmtree(bench.recording, ignore_errors=True)
    record = [FORKTAIL, "record", "-q", *flags, "-o", str(bench.recording), "--"]
    with subprocess.Popen([*record, program, str(seconds), "leak"]) as child:
        while not (bench.recording / "control").exists():
            time.sleep(0.01)
        yield int(Path(f"/proc/{child.pid}/task/{child.pid}/children").read_text().split()[0])


def cpu_seconds(pid: int) -> float:
    """With the children that it has waited for."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def own_memory(pid: int) -> str:
    status = Path(f"/proc/{pid}/status").read_text()
    return f"{int(status.partition('RssAnon:')[2].split()[0]) / 1024:.1f} MiB"


def first_for_good(recording: forktail.Recording) -> str:
    """The time from which the leak heads the list at every second."""

    def is_first(seconds: int) -> bool:
        sites = recording.growth(end_ns=recording.start_ns + seconds * 10**9, top=1)
        return any(site.stack[0].function == "remember_session" for site in sites)

    misses = [seconds for seconds in range(SECONDS + 1) if not is_first(seconds)]
    return "never" if misses[-1] == SECONDS else f"{misses[-1] + 1} s"


def timeline(bench: Bench) -> None:
    rows = []
    for sites in (1024, 32768):
        with service(bench, sites, SECONDS + 1, "--heap") as collector:
            time.sleep(SECONDS / 10)
            early = own_memory(collector), bench.recording_bytes(), cpu_seconds(collector)
            time.sleep(SECONDS * 0.9)
            late = own_memory(collector), bench.recording_bytes(), cpu_seconds(collector)
        reading = bench.run([FORKTAIL, "heap", "--growth", bench.recording]).cpu
        rows.append(
            [
                f"{sites:,}",
                f"{(late[2] - early[2]) / (SECONDS * 0.9):.1%}",
                f"{early[0]}, {late[0]}",
                f"{early[1] // 1024:,} KiB, {late[1] // 1024:,} KiB",
                f"{reading:.2f} s",
                first_for_good(forktail.open(bench.recording)),
            ]
        )
    heading = ["Busy sites", "Collector's CPU", "Its memory", "Recording", "`heap --growth`"]
    title = f"A service with a leak of 4,800 B/s, at {SECONDS // 10} s and at {SECONDS} s"
    table(title, [*heading, "Leak first from"], rows)


def live(bench: Bench) -> None:
    def watch(terminal: int, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if select.select([terminal], [], [], left)[0]:
                os.read(terminal, 1 << 16)

    views, shares = ["Processes", "Heap", "Growth", "CPU"], []
    with service(bench, 1024, 5 + 11 * len(views)):
        terminal, its_end = pty.openpty()
        termios.tcsetwinsize(terminal, (40, 120))
        command = ["env", "TERM=xterm-256color", FORKTAIL, "live", str(bench.recording)]
        with subprocess.Popen(command, stdin=its_end, stdout=its_end, stderr=its_end) as view:
            watch(terminal, 4)
            for key in range(1, len(views) + 1):
                os.write(terminal, str(key).encode())
                watch(terminal, 1)
                before = cpu_seconds(view.pid)
                watch(terminal, 10)
                shares.append(f"{(cpu_seconds(view.pid) - before) / 10:.1%}")
            os.write(terminal, b"q")
            watch(terminal, 1)
    table("The live view's share of one core, on the same service", views, [shares])


if __name__ == "__main__":
    sys.exit(main(__doc__, [timeline, live]))
