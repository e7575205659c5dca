"""What recording the heap costs, beside heaptrack. Run it on an otherwise idle machine."""

from __future__ import annotations

import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from itertools import product
from statistics import geometric_mean

from harness import Bench, Command, Result, main, table, workloads
from heap_workloads import heap_workloads

import forktail

LOOP_ALLOCATIONS = 20_000_000
CHILDREN = 2000
# The blocks of `spawn` take 32 bytes each.
PARENTS = {"Small": (0, CHILDREN), "32 MB": (1_000_000, 1000), "400 MB": (12_500_000, 200)}


def tools(bench: Bench) -> dict[str, Callable[[Command], Result]]:
    ways: dict[str, Callable[[Command], Result]]
    ways = {"plain": bench.run, "collector": bench.collector, "forktail": bench.forktail}
    if shutil.which("heaptrack"):
        return {"heaptrack": bench.heaptrack, **ways}
    print("heaptrack is not installed, so there is nothing to compare with")
    return ways


def overhead(bench: Bench) -> None:
    ways = tools(bench)
    has_peer = "heaptrack" in ways
    programs = heap_workloads(bench)
    real = list(programs)
    programs["two-thread loop"] = [bench.build("loop"), "2", str(LOOP_ALLOCATIONS // 4)]

    rows, shares = [], {}
    for name, command in programs.items():
        cpu = bench.least_cpu({k: partial(way, command) for k, way in ways.items()})
        usage = forktail.open(bench.recording).usage()
        count = sum(each.allocations for each in usage)
        whole = 100 - 100 * sum(each.truncated for each in usage) / count
        added = {way: max(seconds - cpu["plain"], 1e-3) for way, seconds in cpu.items()}
        row = [name, f"{count / 1e6:.1f}M", f"{whole:.2f}%", f"{cpu['plain']:.2f} s"]
        row += [f"{cpu[way] / cpu['plain']:.2f}x" for way in ("collector", "forktail")]
        if has_peer:
            shares[name] = [added[way] / added["heaptrack"] for way in ("collector", "forktail")]
            row += [
                f"{cpu['heaptrack'] / cpu['plain']:.2f}x",
                *(f"1/{1 / s:.1f}" for s in shares[name]),
            ]
        rows.append(row)

    heading = ["Workload", "Allocations", "Complete stacks", "Plain", "Recording", "Whole command"]
    if has_peer:
        heading += ["heaptrack", "Recording's share", "Whole command's"]
        for label, names in (
            ("Geometric mean", list(shares)),
            ("The same, without the loop", real),
        ):
            means = map(geometric_mean, zip(*(shares[name] for name in names), strict=True))
            rows.append([label, *[""] * 6, *(f"1/{1 / mean:.1f}" for mean in means)])
        worst = map(max, zip(*(shares[name] for name in real), strict=True))
        rows.append(["The worst program", *[""] * 6, *(f"1/{1 / each:.1f}" for each in worst)])
    table("CPU time, and the share of heaptrack's added time", heading, rows)


def instructions(bench: Bench, event: str = "instructions") -> None:
    """A steadier measure than time, though blind to the cache. Many virtual machines lack it."""
    count = ["perf", "stat", "-x,", "-e", event, "-o", str(bench.folder / "counted"), "--"]

    def counted() -> int:
        found = re.search(r"^\d+(?=,)", (bench.folder / "counted").read_text(), re.MULTILINE)
        return int(found[0]) if found else 0

    if not shutil.which("perf") or subprocess.call([*count, "true"]) or not counted():
        print(f"\nThis machine does not count {event}, or perf is not installed.")
        return
    ways, rows = tools(bench), []
    programs = heap_workloads(bench)
    bench.prefix = count
    for name, command in programs.items():
        counts = {}
        for tool, way in ways.items():
            way(command)
            counts[tool] = counted()
        plain = counts.pop("plain")
        rows.append([name, f"{plain:,}", *(f"{each / plain:.2f}x" for each in counts.values())])
    heading = ["Workload", "Plain", *["heaptrack"] * ("heaptrack" in ways)]
    table(f"Counted {event}", [*heading, "Recording", "Whole command"], rows)


def against(bench: Bench) -> None:
    """Beside another installation, such as the last release's."""
    if not bench.against:
        return
    loop, spawn, rows = bench.build("loop"), bench.build("spawn"), []
    programs: dict[str, Command] = {
        **heap_workloads(bench),
        "one-thread loop": [loop, "1", str(LOOP_ALLOCATIONS)],
        "two-thread loop": [loop, "2", str(LOOP_ALLOCATIONS)],
        "fork and exec": [spawn, str(CHILDREN), "0", "0"],
        "fork, allocate and exec": [spawn, str(CHILDREN), "0", "1"],
    }
    ways = {"plain": bench.run, "other": bench.other_collector, "this": bench.collector}
    for name, command in programs.items():
        cpu = bench.least_cpu({k: partial(way, command) for k, way in ways.items()})
        times = (f"{cpu[way]:.2f} s" for way in ways)
        rows.append([name, *times, f"{cpu['this'] / cpu['other']:.3f}"])
    table("CPU time of recording", ["Workload", "Plain", "The other", "This", "Ratio"], rows)


def threads(bench: Bench) -> None:
    loop = bench.build("loop")
    cpu = bench.least_cpu(
        {
            f"{way.__name__} {count}": partial(way, [loop, str(count), str(LOOP_ALLOCATIONS)])
            for way in (bench.run, bench.collector)
            for count in (1, 2)
        }
    )
    added = [(cpu[f"collector {n}"] - cpu[f"run {n}"]) * 1e9 / LOOP_ALLOCATIONS for n in (1, 2)]
    row = [*(f"{each:.1f} ns" for each in added), f"{added[1] / added[0]:.2f}"]
    table("Added CPU time per malloc and free, at one site", ["One thread", "Two", "Ratio"], [row])


def forks(bench: Bench) -> None:
    """The parent counts its own loop, since the time to fill a large heap would drown that."""
    spawn, rows = bench.build("spawn"), []
    ways = {"Plain": bench.run, "Recording": bench.collector, "Whole command": bench.forktail}

    def each_ms(way: Callable[[Command], Result], parent: str, allocates: int) -> float:
        blocks, children = PARENTS[parent]

        def seconds(count: int) -> float:
            result = way([spawn, str(count), str(blocks), str(allocates)])
            tree, loop = map(float, re.findall(r"tree (\S+) loop (\S+)", result.output)[0])
            return result.cpu - tree + loop

        return (seconds(children) - seconds(0)) * 1000 / children

    for parent, allocates in product(PARENTS, (0, 1)):
        rounds = [
            [each_ms(way, parent, allocates) for way in ways.values()] for _ in range(bench.rounds)
        ]
        plain, *others = map(min, zip(*rounds, strict=True))
        times = [f"{plain:.2f} ms", *(f"{each - plain:+.2f} ms" for each in others)]
        rows.append([parent, "yes" if allocates else "no", *times])
    table("CPU time per fork and exec", ["Parent's heap", "Child allocates", *ways], rows)


def memory(bench: Bench) -> None:
    hold = bench.build("hold")

    def added_kib(count: int, size: int) -> list[int]:
        plain, recorded = (
            [
                int(word)
                for word in way([hold, str(count), str(size)]).output.split()
                if word.isdigit()
            ]
            for way in (bench.run, lambda command: bench.forktail(command, "-q"))
        )
        return [ours - theirs for ours, theirs in zip(recorded, plain, strict=True)]

    rows = []
    for size, count in ((16, 4_000_000), (1024, 1_000_000), (65536, 200_000)):
        base, full = added_kib(1, size), added_kib(count, size)
        each = [
            f"{(more - less) * 1024 / count:.1f} B" for less, more in zip(base, full, strict=True)
        ]
        rows.append([f"{size:,} B", f"{count:,}", f"{base[0]} KiB", *each])
    heading = ["Block size", "Live blocks", "Fixed base", "Per block", "At the peak of the scan"]
    table("Agent memory", heading, rows)


def growth(bench: Bench) -> None:
    loop, sizes = bench.build("loop"), []
    for count in (LOOP_ALLOCATIONS // 10, LOOP_ALLOCATIONS, 10 * LOOP_ALLOCATIONS):
        bench.forktail([loop, "1", str(count)])
        sizes.append((count, bench.recording_bytes()))
    rows = [
        [f"{count // 10**6}M", f"{size:,} B", f"{size / sizes[i - 1][1]:.2f}" if i else ""]
        for i, (count, size) in enumerate(sizes)
    ]
    table("Size of the recording", ["Allocations", "Size", "Ratio to the last"], rows)


def summary(bench: Bench) -> None:
    rows = []
    for name, command in workloads(bench).items():
        shutil.rmtree(bench.cache, ignore_errors=True)
        delays = []
        for _ in range(2):
            printed = bench.forktail(command).ended_ns
            exited = max(process.end_ns or 0 for process in forktail.open(bench.recording).tree())
            delays.append(f"{(printed - exited) / 1e9:.2f} s")
        rows.append([name, *delays, f"{bench.recording_bytes() / 1024:,.0f} KiB"])
    heading = ["Workload", "Empty symbol cache", "Second run", "Recording"]
    table("Time from the program's exit to the summary", heading, rows)


if __name__ == "__main__":
    parts = [overhead, instructions, against, threads, forks, memory, growth, summary]
    sys.exit(main(__doc__, parts))
