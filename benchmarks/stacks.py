"""What a million stacks, a deep recursion and a small recording cost to report."""

from __future__ import annotations

import shutil
import sys
from functools import partial
from pathlib import Path

from harness import FORKTAIL, Bench, Command, Result, main, table

_STACKS = (100_000, 1_000_000)
_DEPTH = 20_000
_FORMATS = ("pprof", "folded", "speedscope", "perfetto", "junit", "sarif", "parquet")
_JOBS: dict[str, Command] = {
    "leaks": ["leaks"],
    "heap": ["heap"],
    "html": ["html", "-o", "out"],
    **{f"export, {name}": ["export", "--format", name, "-o", "out"] for name in _FORMATS},
}
# Release 0.1.0 needs 14 GB for the larger size of this one.
_TOO_LARGE_FOR_THE_OTHER = "export, sarif"


def _other(bench: Bench) -> str | None:
    return bench.against and str(Path(bench.against).with_name("forktail"))


def _record(bench: Bench, *arguments: str) -> None:
    """By the other installation, if there is one, so that both can read it."""
    shutil.rmtree(bench.recording, ignore_errors=True)
    flags: Command = ["record", "-q", "--heap", "-o", bench.recording]
    bench.run([_other(bench) or FORKTAIL, *flags, "--", bench.build("forest"), *arguments])


def _run(bench: Bench, forktail: str, job: Command) -> Result:
    result, written = bench.run([forktail, *job, bench.recording]), bench.folder / "out"
    shutil.rmtree(written) if written.is_dir() else written.unlink(missing_ok=True)
    return result


def _cost(result: Result | None) -> str:
    return f"{result.cpu:.2f} s, {result.peak_bytes / 1e6:,.0f} MB" if result else "not run"


def many(bench: Bench) -> None:
    other, earlier = _other(bench), dict[str, float]()
    for count in _STACKS:
        _record(bench, "wide", str(count))
        rows = []
        for name, job in _JOBS.items():
            is_left_out = name == _TOO_LARGE_FOR_THE_OTHER and count == _STACKS[-1]
            theirs = _run(bench, other, job) if other and not is_left_out else None
            runs = (_run(bench, FORKTAIL, job) for _ in range(1 if other else bench.rounds))
            ours = min(runs, key=lambda result: result.cpu)
            row = [name, _cost(ours)]
            row += [f"{ours.cpu / earlier[name]:.1f}"] if name in earlier else []
            row += [_cost(theirs)] if other else []
            if theirs:
                row += [
                    f"{theirs.cpu / ours.cpu:.1f}",
                    f"{theirs.peak_bytes / ours.peak_bytes:.1f}",
                ]
            rows.append(row + ["-", "-"] * bool(other and not theirs))
            earlier[name] = ours.cpu
        heading = ["Job", "Cost", *["Times the smaller size"] * (count != _STACKS[0])]
        heading += ["The other", "Times faster", "Times smaller"] * bool(other)
        table(f"CPU time and peak memory for {count:,} leaking stacks", heading, rows)


def deep(bench: Bench) -> None:
    recorded = bench.forktail([bench.build("forest"), "deep", str(_DEPTH)])
    rows = [["record, with its summary", _cost(recorded)]]
    rows += [
        [name, _cost(_run(bench, FORKTAIL, _JOBS[name]))] for name in ("leaks", "heap", "html")
    ]
    size = bench.recording_bytes() / 1e6
    table(f"A recursion {_DEPTH:,} deep, recorded in {size:.1f} MB", ["Job", "Cost"], rows)


def small(bench: Bench) -> None:
    _record(bench, "wide", "10")
    tools = {"This": FORKTAIL} | ({"The other": other} if (other := _other(bench)) else {})
    rows = []
    for name in ("leaks", "heap", "html", "export, pprof"):
        least = bench.least_cpu({it: partial(_run, bench, tools[it], _JOBS[name]) for it in tools})
        rows.append([name, *(f"{seconds * 1000:.0f} ms" for seconds in least.values())])
    table("CPU time for ten stacks", ["Job", *tools], rows)


if __name__ == "__main__":
    sys.exit(main(__doc__, [many, deep, small]))
