"""A recording's contended locks, from its samples of their waiters and holders."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

from forktail import bulk
from forktail.model.cpu import Quality
from forktail.model.frames import Frame
from forktail.model.gaps import Gap
from forktail.model.locks import Lock, LockKind, LockStack
from forktail.model.variables import Variable
from forktail.recording.cpu.lock_kinds import Verdict, judge
from forktail.recording.cpu.samples import quality
from forktail.recording.load.locks import LockBatch, LockEvents, SeenLock
from forktail.recording.stacks.assembly import Assembler
from forktail.recording.stacks.names import Names
from forktail.recording.stacks.table import StackTable
from forktail.recording.tree.census import Census
from forktail.recording.tree.nodes import Node

_NAMELESS = (
    "some threads slept where only a function's name tells a lock from an idle wait, as in Rust, "
    "and that code has no names"
)


class LockRow(NamedTuple):
    """Beside the lock, its stacks as those of the table."""

    lock: Lock
    allocated: int | None
    waiters: list[int]
    holders: list[int]
    """Without the unknown one."""


class _Sample(NamedTuple):
    lock: int
    tid: int
    ns: int
    quality: Quality
    stack: int
    line: int
    """The same for stacks that differ only in the instructions of their lines."""


class _Place(NamedTuple):
    """What makes a lock one lock. Its memory may become another's, in a block of another site."""

    node: Node
    address: int
    variable: Variable | None
    site: int
    offset: int


@dataclass
class _Tally:
    kinds: Counter[LockKind] = field(default_factory=Counter)
    waiters: list[_Sample] = field(default_factory=list)
    holders: list[_Sample] = field(default_factory=list)


def _line(frame: Frame) -> Hashable:
    function = frame.function or frame.entry or frame.offset
    return function, frame.module, frame.file, frame.line


def _shares(samples: Iterable[_Sample], table: StackTable) -> list[tuple[int, LockStack]]:
    groups: dict[int, list[_Sample]] = {}
    for sample in samples:
        groups.setdefault(sample.line, []).append(sample)
    found = []
    for group in groups.values():
        best = max(group, key=lambda it: (it.quality == "complete", it.ns))
        ns, tids = sum(it.ns for it in group), tuple(sorted({it.tid for it in group}))
        found.append((best.stack, LockStack(ns, tids, best.quality, table.trace(best.stack).stack)))
    return sorted(found, key=lambda pair: -pair[1].wait_ns)


