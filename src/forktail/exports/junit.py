"""Leaks and errors as JUnit XML: a case for each program, with the same name from run to run."""

from __future__ import annotations

import datetime
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, BinaryIO
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from forktail import bulk
from forktail.analysis.leak_groups import by_id
from forktail.analysis.views.leaks import VIEW as LEAKS
from forktail.exports.findings import unchecked, unchecked_for_errors
from forktail.exports.job import Job
from forktail.lines.leaks import add_leak
from forktail.lines.page import Page
from forktail.model.processes import process_id
from forktail.output.exported import Exported
from forktail.recording.heap.leaks import LeakRows
from forktail.wording.numbers import counted
from forktail.wording.recordings import heap_size
from forktail.wording.text import printable

if TYPE_CHECKING:
    from forktail.analysis.error_gate import CheckedErrors
    from forktail.model.errors import ProgramError

_SUITE, _SUITE_OF_ERRORS = "forktail.leaks", "forktail.errors"
_STACKS = 100


@dataclass
class _Case:
    leaks: LeakRows
    unchecked: dict[str, None] = field(default_factory=dict)


def _name(job: Job, id: str | None) -> str:
    if id is None:
        return "[recording]"
    process = job.recording.process(id)
    return os.path.basename(process.exe or process.name)


def _judged(job: Job) -> list[str]:
    return [_name(job, it.id) for it in job.recording.tree(job.process) if it.heap != "skipped"]


def _cases(job: Job) -> dict[str, _Case]:
    leaks, names, name = job.check.rows, bulk.Numbering[str](), partial(_name, job)
    cases = {each: _Case(leaks[:0]) for each in _judged(job)}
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


def _add_outcome(
    suite: Element, name: str, unchecked: Iterable[str], failure: tuple[str, str, str] | None
) -> Element:
    """A `failure` is its type, its message and its text."""
    names = {"classname": suite.attrib["name"], "name": printable(name)}
    element = SubElement(suite, "testcase", names, time="0")
    reasons = [printable(f"Not everything could be checked: {each}") for each in unchecked]
    if failure:
        type, message, text = failure
        failed = SubElement(element, "failure", type=type, message=printable(message))
        failed.text = "\n".join([*reasons, text])
    elif reasons:
        SubElement(element, "error", type="unchecked", message=reasons[0]).text = "\n".join(reasons)
    return element


def _add_case(job: Job, suite: Element, name: str, case: _Case) -> None:
    failing = case.leaks.of_kinds(job.check.kinds)
    others = case.leaks.of_kinds(job.check.kinds, invert=True)
    failure = None
    if failing:
        total, blocks = bulk.total(failing.bytes), bulk.total(failing.blocks)
        text = f"{heap_size(job.recording, total)} leaked in {counted(blocks, 'block')}"
        failure = "leak", text, _listing(job, failing)
    element = _add_outcome(suite, name, case.unchecked, failure)
    if others:
        SubElement(element, "system-out").text = _listing(job, others)


def _add_errors(job: Job, suite: Element, check: CheckedErrors) -> None:
    from forktail.lines.errors import add_error
    from forktail.wording.errors import description

    cases: dict[str, dict[str, ProgramError]] = {name: {} for name in _judged(job)}
    reasons: dict[str, dict[str, None]] = {}
    for error in check.errors:
        for id in error.processes:
            cases.setdefault(_name(job, id), {})[error.id] = error
    for process, reason in unchecked_for_errors(job):
        reasons.setdefault(_name(job, process), {})[reason] = None
    properties = SubElement(suite, "properties")
    SubElement(properties, "property", name="suppressed_errors", value=str(len(check.suppressed)))
    for name in dict.fromkeys([*cases, *reasons]):
        errors, page = list(cases.get(name, {}).values()), Page()
        for error in errors[:_STACKS]:
            add_error(page, job.recording, error, check.guarding is not None)
            page.space()
        if rest := len(errors[_STACKS:]):
            page.add(f"{counted(rest, 'more error')}; forktail errors has them all")
        failure = (errors[0].kind, description(errors[0]), page.text()) if errors else None
        _add_outcome(suite, name, reasons.get(name, ()), failure)


def write(job: Job, file: BinaryIO) -> Exported:
    recording, view = job.recording, job.view(LEAKS.name)
    began = datetime.datetime.fromtimestamp(recording.start_ns // 10**9, datetime.UTC)
    root = Element("testsuites")
    new_suite = partial(SubElement, root, "testsuite", timestamp=f"{began:%Y-%m-%dT%H:%M:%S}")
    suite = new_suite(name=_SUITE)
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
    if job.errors:
        _add_errors(job, new_suite(name=_SUITE_OF_ERRORS), job.errors)
    exported = job.exported(view, with_errors=True)
    SubElement(properties, "property", name="masked_secrets", value=str(exported.masked))
    SubElement(suite, "system-out").text = "\n".join(map(printable, exported.notes))
    counts = {"tests": "testcase", "failures": "testcase/failure", "errors": "testcase/error"}
    for element in (root, *root):
        element.attrib |= {key: str(len(element.findall(f".//{it}"))) for key, it in counts.items()}
        element.set("time", f"{(recording.end_ns - recording.start_ns) / 1e9:.3f}")
    indent(root)
    ElementTree(root).write(file, encoding="utf-8", xml_declaration=True)
    file.write(b"\n")
    return exported
