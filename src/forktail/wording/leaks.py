"""Leaks in words."""

from __future__ import annotations

from collections.abc import Mapping

from forktail.analysis.leak_groups import LeakGroup
from forktail.model.heap import LeakKind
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
    return amount_of(group.bytes_by_kind, group.blocks, mark)


def amount_of(kinds: Mapping[LeakKind, int], blocks: int, mark: str) -> tuple[str, Style]:
    first, total = next(iter(kinds)), sum(kinds.values())
    text = f"{mark}{size(total)} {KINDS[first]} in {mark}{counted(blocks, 'block')}"
    if len(kinds) > 1:
        text += f" ({mark}{size(kinds['indirect'])} indirectly)"
    style: Style = "bad" if first in ("lost", "indirect") else "warning"
    return text, style
