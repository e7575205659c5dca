"""What CPU sampling costs, beside perf. Run it on an otherwise idle machine."""

from __future__ import annotations

import re
import shlex
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from harness import FORKTAIL, Bench, Command, Result, main, table, workloads

import forktail

PERF = ["perf", "record", "-q", "-F", "999", "--call-graph", "dwarf", "-o", "perf.data", "--"]
# With inlined frames, which forktail does resolve, perf report takes many times as long.
PERF_REPORT = ["perf", "report", "-i", "perf.data", "--stdio", "--no-inline"]

Way = Callable[[Command], Result]


@dataclass(frozen=True)
class Timed:
    own_cpu: float
    tool_cpu: float
    delay: float
    """Seconds from the program's exit to the tool's."""
    tool_peak_kib: int


def timed(bench: Bench, way: Way, command: Command) -> Timed:
    result = way([bench.build("timed"), "timed.txt", *command])
    own, exited, peak = (bench.folder / "timed.txt").read_text().split()
    delay = (result.ended_ns - int(exited)) / 1e9
    return Timed(float(own), result.cpu - float(own), delay, int(peak))


def ways(bench: Bench) -> dict[str, Way]:
    found: dict[str, Way] = {
        "plain": bench.run,
        "forktail": lambda command: bench.collector(command, cpu=True),
    }
    if shutil.which("perf"):
        found["perf"] = lambda command: bench.run([*PERF, *command])
    else:
        print("perf is not installed, so there is nothing to compare with")
    return found


def complete_share(bench: Bench) -> str:
    hotspots = forktail.open(bench.recording).hotspots()
    complete = sum(each.samples for each in hotspots if each.quality == "complete")
    return f"{100 * complete / sum(each.samples for each in hotspots):.2f}%"


def overhead(bench: Bench) -> None:
    tools, rows = ways(bench), []
    for name, command in workloads(bench).items():
        rounds = [
            {tool: timed(bench, way, command) for tool, way in tools.items()}
            for _ in range(bench.rounds)
        ]
        own = {tool: min(each[tool].own_cpu for each in rounds) for tool in tools}
        row = [name, complete_share(bench), f"{own['plain']:.2f} s"]
        for tool in list(tools)[1:]:
            share = median(each[tool].tool_cpu / each[tool].own_cpu for each in rounds)
            row += [f"{own[tool] / own['plain'] - 1:+.1%}", f"{share:.1%}"]
        rows.append(row)
    heading = ["Workload", "Complete stacks", "Plain", "Under forktail", "Collector"]
    heading += ["Under perf", "perf record"] * ("perf" in tools)
    table("The program's own CPU time, and the recorder's as a share of it", heading, rows)


def interruptions(bench: Bench) -> None:
    """The same cost, measured in a way that the machine's noise does not drown."""
    tools, steal, rows = ways(bench), bench.build("steal"), []

    def stolen(way: Way, kib: int) -> float:
        return float(re.findall(r"stolen (\S+)", way([steal, "1", str(kib)]).output)[0])

    for kib in (0, 8, 32):
        rounds = [{t: stolen(way, kib) for t, way in tools.items()} for _ in range(bench.rounds)]
        added = (median(each[t] - each["plain"] for each in rounds) for t in list(tools)[1:])
        rows.append([f"{kib} KiB", *(f"{share:+.2%}" for share in added)])
    table("Time that sampling takes from a busy thread", ["Its stack", *list(tools)[1:]], rows)


def report(bench: Bench) -> None:
    def ours(command: Command) -> Result:
        shutil.rmtree(bench.recording, ignore_errors=True)
        return bench.run([FORKTAIL, "record", "--cpu", "-o", bench.recording, "--", *command])

    def theirs(command: Command) -> Result:
        bench.run([*PERF, *command])
        return bench.run(PERF_REPORT)

    rows, has_peer = [], shutil.which("perf")
    for name, command in workloads(bench).items():
        cold, warm, peer = [], [], []
        for _ in range(bench.rounds):
            shutil.rmtree(bench.cache, ignore_errors=True)
            cold.append(timed(bench, ours, command).delay)
            warm.append(timed(bench, ours, command).delay)
            peer += [timed(bench, theirs, command).delay] if has_peer else []
        rows.append([name, *(f"{min(each):.2f} s" for each in (cold, warm, peer) if each)])
    heading = ["Workload", "Empty symbol cache", "Second run", *["perf"] * bool(has_peer)]
    table("Time from the program's exit to the first report", heading, rows)


def length(bench: Bench) -> None:
    programs = workloads(bench)
    scripts = {"All in turn": list(programs.values())}
    if "cc1plus" in programs:  # it has by far the most distinct stacks
        scripts["cc1plus"] = [programs["cc1plus"]]
    rows = []
    for name, commands in scripts.items():
        body = "; ".join(shlex.join(map(str, command)) for command in commands)
        for seconds in (6, 60):
            loop = ["bash", "-c", f"while ((SECONDS < {seconds})); do {body}; done"]
            peak = timed(bench, lambda command: bench.collector(command, cpu=True), loop)
            samples = sum(each.samples for each in forktail.open(bench.recording).hotspots())
            names = (bench.recording / "symbols").stat().st_size
            sizes = (f"{each / samples:.1f} B" for each in (bench.recording_bytes(), names))
            rows.append(
                [name, f"{seconds} s", f"{samples:,}", *sizes, f"{peak.tool_peak_kib:,} KiB"]
            )
    heading = ["Workload", "Run", "Samples", "On disk, per sample", "Of that, names"]
    heading += ["Collector's peak RSS"]
    table("A run ten times as long", heading, rows)


if __name__ == "__main__":
    sys.exit(main(__doc__, [overhead, interruptions, report, length]))
