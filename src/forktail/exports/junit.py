"""Leaks as JUnit XML: a test case for each program, whose name stays the same from run to run."""

from __future__ import annotations

import datetime
import os
from dataclasses import dataclass, field
from typing import BinaryIO
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from forktail.analysis.blame import LeakGroup
from forktail.analysis.views.leaks import VIEW as LEAKS
from forktail.exports.findings import by_id, unchecked
from forktail.exports.job import Job
from forktail.lines.page import Page
from forktail.lines.stacks import add_stack
from forktail.model.heap import Leak
from forktail.output.exported import Exported
from forktail.wording.leaks import amount
from forktail.wording.numbers import counted
from forktail.wording.processes import commands
from forktail.wording.recordings import about, heap_size
from forktail.wording.text import printable

_SUITE = "forktail.leaks"
_STACKS, _FRAMES = 100, 16


@dataclass
class _Case:
    leaks: list[Leak] = field(default_factory=list)
    unchecked: dict[str, None] = field(default_factory=dict)


def _cases(job: Job) -> dict[str, _Case]:
    def name(id: str | None) -> str:
        if id is None:
            return "[recording]"
        process = job.recording.process(id)
        return os.path.basename(process.exe or process.name)

    judged = (each for each in job.recording.tree(job.process) if each.heap != "skipped")
    cases = {name(each.id): _Case() for each in judged}
    for leak in job.check.leaks:
        cases.setdefault(name(leak.process), _Case()).leaks.append(leak)
    for id, reason in unchecked(job):
        cases.setdefault(name(id), _Case()).unchecked[reason] = None
    return cases


def _listing(job: Job, leaks: list[Leak]) -> str:
    page, groups, recording = Page(), by_id(leaks), job.recording
    for group in groups[:_STACKS]:
        leak = group.leaks[0]
        page.add(amount(group, about(recording)), f"  id {leak.id}")
        page.add("  in ", commands(recording, group.processes, page.width - 5))
        add_stack(page, recording, leak.stack, leak.complete, _FRAMES)
        page.space()
    if rest := groups[_STACKS:]:
        total = heap_size(recording, sum(group.bytes for group in rest))
        page.add(f"{total} more in {counted(len(rest), 'stack')}; forktail leaks has them all")
    return page.text()


def _add_case(job: Job, suite: Element, name: str, case: _Case) -> None:
    element = SubElement(suite, "testcase", classname=_SUITE, name=printable(name), time="0")
    failing = [leak for leak in case.leaks if leak.kind in job.check.kinds]
    others = [leak for leak in case.leaks if leak.kind not in job.check.kinds]
    reasons = [printable(f"Not everything could be checked: {each}") for each in case.unchecked]
    if failing:
        total = LeakGroup(failing)
        text = f"{heap_size(job.recording, total.bytes)} leaked in {counted(total.blocks, 'block')}"
        failure = SubElement(element, "failure", type="leak", message=text)
        failure.text = "\n".join([*reasons, _listing(job, failing)])
    elif reasons:
        SubElement(element, "error", type="unchecked", message=reasons[0]).text = "\n".join(reasons)
    if others:
        SubElement(element, "system-out").text = _listing(job, others)


def write(job: Job, file: BinaryIO) -> Exported:
    recording, view = job.recording, job.view(LEAKS.name)
    began = datetime.datetime.fromtimestamp(recording.start_ns // 10**9, datetime.UTC)
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=_SUITE, timestamp=f"{began:%Y-%m-%dT%H:%M:%S}")
    properties = SubElement(suite, "properties")
    suppressed = {
        "suppressed": LeakGroup(job.check.suppressed).bytes,
        "builtin_suppressed": job.check.suppressed_bytes("built-in"),
        "program_suppressed": job.check.suppressed_bytes("program"),
    }
    for kind, value in (*LeakGroup(job.check.leaks).bytes_by_kind().items(), *suppressed.items()):
        SubElement(properties, "property", name=f"{kind}_bytes", value=str(value))
    for name, case in job.watch(_cases(job).items(), "Writing leaks"):
        _add_case(job, suite, name, case)
    exported = job.exported(view)
    SubElement(properties, "property", name="masked_secrets", value=str(exported.masked))
    SubElement(suite, "system-out").text = "\n".join(map(printable, exported.notes))
    counts = {"tests": "testcase", "failures": "testcase/failure", "errors": "testcase/error"}
    for element in (root, suite):
        element.attrib |= {name: str(len(suite.findall(path))) for name, path in counts.items()}
        element.set("time", f"{(recording.end_ns - recording.start_ns) / 1e9:.3f}")
    indent(root)
    ElementTree(root).write(file, encoding="utf-8", xml_declaration=True)
    file.write(b"\n")
    return exported
