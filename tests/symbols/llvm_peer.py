"""Compares the frames that forktail gives with llvm-symbolizer's."""

from __future__ import annotations

import json
import os
import random
import re
import shlex
import subprocess
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from forktail.model.frames import Frame
from forktail.symbols import Binary
from forktail.symbols.demangle import function_name
from forktail.symbols.elf import ElfFile

Call = tuple[str, str, int]
"""The linker's name or else DWARF's, the file and the line."""


class Program(NamedTuple):
    tool: str
    command: str
    """It makes ./program, or prints the path of one that is installed."""
    addresses: int


_REGEX = Path(__file__).parents[2] / "benchmarks/workloads/regex.cpp"
PROGRAMS = {
    "C++: GCC's libasan": Program("g++", "g++ -print-file-name=libasan.so", 25_000),
    "C++: std::regex, by clang": Program(
        "clang++", f"clang++ -g -O1 -shared -fPIC {shlex.quote(str(_REGEX))} -o program", 15_000
    ),
    "Rust: the test runner and std": Program(
        "rustc", "echo '#[test] fn t() {}' | rustc -g -O --test - -o program", 30_000
    ),
    "Go: gofmt": Program("go", "GOFLAGS= GOTOOLCHAIN=local go build -o program cmd/gofmt", 30_000),
}


def make(program: Program, folder: Path) -> str:
    printed = subprocess.check_output(program.command, shell=True, cwd=folder, text=True)
    return os.path.realpath(printed.strip() or folder / "program")


def binary_at(path: str) -> Binary:
    with closing(ElfFile(path)) as elf:
        return Binary(path, elf.build_id)


def functions(path: str) -> dict[range, set[str]]:
    """Each with all its symbols."""
    listing = subprocess.run(["nm", "-S", "--defined-only", path], capture_output=True, text=True)
    found: dict[range, set[str]] = {}
    for start, size, name in re.findall(r"^(\w+) (\w+) [tTwW] (.+)$", listing.stdout, re.M):
        found.setdefault(range(int(start, 16), int(start, 16) + int(size, 16)), set()).add(name)
    return found


def draw(path: str, count: int) -> dict[int, set[str]]:
    """Addresses in functions, each with the symbols of its function."""
    symbols, chance = functions(path), random.Random(0)
    spans, drawn = list(symbols), dict[int, set[str]]()
    assert sum(map(len, spans)) > 2 * count, f"{path} has too little code"
    while len(drawn) < count:
        for span in chance.choices(spans, list(map(len, spans)), k=count - len(drawn)):
            drawn[chance.choice(span)] = symbols[span]
    return drawn


def command(path: str) -> list[str]:
    return ["llvm-symbolizer", "--output-style=JSON", "--no-demangle", "-e", path]


def llvm_calls(path: str, addresses: Sequence[int]) -> list[list[Call]]:
    asked = "\n".join(map(hex, addresses))
    # A new one would ask the servers.
    environment = os.environ | {"DEBUGINFOD_URLS": ""}
    done = subprocess.run(
        command(path), input=asked, capture_output=True, text=True, check=True, env=environment
    )
    return [
        [(it["FunctionName"], it["FileName"], it["Line"]) for it in json.loads(line)["Symbol"]]
        for line in done.stdout.splitlines()
    ]


def _is_called(frame: Frame, name: str) -> bool:
    """Where DWARF has no linker's name, llvm-symbolizer leaves out scopes and parameters."""
    if frame.symbol == name or frame.function in (name, function_name(name)):
        return True
    own = re.escape(re.sub(r"(?<!operator)(?<!<)<.+>$", "", name))
    return bool(name and re.search(rf"(^|::){own}(\[abi:\w+\])? ?[<(]", frame.function or ""))


def _is_at(frame: Frame, file: str, line: int) -> bool:
    if not line:
        return frame.line is None
    ours, theirs = frame.file or "", os.path.normpath(file)
    # Before version 16 it names a relative folder of compilation twice.
    is_same = ours == theirs or (not os.path.isabs(ours) and theirs.endswith(f"/{ours}"))
    return frame.line == line and is_same


def agrees(frames: Sequence[Frame], calls: Sequence[Call], symbols: set[str]) -> bool:
    """Of the symbols of one function, either tool may choose any."""
    if len(frames) != len(calls):
        return False
    outer = {calls[-1][0], *(symbols if calls[-1][0] in symbols else ())}
    names = [*({name} for name, _, _ in calls[:-1]), outer]
    return all(
        _is_at(frame, file, line) and any(_is_called(frame, name) for name in allowed)
        for frame, (_, file, line), allowed in zip(frames, calls, names, strict=True)
    )
