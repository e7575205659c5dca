"""Runs a generated program under valgrind or LeakSanitizer, and reads the reports."""

from __future__ import annotations

import os
import re
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree import ElementTree

from .building import Built
from .recording import announced
from .scoring import Finding, Report

_VALGRIND_KINDS = {
    "Leak_DefinitelyLost": "lost",
    "Leak_IndirectlyLost": "indirect",
    "Leak_PossiblyLost": "possible",
}
VALGRIND = (
    "valgrind",
    "--leak-check=full",
    "--show-leak-kinds=definite,indirect,possible",
    "--trace-children=yes",
    "--fair-sched=yes",  # or a spinning thread starves the others
    "--read-inline-info=no",
    "--vgdb=no",
    "--expensive-definedness-checks=no",
    "--xml=yes",
    "--xml-file=valgrind-%p.xml",
)
# With its usual status, a child that leaked would look to its parent like one that failed.
_LSAN_OPTIONS = "exitcode=0:symbolize=0:report_objects=1:log_path=lsan"
_LSAN_LEAK = re.compile(
    r"^(Direct|Indirect) leak of .*\n +#0 .*\n(?: +#1 \S+ +\(([^+)]*))?(?s:.*?)"
    r"^Objects leaked above:\n((?:0x.*\n)+)",
    re.MULTILINE,
)


def _run(
    built: Built, prefix: Sequence[str], env: Mapping[str, str], folder: Path, seconds: int
) -> Report:
    with subprocess.Popen(
        [*prefix, *built.command],
        cwd=folder,
        env={**os.environ, **env},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        process_group=0,
    ) as child:
        try:
            output, _ = child.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGKILL)
            output, _ = child.communicate()
    report = Report(announced(output, built.program.seed), [])
    if child.returncode:
        hung = child.returncode == -signal.SIGKILL
        report.passed, report.trouble = False, "hung" if hung else f"status {child.returncode}"
    return report


def under_valgrind(built: Built, folder: Path, env: Mapping[str, str]) -> Report:
    """Any error but a leak is trouble: the programs are meant to have none."""
    report = _run(built, VALGRIND, {"LD_PRELOAD": built.preload, **env}, folder, seconds=200)
    for path in folder.glob("valgrind-*.xml"):
        pid = int(path.stem.partition("-")[2])
        text = path.read_text()
        if "</valgrindoutput>" not in text:
            report.trouble += " an unfinished report"
        for match in re.finditer(r"<error>.*?</error>", text, re.DOTALL):
            error = ElementTree.fromstring(match[0])
            if kind := _VALGRIND_KINDS.get(error.findtext("kind", "")):
                report.findings += _valgrind_findings(error, pid, kind)
            else:
                report.trouble += f" {error.findtext('kind')}"
    return report


def _valgrind_findings(error: ElementTree.Element, pid: int, kind: str) -> list[Finding]:
    blocks = int(error.findtext("xwhat/leakedblocks", ""))
    text = error.findtext("xwhat/text", "").replace(",", "")
    direct = re.search(r"\((\d+) direct", text)
    size = int(direct[1] if direct else error.findtext("xwhat/leakedbytes", ""))
    files = [os.path.basename(frame.findtext("obj", "")) for frame in error.iterfind("stack/frame")]
    caller = next((file for file in files if not file.startswith("vgpreload")), "")
    # tcmalloc drops a block of its own when it sees valgrind, which any user would suppress.
    if caller.startswith("libtcmalloc"):
        return []
    return [Finding(pid, kind, size // blocks, caller)] * blocks


def under_lsan(built: Built, folder: Path, library: str) -> Report:
    """The library that -fsanitize=leak links. It is the allocator, so no other is loaded."""
    env = {"LD_PRELOAD": library, "LSAN_OPTIONS": _LSAN_OPTIONS}
    report = _run(built, (), env, folder, seconds=10)
    for path in folder.glob("lsan.*"):
        text = path.read_text()
        if failure := re.search(r"fatal error|CHECK failed|SEGV", text):
            report.trouble += f" {failure[0]}"
        for kind, caller, objects in _LSAN_LEAK.findall(text):
            report.findings += [
                Finding(
                    int(path.suffix[1:]),
                    "lost" if kind == "Direct" else "indirect",
                    int(size),
                    os.path.basename(caller),
                )
                for size in re.findall(r"\((\d+) bytes\)", objects)
            ]
    return report
