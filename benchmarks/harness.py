"""Runs commands plainly and under each tool, and measures their whole trees."""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from forktail.capture.plan import Plan

HERE = Path(__file__).parent
TABLES = HERE.parent / "build" / "tables"
"""Every table that is printed is kept there too, for `targets.py`."""
FORKTAIL = str(Path(sys.executable).with_name("forktail"))

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Result:
    cpu: float
    """User and system seconds, of the command and every descendant."""
    ended_ns: int
    output: str
    peak_bytes: int = 0
    """The resident memory of the largest of those processes."""


class Bench:
    def __init__(self, folder: Path, rounds: int, against: str | None = None) -> None:
        self.against = against
        """The Python of another installation of forktail."""
        self.folder = folder
        self.rounds = rounds
        self.recording = folder / "recording"
        self.cache = folder / "cache"
        self.prefix: Command = []
        """What every command is run under, such as a counter of instructions."""

    def build(self, name: str) -> Path:
        program = self.folder / name
        source = HERE / "programs" / f"{name}.c"
        flags = ["-O2", "-g", "-Wall", "-Wextra", "-Werror", "-pthread"]
        if not program.exists():
            subprocess.run(["cc", *flags, source, "-o", program], check=True)
        return program

    def run(self, command: Command) -> Result:
        environment = {**os.environ, "XDG_CACHE_HOME": str(self.cache)}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)
        with open(self.folder / "output", "w+") as output:
            child = subprocess.Popen(
                [*self.prefix, *command],
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
            _, child.returncode, usage = os.wait4(child.pid, 0)
            ended = time.time_ns()
            output.seek(0)
            text = output.read()
        if child.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{text}")
        return Result(usage.ru_utime + usage.ru_stime, ended, text, usage.ru_maxrss * 1024)

    def collector(
        self, command: Command, *, cpu: bool = False, sample_bytes: int | None = None
    ) -> Result:
        """Without Python: the collector, and for the heap, the agent and its scan."""
        plan = Plan(command=["true"], heap=not cpu, cpu=cpu, heap_sample=sample_bytes)
        return self._collect(plan.collector_arguments(), command)

    def other_collector(self, command: Command) -> Result:
        """The same for the heap, by the installation that `against` names."""
        assert self.against
        plan = "Plan(command=['true'], heap=True, cpu=False).collector_arguments()"
        ask = f"from forktail.capture.plan import Plan; print(*{plan}, sep=chr(10))"
        arguments = subprocess.check_output([self.against, "-c", ask], text=True)
        return self._collect(arguments.splitlines(), command)

    def _collect(self, arguments: Command, command: Command) -> Result:
        shutil.rmtree(self.recording, ignore_errors=True)
        self.recording.mkdir()
        return self.run([*arguments, f"--output={self.recording}", "--", *command])

    def forktail(self, command: Command, *flags: str) -> Result:
        """All that a user waits for: those, Python's start, names and the summary."""
        shutil.rmtree(self.recording, ignore_errors=True)
        return self.run(
            [FORKTAIL, "record", "--heap", "-o", self.recording, *flags, "--", *command]
        )

    def heaptrack(self, command: Command) -> Result:
        """With its interpreter and compressor, but not its report."""
        if command[0] == "make":  # it follows no child, so each program that cc runs gets its own
            return self.run([*command, "WRAPPER=-wrapper heaptrack,-o,heaptrack.$@"])
        settings = command[:2] if command[0] == "env" else []  # it would not follow env's exec
        program = command[len(settings) :]
        return self.run([*settings, "heaptrack", "-o", self.folder / "heaptrack", *program])

    def least_cpu(self, ways: Mapping[str, Callable[[], Result]]) -> dict[str, float]:
        """Takes the ways in turn, so that a slow spell of the machine falls on all alike."""
        rounds = [{name: way().cpu for name, way in ways.items()} for _ in range(self.rounds)]
        return {name: min(each[name] for each in rounds) for name in ways}

    def recording_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.recording.rglob("*") if path.is_file())


def table(title: str, heading: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """In Markdown, ready for the manual."""
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
    print(f"\n## {title}\n")
    for row in (heading, ["-" * width for width in widths], *rows):
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        print(f"| {' | '.join(cells)} |", flush=True)
    TABLES.mkdir(parents=True, exist_ok=True)
    name = "-".join([Path(sys.argv[0]).stem, *re.findall(r"[a-z]+", title.lower())])
    cells_by_column = [dict(zip(heading, row, strict=True)) for row in rows]
    (TABLES / f"{name}.json").write_text(json.dumps(cells_by_column))


def workloads(bench: Bench) -> dict[str, Command]:
    files = HERE / "workloads"
    found: dict[str, Command] = {
        "sqlite3": ["sqlite3", ":memory:", f".read '{files / 'index.sql'}'"],
        "perl": ["perl", files / "hashes.pl"],
        "python": ["env", "PYTHONMALLOC=malloc", sys.executable, files / "roundtrip.py"],
    }
    if shutil.which("g++"):
        # heaptrack sees only the first process, so the compiler proper is run directly.
        subprocess.run(
            ["g++", "-E", files / "regex.cpp", "-o", bench.folder / "regex.ii"], check=True
        )
        compiler = subprocess.check_output(["g++", "-print-prog-name=cc1plus"], text=True).strip()
        found["cc1plus"] = [
            compiler,
            "-quiet",
            "-fpreprocessed",
            "regex.ii",
            "-o",
            "regex.s",
        ]
    else:
        print("cc1plus is left out: g++ is not installed")
    for name in [name for name, command in found.items() if not shutil.which(command[0])]:
        print(f"{name} is left out: it is not installed")
        del found[name]
    return found


def main(description: str, parts: Sequence[Callable[[Bench], None]]) -> int:
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", help=f"some of: {', '.join(by_name)}")
    parser.add_argument("--rounds", type=int, default=5, help="how often each is measured")
    parser.add_argument("--against", metavar="PYTHON", help="that of another installation")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(by_name):
        parser.error(f"there is no part called {unknown.pop()}")
    with tempfile.TemporaryDirectory(prefix="forktail-bench-") as folder:
        for name in arguments.parts or by_name:
            by_name[name](Bench(Path(folder), arguments.rounds, arguments.against))
    return 0
