"""Errors and leaks as SARIF 2.1.0, for code scanning: each is an alert on the line to fix."""

from __future__ import annotations

import os
from collections.abc import Iterable
from itertools import chain
from typing import BinaryIO
from urllib.parse import quote

from forktail import __version__
from forktail.analysis.views.leaks import VIEW as LEAKS
from forktail.exports.findings import Reason, unchecked, unchecked_for_errors
from forktail.exports.job import Job
from forktail.exports.sarif import leaks
from forktail.exports.sarif.parts import ROOT, WIDTH, Json, Rule, dumps, message, program, top_of
from forktail.output.exported import Exported
from forktail.wording.processes import commands


def _rules(family: str, rules: dict[str, Rule]) -> list[Json]:
    return [
        {
            "id": f"{family}/{kind}",
            "shortDescription": {"text": rule.title},
            "fullDescription": {"text": rule.meaning},
            "help": {"text": rule.remedy},
        }
        for kind, rule in rules.items()
    ]


def _unchecked_results(job: Job, family: str, reasons: Iterable[Reason]) -> list[Json]:
    """As results, since few viewers show a tool's notifications."""
    groups: dict[str, list[str]] = {}
    for process, reason in reasons:
        groups.setdefault(reason, []).extend([process] if process else [])
    return [
        {
            "ruleId": f"{family}/unchecked",
            "level": "error",
            "message": message(
                f"{commands(job.recording, ids, WIDTH) if ids else 'The recording'} could not be "
                f"checked: {reason}"
            ),
            "locations": program(job, ids[0] if ids else None),
        }
        for reason, ids in groups.items()
    ]


def write(job: Job, file: BinaryIO) -> Exported:
    view, rules, reasons = job.view(LEAKS.name), _rules("leak", leaks.RULES), unchecked(job)
    first: list[Json] = []
    last = _unchecked_results(job, "leak", reasons)
    if job.errors:
        from forktail.exports.sarif import errors

        rules += _rules("error", errors.RULES)
        first = [errors.result(job, error) for error in job.errors.errors]
        others = (each for each in unchecked_for_errors(job) if each not in reasons)
        last += _unchecked_results(job, "error", others)
    head = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0"}
    file.write(dumps(head)[:-1] + b',"runs":[{"results":[')
    for number, result in enumerate(chain(map(dumps, first), leaks.results(job), map(dumps, last))):
        file.write(b"," if number else b"")
        file.write(result)
    root, exported = _artifact_root(job), job.exported(view, with_errors=True)
    notifications = [{"level": "note", "message": message(note)} for note in exported.notes]
    run = {
        "tool": {"driver": {"name": "forktail", "version": __version__, "rules": rules}},
        "originalUriBaseIds": {ROOT: {"uri": root}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "properties": {
            "suppressedBytes": sum(job.check.suppressed_rows.bytes),
            "builtinSuppressedBytes": job.check.suppressed_bytes("built-in"),
            "programSuppressedBytes": job.check.suppressed_bytes("program"),
            "suppressedErrors": len(job.errors.suppressed) if job.errors else 0,
            "maskedSecrets": exported.masked,
        },
    }
    file.write(b"],%b]}\n" % dumps(run)[1:])
    return exported


def _artifact_root(job: Job) -> str:
    folder = job.recording.mask.path(top_of(os.getcwd()))
    return f"file://{quote(os.fsencode(folder))}"
