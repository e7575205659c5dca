"""Gaps as text, with the same gap in many processes as one entry."""

from __future__ import annotations

from collections.abc import Sequence

from forktail.model.gaps import HARM, Gap
from forktail.recording import Recording
from forktail.report.labels import commands
from forktail.report.page import Page, counted

_HEADLINES = {
    "heap": "Heap not recorded",
    "leak-scan": "No leak verdicts",
    "cpu": "Samples missing",
    "events": "Events missing",
    "processes": "Children missing",
}
_PARTIAL = frozenset(
    {"table-full", "late-start", "late-entry", "deepbind", "crowded-out", "stripped-malloc"}
    | {"unknown-function", "unknown-allocator", "library-pool", "stripped-allocator"}
)
_COUNTED = frozenset({"table-full", "too-many-threads", "dropped", "fields-cut", "call-cut"})


def headline(gap: Gap) -> str:
    """Empty for a gap of the whole recording."""
    if gap.code == "fields-cut":
        return "Events cut"
    if gap.code == "script-only":
        return "Only the shell checked"
    if gap.code in HARM:
        return "Program disturbed"
    if gap.code in _PARTIAL:
        return "Heap partly recorded"
    return _HEADLINES[gap.what] if gap.process else ""


def shown_count(gap: Gap) -> int:
    return (gap.count or 0) if gap.code in _COUNTED else 0


def add_gaps(
    page: Page, recording: Recording, gaps: Sequence[Gap], limit: int | None = None
) -> None:
    """With a limit, each takes two lines at most."""
    groups: dict[tuple[str, str], list[Gap]] = {}
    for gap in sorted(gaps, key=lambda gap: (gap.code not in HARM, not gap.may_hide_leaks)):
        groups.setdefault((gap.what if gap.process else "", gap.reason), []).append(gap)
    if not groups:
        return
    page.space()
    page.add(("Gaps", "warning"))
    cut = limit is not None
    for group in list(groups.values())[:limit]:
        gap = group[0]
        if gap.process:
            who = commands(recording, [g.process for g in group if g.process], page.width - 28)
            page.add(f"  {headline(gap)} in {who}")
            dropped = sum(map(shown_count, group))
            reason = f"{gap.reason} ({dropped:,})" if dropped else gap.reason
            page.add(f"    {reason}; ", (gap.remedy, "dim"), cut=cut)
        else:
            page.add(f"  {gap.reason[0].upper()}{gap.reason[1:]}; ", (gap.remedy, "dim"), cut=cut)
    if limit is not None and len(groups) > limit:
        where = "leaks" if "heap" in recording.recorded else "report --json"
        page.add((f"  and {counted(len(groups) - limit, 'more gap')}: forktail {where}", "dim"))
