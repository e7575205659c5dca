"""Which leaks are the same one: those of one stack, of one line to fix, or of one id."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from forktail import bulk
from forktail.analysis.blame import blame_all, is_in_loader
from forktail.analysis.names import function_key
from forktail.bulk import ABSENT, Column, Numbering
from forktail.model.frames import Frame, Stack
from forktail.model.heap import LEAK_KINDS, Leak, LeakKind
from forktail.model.processes import process_id
from forktail.recording.heap.leaks import INDIRECT, LOST, POSSIBLE, LeakRows
from forktail.recording.stacks.table import StackTable
from forktail.recording.stacks.tree import ROOT

_CERTAINTY = {"lost": 3, "indirect": 3, "possible": 2, "unfreed": 1, "reachable": 0}
_WANTED = max(_CERTAINTY.values()) + 1


class LeakGroup(NamedTuple):
    leak: Leak
    """The one that best stands for the group."""
    bytes_by_kind: dict[LeakKind, int]
    blocks: int
    processes: list[str]


class LeakGroups:
    """The kinds in `first` lead. Then certain leaks come before doubtful ones, biggest first,
    but with those that are only indirect after the lost ones that they hang off."""

    def __init__(self, leaks: LeakRows, *keys: Column, first: Collection[LeakKind] = ()) -> None:
        """A group's first row stands for it."""
        wanted = {_CERTAINTY[kind] for kind in first}  # so that lost and indirect stay together
        ranks = [_CERTAINTY[it] + _WANTED * (_CERTAINTY[it] in wanted) for it in LEAK_KINDS]
        certainty = bulk.take(ranks, leaks.kind)
        groups = bulk.grouped(certainty, *keys)
        totals = groups.sums(leaks.bytes)
        has_root = bulk.mapped(groups.firsts(leaks.kind), lambda kind: kind != INDIRECT)
        order = bulk.ranked(groups.firsts(certainty), has_root, totals)
        self.rows = leaks
        self.of_row = bulk.take(bulk.inverted(order), groups.of_row)
        self.first_rows = bulk.take(groups.first_rows, order)
        self.bytes = bulk.take(totals, order)

    def __len__(self) -> int:
        return len(self.bytes)

    def bytes_after(self, count: int) -> int:
        return bulk.total(self.bytes[count:])

    def blocks(self) -> Column:
        return bulk.sums(self.of_row, self.rows.blocks, len(self))

    def processes(self) -> Iterator[tuple[int, ...]]:
        """Of each group in turn."""
        if len(self) == len(self.rows):
            return zip(bulk.take(self.rows.process, self.first_rows))
        pairs = groupby(
            sorted(set(zip(self.of_row, self.rows.process, strict=True))), itemgetter(0)
        )
        return (tuple(process for _, process in group) for _, group in pairs)

    def top(self, count: int) -> list[LeakGroup]:
        rows = bulk.between(self.of_row, 0, count - 1)
        members = bulk.partitioned(bulk.take(self.of_row, rows))
        groups = []
        for number, leak in enumerate(self.rows.take(self.first_rows[:count]).objects()):
            own = self.rows.where(bulk.take(rows, members[number]))
            processes = list(map(process_id, sorted(bulk.distinct(own.process))))
            groups.append(LeakGroup(leak, own.bytes_by_kind(), sum(own.blocks), processes))
        return groups


def _place(frame: Frame) -> Hashable:
    """The same source line in two executables is one place."""
    return (frame.function, frame.file, frame.line) if frame.line else (frame.module, frame.offset)


def _best_first(leaks: LeakRows) -> Column:
    return bulk.ranked(bulk.mapped(leaks.kind, lambda kind: kind == LOST), leaks.bytes)


class LeakTrees(LeakGroups):
    """By stack, with indirect blocks in the group of the one stack that they hang off."""

    def __init__(self, leaks: LeakRows, first: Collection[LeakKind] = ()) -> None:
        leaks = leaks.take(_best_first(leaks))
        self._keys = leaks.stacks.keys(leaks.stack, _place)
        self._holders = leaks.holding_rows()
        roots = bulk.wide(self._keys) if self._holders else self._keys
        for row, holders in self._holders.items():
            if ABSENT not in holders and len(keys := {self._keys[it] for it in holders}) == 1:
                roots[row] = keys.pop()
        super().__init__(leaks, roots, first=first)
        self._indirect: dict[int, Column] = {}
        for row in self._holders:
            self._indirect.setdefault(self.of_row[row], bulk.column()).append(row)

    def hanging(self, group: int) -> LeakGroups:
        """Its indirect blocks that were allocated elsewhere than the lost ones, by stack."""
        rows = self._indirect.get(group, bulk.column())
        own = self._keys[self.first_rows[group]]
        rows = bulk.take(rows, bulk.among(bulk.take(self._keys, rows), [own], invert=True))
        return LeakGroups(self.rows.take(rows), bulk.take(self._keys, rows))

    def holders(self, group: int) -> LeakGroups:
        """For a group of indirect blocks alone, the lost ones that they hang off, by stack."""
        found = set(self._holders.get(self.first_rows[group], ())) - {ABSENT}
        rows = bulk.column(sorted(found))
        return LeakGroups(self.rows.take(rows), bulk.take(self._keys, rows))


