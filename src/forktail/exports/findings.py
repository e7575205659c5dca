"""What the reports for CI, SARIF and JUnit, both say."""

from __future__ import annotations

from forktail.exports.job import Job


def unchecked(job: Job) -> list[tuple[str | None, str]]:
    """Each reason why having no findings would prove nothing, with its process if it has one."""
    check = job.check
    found = [(gap.process, f"{gap.reason}; {gap.remedy}") for gap in check.unchecked]
    if check.nothing_selected:
        found.append((None, "no process was selected; record with a wider --only, or no --skip"))
    if check.sampled:
        found.append((None, "the heap was only sampled; record again without --heap-sample"))
    return found
