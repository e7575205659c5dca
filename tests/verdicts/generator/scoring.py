"""Compares what a tool reported with the model's truth."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from .model import Truth
from .statements import Program

FAILING = ("lost", "indirect")


@dataclass(frozen=True)
class Finding:
    pid: int
    kind: str
    """lost, indirect or possible."""
    size: int
    caller: str
    """The base name of the file whose code called the allocator, if the tool knows it."""


@dataclass
class Report:
    pids: dict[int, int]
    """Of each image that started."""
    findings: list[Finding]
    passed: bool | None = None
    """The tool's own gate. Without one, it passes if it reports no block as lost or indirect."""
    trouble: str = ""
    """Why the run cannot be relied on, if the program or the tool failed."""


@dataclass(frozen=True)
class Mistake:
    seed: int
    what: str
    why: str
    detail: str
    has_frames: bool

    def __str__(self) -> str:
        return f"seed {self.seed}: {self.what}: {self.why} ({self.detail})"


@dataclass
class Score:
    counts: Counter[str] = field(default_factory=Counter)
    mistakes: list[Mistake] = field(default_factory=list)

    def of(self, *whats: str) -> list[Mistake]:
        return [mistake for mistake in self.mistakes if mistake.what in whats]

    def add(self, program: Program, report: Report) -> None:
        def mistake(what: str, why: str, detail: str, has_frames: bool = True) -> None:
            self.counts[what] += 1
            detail += f"; {program.allocator} {program.level}"
            self.mistakes.append(Mistake(program.seed, what, why, detail, has_frames))

        if report.trouble or len(report.pids) != len(program.images):
            mistake("trouble", report.trouble or "an image did not start", "the whole program")

        kinds, foreign = _attribute(program, report)
        for finding in foreign:
            what = "foreign lost" if finding.kind in FAILING else "foreign possible"
            mistake(what, f"allocated by {finding.caller}", f"{finding.size} B")

        for truth in program.truths:
            block, kind = truth.block, kinds.get(truth)
            image = program.images[block.image]
            detail = f"{block.size} B from {block.made_by}; "
            detail += f"image {block.image} ends by {image.ending}"
            if truth.leaked:
                scopes = [""]
                scopes += [" at exit"] * (image.ending in ("return", "exit"))
                scopes += [" with no frames"] * (not image.has_frames)
                for scope in scopes:
                    self.counts[f"leaked{scope}"] += 1
                    self.counts[f"found{scope}"] += kind in FAILING
                if kind not in FAILING:
                    detail = f"{kind or 'not reported'}; {detail}"
                    mistake("missed", truth.why, detail, image.has_frames)
                continue
            self.counts["live"] += 1
            if kind in FAILING:
                mistake("false lost", truth.why, detail)
            elif kind == "possible" and truth.by_start:
                mistake("false possible", truth.why, detail)

        passed = report.passed
        if passed is None:
            reported = [*kinds.values(), *(finding.kind for finding in foreign)]
            passed = not any(kind in FAILING for kind in reported)
        self.counts["leaking programs" if program.leaks else "sound programs"] += 1
        if passed == program.leaks:
            what = "leaking program passed" if passed else "sound program failed"
            mistake(what, "the gate", "the whole program")


def score(results: Iterable[tuple[Program, Report]]) -> Score:
    total = Score()
    for program, report in results:
        total.add(program, report)
    return total


def _attribute(program: Program, report: Report) -> tuple[dict[Truth, str], list[Finding]]:
    """The verdicts on the program's blocks, and the findings that are about other blocks.

    A block is judged in the process that allocated it. What a tool says of a fork child's copy
    counts neither for it nor against it.
    """
    by_size = {truth.block.size: truth for truth in program.truths}
    kinds, foreign = {}, []
    for finding in report.findings:
        truth = by_size.get(finding.size)
        if not _could_be_the_programs(finding, truth):
            foreign.append(finding)
        elif truth and report.pids.get(truth.block.image) == finding.pid:
            kinds[truth] = finding.kind
        elif not _is_inherited(program, report, finding):
            foreign.append(finding)
    return kinds, foreign


def _could_be_the_programs(finding: Finding, truth: Truth | None) -> bool:
    """The loader's and the libraries' own blocks may happen to have the size of one of ours."""
    if finding.caller.startswith("libc."):
        return not truth or truth.block.made_by == "strdup"
    return not finding.caller.startswith(("ld-", "lib"))


def _is_inherited(program: Program, report: Report, finding: Finding) -> bool:
    return any(
        report.pids.get(number) == finding.pid and finding.size in image.inherited
        for number, image in enumerate(program.images)
    )
