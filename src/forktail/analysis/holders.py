"""Holders as they are shown to a person."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from forktail.analysis.blame import blame_all
from forktail.model.holders import Holder, Root

if TYPE_CHECKING:
    from forktail.recording.holders.rows import HolderRow


def alike(rows: Sequence[HolderRow]) -> list[list[HolderRow]]:
    """One root in many workers is one group. The weightiest come first."""
    groups: dict[Root, list[HolderRow]] = {}
    for row in rows:
        groups.setdefault(row.root, []).append(row)
    return sorted(groups.values(), key=lambda group: -weight(group))


def weight(group: Sequence[HolderRow]) -> int:
    return sum(row.weight for row in group)


def with_blamed_sites(row: HolderRow, top: int) -> Holder:
    """Sites that differ only inside the library that one line calls are one."""
    return row.with_sites(top, lambda stacks: blame_all(row.table, stacks)[0])
