"""What was suppressed, and by which rules."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from forktail.analysis.gate import Checked
from forktail.analysis.suppressing import Source
from forktail.lines.page import Page
from forktail.wording.numbers import counted, size

if TYPE_CHECKING:
    from forktail.analysis.suppressions import Rule

_SOURCES: dict[Source, str] = {"built-in": "built-in rules", "program": "the program's own rules"}
_MOST_UNUSED_OF_A_FILE = 5


def _unused(rules: Sequence[Rule], command: str) -> list[tuple[str, int]]:
    """Lines, and how many rules each stands for. Most of a library's own file is never used."""
    counts, lines = Counter(rule.file for rule in rules), []
    for rule in rules:
        if counts[rule.file] <= _MOST_UNUSED_OF_A_FILE:
            lines.append((f"Unused suppression: {rule.name} ({rule.file}:{rule.line})", 1))
    for file, count in counts.items():
        if count > _MOST_UNUSED_OF_A_FILE:
            text = f"{counted(count, 'unused suppression')} in {file}"
            lines.append((f"{text}; forktail {command} --json lists them", count))
    return lines


def add_suppressions(
    page: Page, check: Checked, limit: int | None = None, by_rule: bool = True
) -> None:
    mark = "~" * check.sampled
    if rows := check.suppressed_rows:
        total, blocks = size(sum(rows.bytes)), counted(sum(rows.blocks), "block")
        text = f"Suppressed: {mark}{total} in {mark}{blocks}"
        shares = [
            f"{mark}{size(share)} by {words}"
            for source, words in _SOURCES.items()
            if (share := check.suppressed_bytes(source))
        ]
        page.add((text + (f" ({', '.join(shares)})" if shares else ""), "dim"), cut=False)
    for use in check.used_rules if by_rule else ():
        if use.source == "built-in":
            kept = f"{mark}{size(use.bytes)} in {mark}{counted(use.blocks, 'block')}"
            page.add((f"  {kept} by {use.name} (forktail leaks --list-builtin-rules)", "dim"))
    for problem in check.unread_rules[:limit]:
        page.add((f"Suppressions not applied: {problem}", "warning"), cut=False)
    add_unused(page, check.unused_rules, "leaks", limit)


def add_unused(page: Page, rules: Sequence[Rule], command: str, limit: int | None) -> None:
    unused = _unused(rules, command)
    for text, _ in unused[:limit]:
        page.add((text, "dim"), cut=False)
    if limit is not None and (rest := sum(count for _, count in unused[limit:])):
        page.add((f"and {counted(rest, 'more unused suppression')}: forktail {command}", "dim"))
