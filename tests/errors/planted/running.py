"""Compiles a planted program, and judges what forktail and valgrind say of it."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

import forktail
from forktail.model.frames import Stack

from .invent import Program
from .writer import ALLOCATION, MISTAKE, write

# Without built-ins the compiler removes no allocation. A tail call would lose the line.
_FLAGS = ("-g", "-w", "-pipe", "-pthread", "-fno-builtin", "-fno-optimize-sibling-calls")
_VALGRIND = ("valgrind", "--undef-value-errors=no", "--leak-check=no", "--vgdb=no", "--xml=yes")
_ERROR = re.compile("<error>.*?</error>", re.DOTALL)

Outcome = Literal["exact", "late", "wrong", "nothing"]
"""The right kind, with the mistake's line; or with only its block's line; or other errors only."""


@dataclass(frozen=True)
class Built:
    program: Program
    source: Path
    executable: Path

    def line_of(self, mark: str) -> int:
        lines = self.source.read_text().splitlines()
        return next(number for number, line in enumerate(lines, 1) if mark in line)


def build(program: Program, folder: Path, *, mended: bool = False) -> Built:
    executable = folder / f"{'mended' if mended else 'planted'}{program.seed}"
    source = executable.with_suffix(".cpp" if program.is_cxx else ".c")
    source.write_text(write(program, mended))
    compiler = "c++" if program.is_cxx else "cc"
    subprocess.run([compiler, program.level, *_FLAGS, source, "-o", executable], check=True)
    return Built(program, source, executable)


def under_forktail(built: Built) -> Outcome:
    def line(stack: Stack | None) -> int | None:
        return next((each.line for each in stack or () if each.file == str(built.source)), None)

    output = built.executable.with_suffix(".recording")
    errors = forktail.record([str(built.executable)], memcheck=True, output=output).errors()
    right = [each for each in errors if each.kind == built.program.kind]
    if any(not each.is_late and line(each.stack) == built.line_of(MISTAKE) for each in right):
        return "exact"
    if any(e.is_late and line(e.allocated_stack) == built.line_of(ALLOCATION) for e in right):
        return "late"
    return "wrong" if errors else "nothing"


def under_valgrind(built: Built, env: Mapping[str, str] | None = None) -> Outcome:
    """It has no kinds to compare, so any error on the mistake's line is exact."""
    reports = f"--xml-file={built.executable}.%p.xml"
    subprocess.run([*_VALGRIND, reports, built.executable], env=env, capture_output=True)
    lines = set()
    for report in built.executable.parent.glob(f"{built.executable.name}.*.xml"):
        for text in _ERROR.findall(report.read_text()):  # a crash leaves the file unfinished
            frames = ElementTree.fromstring(text).findall("stack[1]/frame")
            own = [each for each in frames if each.findtext("file") == built.source.name]
            lines.add(int(own[0].findtext("line", "0")) if own else 0)
    return "exact" if built.line_of(MISTAKE) in lines else "wrong" if lines else "nothing"
