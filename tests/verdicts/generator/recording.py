"""Runs generated programs under forktail, many in one recording."""

from __future__ import annotations

import os
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

import forktail

from .building import Built
from .scoring import Finding, Report


def announced(output: str, seed: int) -> dict[int, int]:
    """The pid of each image, from the lines that the programs print."""
    lines = [line.split() for line in output.splitlines() if line.startswith(f"image {seed} ")]
    return {int(image): int(pid) for _, _, image, pid in lines}


def under_forktail(batch: Sequence[Built], folder: Path, *, memcheck: bool = False) -> list[Report]:
    script = "\n".join(
        f"LD_PRELOAD={built.preload} {shlex.join(built.command)} || echo {built.program.name} $?"
        for built in batch
    )
    with open(folder / "output", "w+") as file:
        recording = forktail.record(
            ["sh", "-c", script],
            heap=True,
            memcheck=memcheck,
            only="generated-*",
            output=folder / "recording",
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
        )
        file.seek(0)
        output = file.read()
    return [_report(recording, built, output) for built in batch]


def _report(recording: forktail.Recording, built: Built, output: str) -> Report:
    name = built.program.name
    check = forktail.check_leaks(recording, process=name)
    findings = [
        Finding(
            recording.process(leak.process).ns_pid,
            leak.kind,
            leak.bytes // leak.blocks,
            os.path.basename(leak.stack[0].module or "") if leak.stack else "",
        )
        for leak in check.leaks
        for _ in range(leak.blocks)
    ]
    troubles = [gap.code for gap in check.unchecked]
    troubles += [error.kind for error in recording.errors(name)]
    for line in output.splitlines():
        if line.startswith(f"{name} "):
            troubles.append(f"status {line.split()[1]}")
        elif built.preload and built.preload in line:  # the loader goes on without it
            troubles.append(line)
    pids = announced(output, built.program.seed)
    return Report(pids, findings, check.passed, ", ".join(troubles))
