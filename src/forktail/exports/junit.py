"""Leaks as JUnit XML: a test case for each program, whose name stays the same from run to run."""

from __future__ import annotations

import datetime
import os
from dataclasses import dataclass, field
from typing import BinaryIO
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from forktail import bulk
from forktail.analysis.leak_groups import by_id
from forktail.analysis.views.leaks import VIEW as LEAKS
from forktail.exports.findings import unchecked
from forktail.exports.job import Job
from forktail.lines.leaks import add_leak
from forktail.lines.page import Page
from forktail.model.processes import process_id
from forktail.output.exported import Exported
from forktail.recording.heap.leaks import LeakRows
from forktail.wording.numbers import counted
from forktail.wording.recordings import heap_size
from forktail.wording.text import printable

_SUITE = "forktail.leaks"
_STACKS = 100


@dataclass
class _Case:
    leaks: LeakRows
    unchecked: dict[str, None] = field(default_factory=dict)


def _cases(job: Job) -> dict[str, _Case]:
    def name(id: str | None) -> str:
        if id is None:
            return "[recording]"
        process = job.recording.process(id)
        return os.path.basename(process.exe or process.name)

    judged = (each for each in job.recording.tree(job.process) if each.heap != "skipped")
    leaks, names = job.check.rows, bulk.Numbering[str]()
    cases = {name(each.id): _Case(leaks[:0]) for each in judged}
    programs = bulk.mapped(leaks.process, lambda index: names[name(process_id(index))])
    for number, rows in bulk.partitioned(programs).items():
        cases[names.keys_in_order[number]] = _Case(leaks.where(rows))
    for id, reason in unchecked(job):
        cases.setdefault(name(id), _Case(leaks[:0])).unchecked[reason] = None
    return cases


def _listing(job: Job, leaks: LeakRows) -> str:
    page, groups = Page(), by_id(leaks)
    for group in groups.top(_STACKS):
        add_leak(page, job.recording, group)
        page.space()
    if (rest := len(groups) - _STACKS) > 0:
        total = heap_size(job.recording, groups.bytes_after(_STACKS))
        page.add(f"{total} more in {counted(rest, 'stack')}; forktail leaks has them all")
    return page.text()


def _add_case(job: Job, suite: Element, name: str, case: _Case) -> None:
    element = SubElement(suite, "testcase", classname=_SUITE, name=printable(name), time="0")
    failing = case.leaks.of_kinds(job.check.kinds)
    others = case.leaks.of_kinds(job.check.kinds, invert=True)
    reasons = [printable(f"Not everything could be checked: {each}") for each in case.unchecked]
    if failing:
        total, blocks = bulk.total(failing.bytes), bulk.total(failing.blocks)
        text = f"{heap_size(job.recording, total)} leaked in {counted(blocks, 'block')}"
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
        "suppressed": sum(job.check.suppressed_rows.bytes),
        "builtin_suppressed": job.check.suppressed_bytes("built-in"),
        "program_suppressed": job.check.suppressed_bytes("program"),
    }
    for kind, value in (*job.check.rows.bytes_by_kind().items(), *suppressed.items()):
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
