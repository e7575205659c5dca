"""What attaching, scanning a live process and sampling the heap cost."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import fmean, median, pstdev

from harness import FORKTAIL, Bench, Command, Result, main, table
from heap_workloads import heap_workloads

import forktail
from forktail.capture.control import refresh, request_scan

BLOCKS = 10_000_000
SAMPLE_BYTES = 512 << 10
SITE_SAMPLES = 1000
TRIALS = 200
LOOP_CALLS = 50_000_000
STEADY_SECONDS = 6


class Ledger:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self.process = process
        self._answer()

    def _answer(self) -> float:
        assert self.process.stdout
        return float(self.process.stdout.readline())

    def ask(self, line: str = "stall") -> float:
        """The longest time for which it has been held up since it was last asked, in ms."""
        assert self.process.stdin
        self.process.stdin.write(f"{line}\n".encode())
        return self._answer()


@contextlib.contextmanager
def ledger(bench: Bench, blocks: int, shape: str, threads: int) -> Iterator[Ledger]:
    command = [str(bench.build("ledger")), str(blocks), shape, str(threads)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0) as process:
        yield Ledger(process)


@contextlib.contextmanager
def attached(bench: Bench, pid: int, *flags: str) -> Iterator[int]:
    """Gives the collector's pid."""
    shutil.rmtree(bench.recording, ignore_errors=True)
    command = [FORKTAIL, "record", "-q", "--heap", *flags, "-o", str(bench.recording)]
    with subprocess.Popen([*command, "-p", str(pid)]) as child:
        while child.poll() is None and not refresh(str(bench.recording), with_totals=False):
            time.sleep(0.01)
        yield int(Path(f"/proc/{child.pid}/task/{child.pid}/children").read_text().split()[0])
        child.send_signal(signal.SIGINT)


def pause(bench: Bench) -> None:
    rows = []
    for threads, blocks in ((1, 0), (100, 0), (1000, 0), (1, BLOCKS)):
        reported, felt = [], []
        for _ in range(bench.rounds):
            with ledger(bench, blocks, "table", threads) as service:
                service.ask("fill")
                with attached(bench, service.process.pid, "--heap-sample", "512K"):
                    felt.append(service.ask())
            reported.append((forktail.open(bench.recording).attach_pause_ns or 0) / 1e6)
        times = (median(reported), max(reported), median(felt))
        rows.append([f"{threads:,}", f"{blocks:,}", *(f"{each:.1f} ms" for each in times)])
    heading = ["Threads", "Live blocks", "Median pause", "Longest", "Median, timed by the program"]
    table("The pause of a first attach", heading, rows)


def scan(bench: Bench) -> None:
    rows = []
    shapes = {
        "table": "A hash table",
        "leaky": "The same, with a few lost",
        "list": "One shuffled list",
        "lost": "All lost",
    }
    for shape, label in shapes.items():
        with ledger(bench, BLOCKS, shape, 1) as service, attached(bench, service.process.pid):
            service.ask("fill")
            walk = "" if shape == "lost" else f"{service.ask('walk') / 1000:.2f} s"
            for _ in range(min(bench.rounds, 3) - 1):  # the detach makes the last
                request_scan(str(bench.recording))
        recording = forktail.open(bench.recording)
        scans = recording.scans()
        assert not any(each.cause for each in scans)
        lost = sum(recording.held(kind)[1] for kind in ("lost", "indirect"))
        seconds = min(each.scan_ns for each in scans) / 1e9
        paused = median(each.pause_ns for each in scans) / 1e6
        rows.append([label, f"{lost:,}", f"{seconds:.2f} s", f"{paused:.1f} ms", walk])
    heading = ["Blocks", "Found lost", "Scan", "Pause", "The program's own walk"]
    table(f"A live scan of {BLOCKS:,} blocks of 32 bytes", heading, rows)


def holders(bench: Bench) -> None:
    """At an exit, where the same scan can be timed with and without them."""
    rows = []
    for shape, label in (("table", "A hash table"), ("list", "One shuffled list")):
        for blocks in (BLOCKS // 10, BLOCKS):
            cells = []
            for flag in ("--heap", "--holders"):
                shutil.rmtree(bench.recording, ignore_errors=True)
                command = [FORKTAIL, "record", "-q", flag, "-o", str(bench.recording), "--"]
                command += [str(bench.build("ledger")), str(blocks), shape, "1"]
                child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
                assert child.stdin
                child.stdin.write(b"fill\n")
                child.stdin.close()
                usage = os.wait4(child.pid, 0)[2]
                cells.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024))
            assert forktail.open(bench.recording).holders()[0].blocks >= blocks
            (plain, plain_rss), (whole, whole_rss) = cells
            size = sum(each.stat().st_size for each in bench.recording.rglob("*") if each.is_file())
            added = f"{whole - plain:.2f} s", f"{(whole_rss - plain_rss) / blocks:.0f} B"
            rows.append([label, f"{blocks:,}", f"{plain:.2f} s", *added, f"{size / 1024:.0f} KiB"])
    heading = ["Heap", "Blocks", "Without", "Added", "Added memory for each block", "Recording"]
    table("The CPU time of a whole recording, and what holders add", heading, rows)


