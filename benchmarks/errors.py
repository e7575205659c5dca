"""What --memcheck finds in generated programs and what it costs, beside valgrind and ASan."""

from __future__ import annotations

import argparse
import os
import shutil
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from harness import HERE, Bench, Command, Result, table, workloads
from verdicts import library, seed_list, share, strip_libc

import forktail

sys.path.append(str(HERE.resolve().parent / "tests" / "errors"))

from planted.invent import Program, invent
from planted.running import Outcome, build, under_forktail, under_valgrind


@dataclass(frozen=True)
class Trial:
    program: Program
    valgrind: Outcome
    forktail: Outcome
    twin: Outcome


def run_trial(seed: int, env: dict[str, str]) -> Trial:
    program = invent(seed)
    with tempfile.TemporaryDirectory(prefix="forktail-bench-") as folder:
        planted, twin = (build(program, Path(folder), mended=it) for it in (False, True))
        return Trial(program, under_valgrind(planted, env), *map(under_forktail, (planted, twin)))


def score(label: str, trials: Sequence[Trial]) -> list[str]:
    ours = Counter(each.forktail for each in trials if each.valgrind == "exact")
    found = [ours["exact"], ours["exact"] + ours["late"]]
    return [label, f"{len(trials):,}", *(share(each, ours.total()) for each in found)]


def breakdown(title: str, trials: Sequence[Trial], key: Callable[[Program], str]) -> None:
    groups = defaultdict(list)
    for trial in trials:
        groups[key(trial.program)].append(trial)
    rows = [score(label, groups[label]) for label in sorted(groups)]
    heading = ["", "Programs", "Right kind and line", "Right kind, and that line or the block's"]
    table(f"Of what valgrind finds, {title}", heading, [*rows, score("All", trials)])


def access(program: Program) -> str:
    if program.kind.endswith("-free") and program.kind != "use-after-free":
        return program.kind
    means = "in libc" if program.way in ("memory", "string", "format", "file") else "direct"
    return f"{program.kind}, {'write' if program.writes else 'read'}, {means}"


def detection(bench: Bench, arguments: argparse.Namespace) -> None:
    if not shutil.which("valgrind"):
        print("valgrind is not installed, so there is nothing to compare with")
        return
    env = {**os.environ, **(strip_libc(bench.folder) or {})}
    trials = [run_trial(seed, env) for seed in arguments.seeds]
    for each in trials if arguments.mistakes else ():
        if (each.forktail, each.twin) != ("exact", "nothing"):
            print(each)
    breakdown("by mistake", trials, access)
    breakdown("by the site's blocks, and how many suffer", trials, lambda program: program.site)
    counts = {
        "Mended twins with an error": sum(each.twin != "nothing" for each in trials),
        "Only errors of another kind or line": sum(each.forktail == "wrong" for each in trials),
        "Found by forktail, and not by valgrind": sum(
            each.forktail in ("exact", "late") and each.valgrind != "exact" for each in trials
        ),
    }
    table("Others", ["", "Programs"], [[label, f"{n:,}"] for label, n in counts.items()])


def cost(bench: Bench, arguments: argparse.Namespace) -> None:
    def wrapped(wrapper: Command, command: Command) -> Result:
        settings = command[:2] if command[0] == "env" else ["env"]
        return bench.run([*settings, *wrapper, *command[2 if command[0] == "env" else 0 :]])

    ways: dict[str, Callable[[Command], Result]] = {"plain": bench.run}
    if asan := library("libasan.so"):
        ways["ASan"] = partial(wrapped, [f"LD_PRELOAD={asan}", "ASAN_OPTIONS=detect_leaks=0"])
    if shutil.which("valgrind"):
        ways["valgrind"] = partial(wrapped, ["valgrind", "-q", "--undef-value-errors=no"])
    ways["--memcheck"] = lambda command: bench.forktail(command, "--memcheck")
    rows, ratios = [], []
    for name, command in workloads(bench).items():
        cpu = bench.least_cpu({way: partial(run, command) for way, run in ways.items()})
        plain = cpu.pop("plain")
        ratios.append([seconds / plain for seconds in cpu.values()])
        recording = forktail.open(bench.recording)
        guarding = recording.guarding()
        assert guarding
        times = (f"{ratio:.2f}x" for ratio in ratios[-1])
        guarded = share(guarding.guarded_sites, guarding.sites)
        rows.append([name, f"{plain:.2f} s", *times, guarded, str(len(recording.errors()))])
    means = (f"{geometric_mean(each):.2f}x" for each in zip(*ratios, strict=True))
    heading = ["Workload", "Plain", *list(ways)[1:], "Guarded sites", "Errors"]
    table("CPU time of the whole command", heading, [*rows, ["Geometric mean", "", *means, "", ""]])


def main() -> int:
    parts = {part.__name__: part for part in (detection, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"some of: {', '.join(parts)}")
    parser.add_argument("--seeds", type=seed_list, default="0-1999", help="such as 7,100-199")
    parser.add_argument("--rounds", type=int, default=3, help="how often each time is measured")
    parser.add_argument("--mistakes", action="store_true", help="print each miss with its seed")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"there is no part called {unknown.pop()}")
    with tempfile.TemporaryDirectory(prefix="forktail-bench-") as folder:
        for name in arguments.parts or parts:
            parts[name](Bench(Path(folder), arguments.rounds), arguments)
    return 0


if __name__ == "__main__":
    sys.exit(main())