def by_id(leaks: LeakRows) -> LeakGroups:
    """The same leak in many processes is one finding."""
    return LeakGroups(leaks, leaks.kind, leaks.stack, leaks.allocator)


def _lines(table: StackTable, stacks: Column, culprits: Column, depths: Column) -> Column:
    """A number for each, which is the same where the same line is to blame."""
    lines: Numbering[Hashable] = Numbering()

    def line(number: int) -> int:
        return lines[_place(frame),] if (frame := table.frame(number)).line else ABSENT

    found = bulk.wide(bulk.mapped(table.innermost(culprits), line))
    for row in bulk.among(found, [ABSENT]):  # without source, a nameless wrapper cannot be told
        found[row] = lines[tuple(map(_place, table.trace(stacks[row]).stack[: depths[row] + 3]))]
    return found


def nobodys_to_fix(leaks: LeakRows) -> Column:
    """The rows of the thread tables that the loader holds by their middle."""
    table, possible = leaks.stacks, bulk.among(leaks.kind, [POSSIBLE])
    frames = table.innermost(bulk.take(leaks.stack, possible))
    in_loader = bulk.mapped(frames, lambda number: is_in_loader(table.frame(number)))
    return bulk.take(possible, bulk.nonzero(in_loader))


def _caller(frame: Frame) -> Hashable:
    """One function is one caller, even if it is compiled into two executables."""
    if frame.function:
        return frame.function, frame.file if frame.line else frame.module
    return function_key(frame)


class Callers(NamedTuple):
    """The ways by which one line was reached."""

    shared: Stack
    """From the line to blame outwards, as far as all have the same functions."""
    branches: list[tuple[Frame | None, int]]
    """The function next to that, if there is one, and its bytes. Biggest first."""


class LeakLines(LeakGroups):
    """The lines to fix. Indirect blocks count towards the one lost block that they hang off."""

    def __init__(self, leaks: LeakRows, first: Collection[LeakKind] = ()) -> None:
        leaks = leaks.without(nobodys_to_fix(leaks))
        leaks = leaks.take(_best_first(leaks))
        causes = bulk.wide(leaks.stack)
        self.holders = leaks.holding_rows()
        for row, holders in self.holders.items():
            if ABSENT not in holders and len({leaks.stack[it] for it in holders}) == 1:
                causes[row] = leaks.stack[holders[0]]
        alike = bulk.grouped(causes)
        stacks = alike.firsts(causes)
        culprits, depths = blame_all(leaks.stacks, stacks)
        lines = bulk.take(_lines(leaks.stacks, stacks, culprits, depths), alike.of_row)
        super().__init__(leaks, lines, first=first)
        self._culprits = bulk.take(culprits, alike.of_row)

    def callers(self, group: int, depth: int) -> Callers:
        """It has no branches unless the stacks part within `depth` frames."""
        table, rows = self.rows.stacks, bulk.among(self.of_row, [group])
        nodes = bulk.take(self._culprits, rows)
        sizes, shared = bulk.take(self.rows.bytes, rows), list[Frame]()
        for _ in range(depth):
            ended = bulk.total(bulk.take(sizes, bulk.among(nodes, [ROOT])))
            going_on = bulk.nonzero(nodes)
            sizes = bulk.take(sizes, going_on)
            nodes, labels = table.tree.split(bulk.take(nodes, going_on))
            found: dict[Hashable, tuple[Frame | None, int]] = {None: (None, ended)} if ended else {}
            for label, size in bulk.sums_by(labels, sizes).items():
                frame = table.frame(label)
                key = _caller(frame)
                found[key] = frame, found.get(key, (frame, 0))[1] + size
            branches = sorted(found.values(), key=lambda branch: -branch[1])
            if shared and branches[1:]:
                return Callers(tuple(shared), branches)
            if not branches or not (common := branches[0][0]):
                break
            shared.append(common)
        return Callers(tuple(shared), [])
