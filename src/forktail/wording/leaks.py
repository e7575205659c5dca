"""Leaks in words."""

from __future__ import annotations

from forktail.analysis.blame import LeakGroup
from forktail.wording.numbers import counted, size
from forktail.wording.text import Style

KINDS = {
    "lost": "lost",
    "indirect": "indirectly lost",
    "possible": "possibly lost",
    "reachable": "still reachable",
    "unfreed": "unfreed",
}


def amount(group: LeakGroup, mark: str = "") -> tuple[str, Style]:
    kinds = group.bytes_by_kind()
    first = next(iter(kinds))
    text = f"{mark}{size(group.bytes)} {KINDS[first]} in {mark}{counted(group.blocks, 'block')}"
    if len(kinds) > 1:
        text += f" ({mark}{size(kinds['indirect'])} indirectly)"
    style: Style = "bad" if first in ("lost", "indirect") else "warning"
    return text, style
