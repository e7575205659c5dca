"""How true samples of Python are, and what they cost, beside py-spy. Run it on an idle machine."""

from __future__ import annotations

import json
import re
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from harness import HERE, Bench, Command, Result, main, table

import forktail

PY_SPY = shutil.which("py-spy", path=Path(sys.executable).parent) or shutil.which("py-spy")
SHARES = HERE / "workloads" / "shares.py"
UNREAD = "[unread Python]"
SECONDS = "3"

Calls = tuple[str, ...]
"""Outermost first."""
Way = Callable[[Command], Result]


def ways(bench: Bench) -> dict[str, Way]:
    def spy(*flags: str) -> Way:
        # It ends with an error if its child is gone before it has waited for it.
        record = [str(PY_SPY), "record", "-r", "999", "-f", "raw", "-o", "spied.txt", *flags, "--"]
        return lambda command: bench.run(
            ["sh", "-c", '"$@" || test -s spied.txt', "sh", *record, *command]
        )

    found: dict[str, Way] = {"forktail": lambda command: bench.collector(command, cpu=True)}
    if PY_SPY:
        found |= {"py-spy": spy(), "py-spy --nonblocking": spy("--nonblocking")}
    else:
        print("py-spy is not installed, so there is nothing to compare with")
    return found


def our_stacks(bench: Bench) -> Iterator[tuple[Calls, int]]:
    """The extension's function is kept, so that a wrong join shows."""
    for each in forktail.open(bench.recording).hotspots():
        calls = [it.function or "" for it in reversed(each.stack) if it.kind == "python"]
        in_zlib = any("crc32" in (it.function or "") for it in each.stack)
        yield (*calls, *["crc32"] * in_zlib), each.samples


def their_stacks(bench: Bench) -> Iterator[tuple[Calls, int]]:
    for line in (bench.folder / "spied.txt").read_text().splitlines():
        stack, _, count = line.rpartition(" ")
        yield tuple(frame.partition(" (")[0] for frame in stack.split(";")), int(count)


def judge(stacks: Iterator[tuple[Calls, int]], truth: dict[str, float]) -> list[str]:
    chains: list[Calls] = [("<module>", "main", name, name.removeprefix("call_")) for name in truth]
    chains.append(("<module>", "main", "call_checksum", "checksum", "crc32"))
    possible = {chain[:length] for chain in chains for length in range(len(chain) + 1)}
    own = {name for chain in chains for name in chain[2:]}
    counts: Counter[str] = Counter()
    for calls, count in stacks:
        counts["all"] += count
        if UNREAD in calls:
            counts["unread"] += count
            calls = calls[: calls.index(UNREAD)]  # its callers are known, and have their share
        if own.intersection(calls):
            counts[calls[2] if calls in possible else "impossible"] += count
    total = sum(counts[name] for name in truth)
    error = max(abs(counts[name] / total - share) for name, share in truth.items())
    parts = (f"{counts[kind] / counts['all']:.2%}" for kind in ("impossible", "unread"))
    return [str(counts["all"]), f"{100 * error:.1f} points", *parts]


def accuracy(bench: Bench) -> None:
    rows, tools = [], ways(bench)
    for calls, size in (("milliseconds", 1000), ("microseconds", 5)):
        for tool, way in tools.items():
            output = way([sys.executable, "-S", SHARES, SECONDS, str(size)]).output
            truth = json.loads(re.findall(r"shares (.*)", output)[0])
            stacks = our_stacks(bench) if tool == "forktail" else their_stacks(bench)
            rows.append([calls, tool, *judge(stacks, truth)])
    heading = ["Calls last", "Tool", "Samples", "Worst share is off by", "Impossible", "Unread"]
    table("A program with known shares, at 999 Hz", heading, rows)


def overhead(bench: Bench) -> None:
    """The program times its own interruptions, which the machine's noise does not drown."""
    tools, rows = {"plain": bench.run, **ways(bench)}, []

    def measure(way: Way, depth: int) -> tuple[float, float]:
        result = way([sys.executable, "-S", HERE / "workloads" / "steal.py", "1.2", str(depth)])
        stolen, own = map(float, re.findall(r"stolen (\S+) of (\S+)", result.output)[0])
        return stolen, (result.cpu - own) / own

    for depth in (5, 40):
        rounds = [{t: measure(way, depth) for t, way in tools.items()} for _ in range(bench.rounds)]
        for tool in list(tools)[1:]:
            added = (median(each[tool][n] - each["plain"][n] for each in rounds) for n in (0, 1))
            rows.append([str(depth), tool, *(f"{share:+.1%}" for share in added)])
    heading = ["Python frames", "Tool", "Taken from the thread", "The tool's own CPU time"]
    table("What sampling at 999 Hz costs a busy thread", heading, rows)


if __name__ == "__main__":
    sys.exit(main(__doc__, [accuracy, overhead]))
