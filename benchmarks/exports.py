"""How long the command line takes to start, and to export, compare and query a large recording."""

from __future__ import annotations

import shutil
import statistics
import sys
import time
from functools import partial
from pathlib import Path

from harness import FORKTAIL, Bench, Command, Result, main, table

_STARTS = 6
_PROCESSES, _STACKS_IN_EACH = (200, 2000), 100
_RECORDINGS = (20, 200)
_LEAKS = "SELECT function, sum(bytes) FROM leaks JOIN stacks USING (stack_id) GROUP BY 1"


def start(bench: Bench) -> None:
    commands: dict[str, Command] = {
        "python -c pass": [sys.executable, "-c", "pass"],
        "forktail --help": [FORKTAIL, "--help"],
        "forktail export --help": [FORKTAIL, "export", "--help"],
    }
    waits: dict[str, list[int]] = {name: [] for name in commands}
    for _ in range(_STARTS * bench.rounds):
        for name, command in commands.items():
            began = time.time_ns()
            waits[name].append(bench.run(command).ended_ns - began)
    rows = [
        [f"`{name}`", *(f"{pick(times) / 1e6:.0f} ms" for pick in (min, statistics.median))]
        for name, times in waits.items()
    ]
    table("Time to start, by the wall clock", ["Command", "Least", "Median"], rows)


def _jobs(recording: Path) -> dict[str, Command]:
    one_view = ["--view", "allocated"]
    jobs: dict[str, Command] = {
        f"export, {format}": ["export", recording, "--format", format, "-o", format, *flags]
        for format, flags in {
            **dict.fromkeys(["pprof", "folded", "speedscope"], one_view),
            **{format: [] for format in ("perfetto", "sarif", "junit", "parquet")},
        }.items()
    }
    jobs["query, of its Parquet"] = ["query", _LEAKS, "parquet"]
    jobs["query"] = ["query", _LEAKS, recording]
    jobs["diff"] = ["diff", recording, recording, *one_view]
    return jobs


def outputs(bench: Bench) -> None:
    def run(arguments: Command) -> Result:
        return bench.run([FORKTAIL, *arguments])

    program, seconds = bench.build("crowd"), []
    for processes in _PROCESSES:
        bench.forktail([program, str(processes), str(_STACKS_IN_EACH)], "--cpu", "-q")
        shutil.rmtree(bench.folder / "parquet", ignore_errors=True)
        jobs = _jobs(bench.recording)
        seconds.append(bench.least_cpu({name: partial(run, it) for name, it in jobs.items()}))
    small, large = seconds
    rows = [
        [n, f"{small[n]:.2f} s", f"{large[n]:.2f} s", f"{large[n] / small[n]:.1f}"] for n in small
    ]
    sizes = [f"{count:,} processes, {count * _STACKS_IN_EACH:,} stacks" for count in _PROCESSES]
    table("CPU time", ["Job", *sizes, "Ratio"], rows)


def fleet(bench: Bench) -> None:
    bench.forktail([bench.build("crowd"), "10", "20"], "--cpu", "-q")
    rows = []
    for count in _RECORDINGS:
        relay, export = bench.folder / f"relay-{count}", bench.folder / f"fleet-{count}"
        for number in range(count):
            shutil.copytree(bench.recording, relay / "host" / f"run-{number}")
        jobs: list[Command] = [
            ["query", _LEAKS, relay],
            ["export", relay, "--format", "parquet", "-o", export],
            ["query", _LEAKS, export],
        ]
        rows.append([f"{count:,}", *(f"{bench.run([FORKTAIL, *it]).cpu:.2f} s" for it in jobs)])
    heading = ["Recordings", "Query", "Export to Parquet", "Query of that"]
    table("CPU time for many small recordings, in one run", heading, rows)


if __name__ == "__main__":
    sys.exit(main(__doc__, [start, outputs, fleet]))
