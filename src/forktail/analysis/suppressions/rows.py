"""Rules against many leaks. A stack is built only if it has every pattern that some rule needs."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from forktail import bulk
from forktail.analysis.suppressions.frame_texts import LoaderNames
from forktail.analysis.suppressions.index import Index
from forktail.analysis.suppressions.match import Rule
from forktail.model.frames import Stack
from forktail.model.heap import LEAK_KINDS, LeakKind
from forktail.recording.heap.leaks import LeakRows


class _Finding(NamedTuple):
    kind: LeakKind
    allocator: str
    stack: Stack


def matching(rules: Sequence[Rule], leaks: LeakRows, names: LoaderNames) -> dict[int, list[Rule]]:
    """By row, for those that any of the rules match. Rules see true names, never masked ones."""
    found: dict[int, list[Rule]] = {}
    for index, run in groupby(rules, attrgetter("index")):
        for row, own in _of_one_index(index, list(run), leaks, names).items():
            found[row] = found.get(row, []) + own
    return found


def _of_one_index(
    index: Index, rules: list[Rule], leaks: LeakRows, names: LoaderNames
) -> dict[int, list[Rule]]:
    table = leaks.stacks.as_recorded
    which, bits = table.fold(leaks.stack, 0, lambda it, at: it | index.at_most_by_frame(at, names))

    def described(row: int) -> tuple[LeakKind, str]:
        return LEAK_KINDS[leaks.kind[row]], leaks.allocators[leaks.allocator[row]]

    def hopeful(row: int) -> list[Rule]:
        kind, allocator = described(row)
        satisfied = bits[which[row]] | index.at_most_by_allocator(allocator)
        return [rule for rule in rules if rule.may_match(kind, satisfied)]

    alike = bulk.grouped(which, leaks.kind, leaks.allocator)
    by_group = list(map(hopeful, alike.first_rows))
    found: dict[int, list[Rule]] = {}
    known: dict[tuple[int, int], list[Rule]] = {}  # workers leak from the same stacks
    for row in alike.rows_where(lambda row: by_group[alike.of_row[row]]):
        if (key := (alike.of_row[row], leaks.stack[row])) not in known:
            leak = _Finding(*described(row), table.trace(leaks.stack[row]).stack)
            known[key] = [rule for rule in by_group[key[0]] if rule.matches(leak, names)]
        if known[key]:
            found[row] = known[key]
    return found
