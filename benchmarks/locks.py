"""What it costs --off-cpu to find the holders of locks. Run it on an otherwise idle machine."""

from __future__ import annotations

import re
import subprocess
import sys
from statistics import median

from harness import Bench, main, table

SECONDS = 3
CASES = {"50 idle": (50, 0), "1 waits for it": (0, 1), "50 wait for it": (0, 50)}
ARGUMENTS = (
    "from forktail.capture.plan import Plan; "
    "print(*Plan(command=['true'], heap=False, cpu=True, off_cpu=True).collector_arguments())"
)


def holders(bench: Bench) -> None:
    program, rows = bench.build("held"), []
    pythons = {"": sys.executable} | ({", other": bench.against} if bench.against else {})
    tools = [subprocess.check_output([it, "-c", ARGUMENTS], text=True) for it in pythons.values()]

    def shares(tool: str, threads: tuple[int, int]) -> tuple[float, float]:
        result = bench._collect(tool.split(), [program, *map(str, (SECONDS, *threads))])
        still, ran = map(float, re.findall(r"still (\S+) ran (\S+)", result.output)[0])
        return (result.cpu - ran) / SECONDS, still / SECONDS

    for name, threads in CASES.items():
        rounds = [[shares(tool, threads) for tool in tools] for _ in range(bench.rounds)]
        by_tool = (zip(*each, strict=True) for each in zip(*rounds, strict=True))
        rows.append([name, *(f"{median(it):.2%}" for both in by_tool for it in both)])
    heading = [f"{what}{which}" for which in pythons for what in ("Collector", "Holder stopped")]
    table("One thread spins with a mutex. Shares of a core", ["Other threads", *heading], rows)


if __name__ == "__main__":
    sys.exit(main(__doc__, [holders]))
