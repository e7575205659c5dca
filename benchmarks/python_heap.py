"""What the heap costs with Python's frames, beside memray, and how it agrees with tracemalloc."""

from __future__ import annotations

import json
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import HERE, Bench, Command, Result, main, table

import forktail

_PROGRAMS = HERE / "workloads"
_TIMED = ("roundtrip", "syntax_trees", "highlight", "documents")
_COMPARED = _TIMED[1:]
# Both leave at once, so that what the program holds at its end is live. Each compiles its script.
_RUN = "import os, runpy, sys; {}; kept = runpy.run_path(sys.argv[1]); {}; os._exit(0)"
_TRACED = _RUN.format(
    "import tracemalloc; tracemalloc.start()",
    "found = tracemalloc.take_snapshot().statistics('lineno'); import json; "
    "print(json.dumps([[x.traceback[0].filename, x.traceback[0].lineno, x.size] for x in found]), "
    "flush=True)",
)
_RECORDED = _RUN.format("import tracemalloc", "pass")


def _memray(bench: Bench) -> Callable[[Path], Result] | None:
    """It gets a folder of its own, since it is no dependency."""
    folder = bench.folder / "memray"
    install = [sys.executable, "-m", "pip", "install", "-q", "--target", str(folder), "memray"]
    if subprocess.run(install, capture_output=True).returncode:
        print("memray is left out: it cannot be installed")
        return None
    flags = ["run", "--native", "--trace-python-allocators", "-qfo", "memray.bin"]
    command: Command = ["env", f"PYTHONPATH={folder}", sys.executable, "-m", "memray", *flags]
    return lambda script: bench.run([*command, script])


def cost(bench: Bench) -> None:
    memray, rows = _memray(bench), []
    for name in _TIMED:
        script = _PROGRAMS / f"{name}.py"
        command: Command = [sys.executable, script]
        ways = {
            "plain": partial(bench.run, command),
            "exact": partial(bench.collector, command),
            "sampled": partial(bench.collector, command, sample_bytes=512 << 10),
            "whole": partial(bench.forktail, command),
        }
        cpu = bench.least_cpu(ways | ({"memray": partial(memray, script)} if memray else {}))
        plain = cpu.pop("plain")
        row = [name, f"{plain:.2f} s", *(f"{seconds / plain:.2f}x" for seconds in cpu.values())]
        if memray:
            row.append(f"1/{(cpu['memray'] - plain) / (cpu['exact'] - plain):.1f}")
        rows.append(row)
    heading = ["Program", "Plain", "Exact", "Sampled", "Exact, with its summary"]
    heading += ["memray", "Exact's share of what memray adds"] if memray else []
    table("CPU time, over that of a plain run", heading, rows)


def _by_line(bench: Bench, script: Path) -> tuple[Counter[object], Counter[object]]:
    """tracemalloc's live bytes, and forktail's, of what has run since the script began."""
    traced = json.loads(bench.run([sys.executable, "-c", _TRACED, script]).output)
    bench.forktail([sys.executable, "-c", _RECORDED, script], "-q")
    ours: Counter[object] = Counter()
    for site in forktail.open(bench.recording).heap():
        frames = [frame for frame in site.stack if frame.kind == "python"]
        if any(frame.function == "run_path" for frame in frames):
            ours[frames[0].file, frames[0].line or 0] += site.live_bytes
    return Counter({(file, line): size for file, line, size in traced}), ours


def agreement(bench: Bench) -> None:
    rows = []
    for name in _COMPARED:
        theirs, ours = _by_line(bench, _PROGRAMS / f"{name}.py")
        total = theirs.total()
        large = [line for line, size in theirs.items() if size >= total / 100]
        close = sum(abs(ours[line] / theirs[line] - 1) <= 0.05 for line in large)
        rows.append(
            [
                name,
                f"{total / 1e6:.1f} MB",
                f"{ours.total() / total - 1:+.1%}",
                f"{(theirs & ours).total() / total:.1%}",
                f"{close} of {len(large)}",
            ]
        )
    heading = ["Program", "tracemalloc", "forktail", "On the same line", "Large lines within 5%"]
    table("Live bytes at the end", heading, rows)


if __name__ == "__main__":
    sys.exit(main(__doc__, [cost, agreement]))