def sampling(bench: Bench) -> None:
    """The machine's speed drifts by more than the effect, so each pair shares one core at once."""
    rows, medians, cores = [], [], os.sched_getaffinity(0)
    programs = heap_workloads(bench)
    beside = Bench(bench.folder / "beside", bench.rounds)
    shutil.copytree(bench.folder, beside.folder, ignore=lambda *_: ["beside"])
    os.sched_setaffinity(0, {max(cores)})
    with ThreadPoolExecutor(1) as pool:
        for name, command in programs.items():
            added = []
            for _ in range(bench.rounds):
                plain = pool.submit(beside.run, command)
                sampled = bench.collector(command, sample_bytes=SAMPLE_BYTES)
                added.append(sampled.cpu / plain.result().cpu - 1)
            medians.append(median(added))
            figures = medians[-1], min(added), max(added)
            rows.append([name, *(f"{each:+.1%}" for each in figures)])
    os.sched_setaffinity(0, cores)
    for name, figure in (("Mean", fmean(medians)), ("The worst program", max(medians))):
        rows.append([name, f"{figure:+.1%}", "", ""])
    heading = ["Workload", "Added, median", "Least", "Most"]
    table("CPU time with `--heap-sample 512K`, collector included", heading, rows)


def sampled_call(bench: Bench) -> None:
    loop = bench.build("loop")
    sampled = partial(bench.collector, sample_bytes=SAMPLE_BYTES)
    ways: dict[str, Callable[[Command], Result]] = {"plain": bench.run, "sampled": sampled}
    cpu = bench.least_cpu(
        {
            f"{name} {count}": partial(way, [loop, "1", str(count)])
            for name, way in ways.items()
            for count in (1, LOOP_CALLS)
        }
    )
    fixed = cpu["sampled 1"] - cpu["plain 1"]
    each = (cpu[f"sampled {LOOP_CALLS}"] - cpu[f"plain {LOOP_CALLS}"] - fixed) / LOOP_CALLS
    row = [f"{fixed * 1e3:.1f} ms", f"{each * 1e9:.1f} ns"]
    table("CPU time that sampling adds", ["To start and end", "To a malloc and free"], [row])


def estimates(bench: Bench) -> None:
    """The program's blocks are all of one site, so its true total is known."""
    program, mean, size = bench.build("hold"), 4096, 48
    count = SITE_SAMPLES * mean // size
    errors = []
    for _ in range(TRIALS):
        bench.collector([program, str(count), str(size)], sample_bytes=mean)
        site = max(forktail.open(bench.recording).heap(), key=lambda site: site.allocations)
        errors.append(site.allocated_bytes / (count * size) - 1)
    within = sum(abs(error) <= 0.1 for error in errors)
    row = [f"{fmean(errors):+.2%}", f"{pstdev(errors):.1%}", f"{max(map(abs, errors)):.1%}"]
    heading = ["Mean error", "Standard deviation", "Worst", "Within 10%"]
    title = f"The estimate for a site with {SITE_SAMPLES:,} samples, over {TRIALS} runs"
    table(title, heading, [[*row, f"{within} of {TRIALS}"]])


def resident_mib(pid: int) -> float:
    """Less files, which the kernel may drop."""
    fields = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return sum(int(fields[name].split()[0]) for name in ("RssAnon", "RssShmem")) / 1024


def steady(bench: Bench) -> None:
    """The same program runs unrecorded beside it, so the difference is the agent's."""
    program = bench.build("steady")
    with (
        subprocess.Popen([program], stdin=subprocess.PIPE) as plain,
        subprocess.Popen([program], stdin=subprocess.PIPE) as recorded,
        attached(bench, recorded.pid) as collector,
    ):
        rows, began = [], time.monotonic()
        for seconds in (STEADY_SECONDS, 10 * STEADY_SECONDS):
            time.sleep(began + seconds - time.monotonic())
            agent = resident_mib(recorded.pid) - resident_mib(plain.pid)
            sizes = [f"{each:.2f} MiB" for each in (agent, resident_mib(collector))]
            refresh(str(bench.recording))
            count = forktail.open(bench.recording).usage()[0].allocations
            rows.append([f"{seconds} s", f"{count / 1e6:.0f}M", *sizes])
    table("Memory with a steady heap", ["After", "Allocations", "Agent", "Collector"], rows)


if __name__ == "__main__":
    sys.exit(main(__doc__, [pause, scan, holders, sampling, sampled_call, estimates, steady]))
