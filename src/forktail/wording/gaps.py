"""Gaps in words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from forktail.model.gaps import HARM, Gap
from forktail.wording.numbers import counted

_HEADLINES = {
    "heap": "Heap not recorded",
    "leak-scan": "No leak verdicts",
    "cpu": "Samples missing",
    "events": "Events missing",
    "processes": "Children missing",
    "errors": "Errors missing",
    "holders": "No holders",
}
_OWN_HEADLINES = {
    "fields-cut": "Events cut",
    "script-only": "Only the shell checked",
    "no-crash-stack": "No stack of the crash",
    "no-other-threads": "No stacks of the other threads",
    "no-memcheck": "Not checked by --memcheck",
    "lock-or-idle": "Locks may be missing",
}
_PARTIAL = frozenset(
    {"table-full", "late-start", "late-entry", "deepbind", "crowded-out", "stripped-malloc"}
    | {"unknown-function", "unknown-allocator", "library-pool", "stripped-allocator"}
    | {"python-allocator"}
)
_COUNTED = frozenset(
    {"table-full", "too-many-threads", "dropped", "fields-cut", "call-cut", "errors-dropped"}
)


def headline(gap: Gap) -> str:
    """Empty for a gap of the whole recording."""
    if gap.code in _OWN_HEADLINES:
        return _OWN_HEADLINES[gap.code]
    if gap.code in HARM:
        return "Program disturbed"
    if gap.code in _PARTIAL:
        return "Heap partly recorded"
    return _HEADLINES[gap.what] if gap.process else ""


def shown_count(gap: Gap) -> int:
    return (gap.count or 0) if gap.code in _COUNTED else 0


def gap_notes(gaps: Sequence[Gap]) -> list[str]:
    """One for each cause, however many processes have it."""
    processes: Counter[tuple[str, str]] = Counter()
    for gap in gaps:
        processes[gap.reason, gap.remedy] += bool(gap.process)
    return [
        f"gap{' in ' + counted(count, 'process') if count else ''}: {reason}; {remedy}"
        for (reason, remedy), count in processes.items()
    ]
