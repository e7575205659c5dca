"""What the reports for CI, SARIF and JUnit, both say."""

from __future__ import annotations

from forktail.exports.job import Job
from forktail.model.gaps import Gap

Reason = tuple[str | None, str]
"""Why having no findings would prove nothing, with its process if it has one."""


def _reasons(gaps: list[Gap]) -> list[Reason]:
    return [(gap.process, f"{gap.reason}; {gap.remedy}") for gap in gaps]


def unchecked_for_errors(job: Job) -> list[Reason]:
    return _reasons(job.errors.unchecked if job.errors else [])


def unchecked(job: Job) -> list[Reason]:
    check = job.check
    found = _reasons(check.unchecked)
    if check.nothing_selected:
        found.append((None, "no process was selected; record with a wider --only, or no --skip"))
    if check.sampled:
        found.append((None, "the heap was only sampled; record again without --heap-sample"))
    return found