class Locks:
    def __init__(
        self,
        events: LockEvents,
        census: Census,
        assembler: Assembler,
        names: Names,
        stack_of_site: Callable[[Node, int], int | None],
    ) -> None:
        self._census = census
        self._assembler = assembler
        self._names = names
        self._stack_of_site = stack_of_site
        self._tallies: dict[_Place, _Tally] = {}
        self._nameless: set[Node] = set()
        self._seen = events.seen
        self._sure = {(it.pid, it.address, it.site) for it in events.seen.values() if it.lasted}
        self._add_waiters(events.waiters)
        for sample in self._samples(events.holders):
            if (place := self._place(self._seen[sample.lock])) in self._tallies:
                self._tallies[place].holders.append(sample)

    def _samples(self, batches: list[LockBatch]) -> Iterator[_Sample]:
        """Added up, and only of the locks that no damaged packet has taken away."""
        assembler, sums = self._assembler, Counter[tuple[int, int, int, str]]()
        for it, locks in batches:
            paths = assembler.paths.add_runs(it.base, it.kept, it.fresh, it.frames)
            paths = self._names.reuse.dated(assembler.paths, bulk.take(paths, it.stack), it.at)
            for row, lock in enumerate(locks):
                ending = it.endings[it.ending[it.stack[row]]]
                sums[lock, it.tid[it.thread[row]], paths[row], ending] += it.weight_ns[row]
        cuts = bulk.column(n for n, key in enumerate(sums) if quality(key[3]) == "truncated")
        stacks = assembler.stacks(bulk.column(key[2] for key in sums), cuts)
        stacks = assembler.table.only(stacks, lambda frame: frame.kind != "syscall")
        stacks = assembler.folding.shown(stacks)
        rows = zip(sums.items(), stacks, assembler.table.keys(stacks, _line), strict=True)
        for ((lock, tid, _, ending), ns), stack, line in rows:
            if lock in self._seen:
                yield _Sample(lock, tid, ns, quality(ending), stack, line)

    def _place(self, it: SeenLock, shift: int = 0) -> _Place | None:
        node = self._census.lineage.node_at(it.pid, it.at)
        if not node or node not in self._census.ids:
            return None
        site = it.site if (it.pid, it.address, it.site) in self._sure else 0
        if variable := self._names.variable(it.variable):
            variable = replace(variable, offset=variable.offset + shift)
        return _Place(node, it.address + shift, variable, site, it.offset + shift if site else 0)

    def _add_waiters(self, batches: list[LockBatch]) -> None:
        table, doubtful = self._assembler.table, []
        verdict_of = cache(lambda kind, stack: judge(kind, table.trace(stack).stack))
        for sample in self._samples(batches):
            seen = self._seen[sample.lock]
            verdict = verdict_of(seen.kind, sample.stack)
            if isinstance(verdict, Verdict) and (place := self._place(seen, verdict.shift)):
                tally = self._tallies.setdefault(place, _Tally())
                tally.kinds[verdict.kind] += sample.ns
                tally.waiters.append(sample)
            elif verdict != "idle" and (place := self._place(seen)):
                doubtful.append((sample, place, verdict == "nameless"))
        for sample, place, is_nameless in doubtful:  # other waits may have shown what is there
            if place in self._tallies:
                self._tallies[place].waiters.append(sample)
            elif is_nameless and sample.quality == "complete":
                self._nameless.add(place.node)

    def _row(self, place: _Place, tally: _Tally, table: StackTable) -> LockRow:
        waiters, holders = _shares(tally.waiters, table), _shares(tally.holders, table)
        wait_ns = sum(it.wait_ns for _, it in waiters)
        rest = wait_ns - sum(it.wait_ns for _, it in holders)
        unknown = [LockStack(rest, (), None, ())] if rest > 0 else []
        # A mutex that is between two owners looks like a bare word.
        kind = max(tally.kinds, key=lambda it: (it != "lock", tally.kinds[it]))
        variable, allocated = place.variable, self._stack_of_site(place.node, place.site)
        if allocated is not None:
            allocated = self._assembler.folding.shown_one(allocated)
        lock = Lock(
            process=self._census.ids[place.node],
            name=variable.label if variable else f"{kind} at {place.address:#x}",
            kind=kind,
            address=place.address,
            module=variable.module if variable else None,
            allocated_stack=None if allocated is None else table.trace(allocated).stack,
            block_offset=None if allocated is None else place.offset,
            wait_ns=wait_ns,
            waiters=tuple(it for _, it in waiters),
            holders=(*(it for _, it in holders), *unknown),
        )
        return LockRow(lock, allocated, [it for it, _ in waiters], [it for it, _ in holders])

    def rows(self, processes: Collection[str], table: StackTable) -> list[LockRow]:
        """The longest waited for come first. `table` may mask the assembler's."""
        chosen = (it for it in self._tallies if self._census.ids[it.node] in processes)
        rows = [self._row(place, self._tallies[place], table) for place in chosen]
        return sorted(rows, key=lambda row: -row.lock.wait_ns)

    def gaps(self, processes: Collection[str]) -> list[Gap]:
        ids = {self._census.ids[node] for node in self._nameless}
        remedy = "keep the binary's symbols, or give them with --debug-dir"
        return [
            Gap(id, "cpu", "lock-or-idle", None, _NAMELESS, remedy) for id in processes if id in ids
        ]
