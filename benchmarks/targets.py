"""The headline costs beside their targets, from the tables that the other benchmarks last printed.

It measures nothing itself. `make bench` clears those tables first, so that all are of one run.
"""

from __future__ import annotations

import json
from dataclasses import dataclass

from harness import TABLES, table

MEAN = "The same, without the loop"
WORST = "The worst program"


@dataclass(frozen=True)
class Target:
    name: str
    wanted: str
    benchmark: str
    column: str
    rows: tuple[tuple[str, ...], ...]
    """Each is known by its first cells."""

    def measured(self) -> str:
        found = [
            row
            for path in sorted(TABLES.glob(f"{self.benchmark}-*.json"))
            for row in json.loads(path.read_text())
            if self.column in row
        ]
        cells = [
            row[self.column]
            for first in self.rows
            for row in found
            if tuple(row.values())[: len(first)] == first
        ]
        return ", ".join(cells) if len(cells) == len(self.rows) else "not measured"


TARGETS = (
    Target(
        "Exact heap, share of heaptrack's added CPU: mean, worst program",
        "1/12, 1/5",
        "heap",
        "Recording's share",
        ((MEAN,), (WORST,)),
    ),
    Target("The same, whole command: mean", "1/8", "heap", "Whole command's", ((MEAN,),)),
    Target(
        "Added to a fork and exec, if the child does not allocate, and if it does",
        "0.35 ms, 0.75 ms",
        "heap",
        "Recording",
        (("Small", "no"), ("Small", "yes")),
    ),
    Target(
        "The same from a 400 MB parent",
        "2 ms, 4.5 ms",
        "heap",
        "Recording",
        (("400 MB", "no"), ("400 MB", "yes")),
    ),
    Target(
        "Sampled heap: mean, worst program",
        "1.5%",
        "attach",
        "Added, median",
        (("Mean",), (WORST,)),
    ),
    Target(
        "CPU samples on disk, over a minute: all workloads in turn, cc1plus",
        "30 B",
        "cpu",
        "On disk, per sample",
        (("All in turn", "60 s"), ("cc1plus", "60 s")),
    ),
    Target(
        "A tracepoint with its stack, and LTTng's without one",
        "About 300 ns: twice LTTng's",
        "tracepoints",
        "Each, median",
        (("The same loop, with its 5 frames",), ("LTTng-UST, with no stack",)),
    ),
    Target("An event from Python", "About 1,000 ns", "tracepoints", "On", (("event",),)),
    Target(
        "Reading CTF, times as fast as babeltrace2: to count, to print",
        "20, 15",
        "traces",
        "Times as fast",
        (("`events --count`",), ("`events`",)),
    ),
)

if __name__ == "__main__":
    lines = [[each.name, each.measured(), each.wanted] for each in TARGETS]
    table("The costs and their targets", ["Cost", "Measured", "Target"], lines)
