"""Gaps as text, with the same gap in many processes as one entry."""

from __future__ import annotations

import os
from collections.abc import Sequence

from forktail.lines.page import Page
from forktail.model.gaps import HARM, Gap
from forktail.recording import Recording
from forktail.wording.gaps import headline, shown_count
from forktail.wording.numbers import counted
from forktail.wording.processes import commands
from forktail.wording.text import capitalized

_MOST_NAMED = 3


def _add_how_to_get_names(page: Page, gaps: Sequence[Gap]) -> None:
    """A stripped binary is no gap, since most are. It matters only where its frames are shown."""
    reasons = "\n".join(gap.reason for gap in gaps if gap.what == "symbols")
    names = [os.path.basename(path) for path in page.nameless if path not in reasons]
    if names:
        some = ", ".join(names[:_MOST_NAMED]) + ", ..." * (len(names) > _MOST_NAMED)
        packages = "their debug packages" if names[1:] else "its debug package"
        how = f"install {packages}, or add --debuginfod or --debug-dir"
        page.add((f"For names in {some}, {how}", "dim"), cut=False)


def add_gaps(
    page: Page, recording: Recording, gaps: Sequence[Gap], limit: int | None = None
) -> None:
    _add_how_to_get_names(page, gaps)
    groups: dict[tuple[str, str], list[Gap]] = {}
    for gap in sorted(gaps, key=lambda gap: (gap.code not in HARM, not gap.may_hide_leaks)):
        groups.setdefault((headline(gap) if gap.process else "", gap.reason), []).append(gap)
    if not groups:
        return
    page.space()
    page.add(("Gaps", "warning"))
    for group in list(groups.values())[:limit]:
        gap = group[0]
        if gap.process:
            who = commands(recording, [g.process for g in group if g.process], page.width - 28)
            page.add(f"  {headline(gap)} in {who}")
            dropped = sum(map(shown_count, group))
            reason = f"{gap.reason} ({dropped:,})" if dropped else gap.reason
            page.add(f"    {reason}; ", (gap.remedy, "dim"), cut=False)
        else:
            page.add(f"  {capitalized(gap.reason)}; ", (gap.remedy, "dim"), cut=False)
    if limit is not None and len(groups) > limit:
        where = "leaks" if "heap" in recording.recorded else "report --json"
        page.add((f"  and {counted(len(groups) - limit, 'more gap')}: forktail {where}", "dim"))
