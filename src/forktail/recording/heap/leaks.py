"""Verdicts as leaks: a row for each process, stack, allocator and kind."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from forktail import bulk
from forktail.bulk import ABSENT, Column, Rows, column
from forktail.errors import InputError
from forktail.model.heap import LEAK_KINDS, Leak, LeakKind
from forktail.model.processes import process_id
from forktail.recording.heap.identity import LeakIds
from forktail.recording.heap.image import ImageHeap
from forktail.recording.heap.origins import Origins
from forktail.recording.stacks.table import StackTable

LOST, INDIRECT, POSSIBLE, REACHABLE, UNFREED = range(len(LEAK_KINDS))


@dataclass(eq=False, repr=False)
class LeakRows(Rows):
    """The columns are the fields of a `Leak`. A `kind` indexes LEAK_KINDS."""

    process: Column
    kind: Column
    bytes: Column
    blocks: Column
    stack: Column
    allocator: Column
    serial: Column
    """Its place among all the recording's leaks of its kind."""
    source: Leaks

    @property
    def stacks(self) -> StackTable:
        return self.source.stacks

    @property
    def allocators(self) -> Sequence[str]:
        return self.source.origins.allocators

    def of_kinds(self, kinds: Iterable[LeakKind], *, invert: bool = False) -> LeakRows:
        return self.where(bulk.among(self.kind, list(map(LEAK_KINDS.index, kinds)), invert=invert))

    def bytes_by_kind(self) -> dict[LeakKind, int]:
        """Of the kinds that are here."""
        totals = bulk.sums(self.kind, self.bytes, len(LEAK_KINDS))
        return {LEAK_KINDS[kind]: totals[kind] for kind in sorted(bulk.distinct(self.kind))}

    def ids(self) -> list[str]:
        ids = [""] * len(self)
        for kind, rows in bulk.partitioned(self.kind).items():
            found = self.source.of_kind(kind).ids(bulk.take(self.serial, rows))
            if len(rows) == len(self):
                return found
            for row, id in zip(rows, found, strict=True):
                ids[row] = id
        return ids

    def shown(self) -> LeakRows:
        """For whole ones, after the suppressions: those that are alike once folded become one."""
        if not self.source.origins.folding.is_on or self.source.is_folded:
            return self
        source = self.source.folded
        parts = [
            source.parts(kind, self.where(rows))
            for kind, rows in bulk.partitioned(self.kind).items()
        ]
        return _in_order(source.no_rows().followed_by(*parts))

    def _holders(self) -> dict[int, list[int]]:
        """By indirect row, the serials of the lost leaks that it hangs off; none if not known."""
        rows = bulk.among(self.kind, [INDIRECT])
        return {row: self.source.holders(self.process[row], self.serial[row]) for row in rows}

    def holding_rows(self) -> dict[int, list[int]]:
        """By indirect row, the lost rows that it hangs off: none if they are not known, and ABSENT
        for one that is not among these."""
        if not (holders := self._holders()):
            return {}
        lost = bulk.among(self.kind, [LOST])
        rows = dict(zip(bulk.take(self.serial, lost), lost, strict=True))
        return {row: [rows.get(each, ABSENT) for each in it] for row, it in holders.items()}

    def _held_by(self) -> dict[int, tuple[str, ...]]:
        if not (holders := self._holders()):
            return {}
        serials = column({serial for each in holders.values() for serial in each})
        ids = dict(zip(serials, self.source.of_kind(LOST).ids(serials), strict=True))
        return {row: tuple(sorted(map(ids.__getitem__, each))) for row, each in holders.items()}

    def objects(self, *, with_stacks: bool = True) -> list[Leak]:
        processes, kinds = map(process_id, self.process), map(LEAK_KINDS.__getitem__, self.kind)
        rows = zip(self.ids(), processes, kinds, self.bytes, self.blocks, strict=True)
        traced = self.stacks.traced(self.stack, with_frames=with_stacks)
        allocators, held_by = self.allocators, self._held_by()
        return [
            Leak(*fields, stack, allocators[self.allocator[row]], complete, held_by.get(row, ()))
            for row, (fields, (stack, complete)) in enumerate(zip(rows, traced, strict=True))
        ]


def _in_order(rows: LeakRows) -> LeakRows:
    """Biggest first, but with what is still reachable last."""
    is_finding = bulk.mapped(rows.kind, lambda kind: kind != REACHABLE)
    return rows.take(bulk.ranked(is_finding, rows.bytes))


class _OfKind:
    """All the leaks of one kind, and the sites that each is made of."""

    def __init__(self, heaps: Mapping[int, ImageHeap], source: Leaks, kind: int) -> None:
        held = {process: heap.held(LEAK_KINDS[kind]) for process, heap in heaps.items()}
        held = {process: rows for process, rows in held.items() if rows.site}
        self._kind, self._source = kind, source
        self._process = bulk.joined(bulk.repeated(each, len(rows)) for each, rows in held.items())
        self._site, size, blocks = (
            bulk.joined(getattr(rows, name) for rows in held.values())
            for name in ("site", "bytes", "blocks")
        )
        stack, allocator = source.origins.of(self._process, self._site)
        if source.is_folded:
            stack, allocator = source.origins.folding.origins(stack, allocator, size)
        self._groups = groups = bulk.grouped(self._process, stack, allocator)
        self.bytes, self.blocks = groups.sums(size), groups.sums(blocks)
        self.process, self.stack, self.allocator = map(
            groups.firsts, (self._process, stack, allocator)
        )

    @cached_property
    def _ids(self) -> LeakIds:
        return LeakIds(LEAK_KINDS[self._kind], self._source.stacks, self.stack, self.allocator)

    def ids(self, serials: Column) -> list[str]:
        """Those of the folded leaks, since the interpreter's path to a line is not stable."""
        folded = self._source.folded.of_kind(self._kind)
        return folded._ids.of(serials if folded is self else folded.serials_of(self, serials))

    def serials_of(self, whole: _OfKind, serials: Column) -> Column:
        """Of the leaks here that those of `whole` are parts of."""
        return bulk.take(self._groups.of_row, bulk.take(whole._groups.first_rows, serials))

    @cached_property
    def serials(self) -> dict[tuple[int, int], int]:
        """By process and site."""
        keys = zip(self._process, self._site, strict=True)
        return dict(zip(keys, self._groups.of_row, strict=True))

    @cached_property
    def sites(self) -> list[list[int]]:
        """By serial."""
        sites: list[list[int]] = [[] for _ in self.bytes]
        for serial, site in zip(self._groups.of_row, self._site, strict=True):
            sites[serial].append(site)
        return sites


class Leaks:
    """`heaps` are by the index of their process."""

    def __init__(
        self,
        heaps: Mapping[int, ImageHeap],
        origins: Origins,
        stacks: StackTable,
        *,
        is_folded: bool = False,
    ) -> None:
        self.is_folded = is_folded
        self.origins = origins
        self.stacks = stacks
        self._heaps = heaps
        self._kinds: dict[int, _OfKind] = {}

    @cached_property
    def folded(self) -> Leaks:
        if self.is_folded or not self.origins.folding.has_python:
            return self
        return Leaks(self._heaps, self.origins, self.stacks, is_folded=True)

    def no_rows(self) -> LeakRows:
        none = column()
        return LeakRows(none, none, none, none, none, none, none, self)

    def parts(self, kind: int, whole: LeakRows) -> LeakRows:
        """The leaks here that `whole`, all of one kind, belong to, with only those rows' blocks."""
        it = self.of_kind(kind)
        serials = it.serials_of(whole.source.of_kind(kind), whole.serial)
        groups = bulk.grouped(serials)
        serials = groups.firsts(serials)
        return LeakRows(
            process=groups.firsts(whole.process),
            kind=groups.firsts(whole.kind),
            bytes=groups.sums(whole.bytes),
            blocks=groups.sums(whole.blocks),
            stack=bulk.take(it.stack, serials),
            allocator=bulk.take(it.allocator, serials),
            serial=serials,
            source=self,
        )

    def of_kind(self, kind: int) -> _OfKind:
        if kind not in self._kinds:
            self._kinds[kind] = _OfKind(self._heaps, self, kind)
        return self._kinds[kind]

    def _rows(self, kind: int, processes: Sequence[int]) -> LeakRows:
        it = self.of_kind(kind)
        kinds, serials = bulk.repeated(kind, len(it.bytes)), bulk.counting(len(it.bytes))
        rows = LeakRows(
            it.process, kinds, it.bytes, it.blocks, it.stack, it.allocator, serials, self
        )
        return rows.where(bulk.among(rows.process, processes))

    def rows(self, kinds: Iterable[LeakKind], processes: Sequence[int]) -> LeakRows:
        """Biggest first, but with what is still reachable last."""
        wanted = dict.fromkeys(kinds)
        for kind in wanted.keys() - LEAK_KINDS:
            raise InputError(f"{kind!r} is no kind of leak; choose from {', '.join(LEAK_KINDS)}")
        parts = (self._rows(LEAK_KINDS.index(kind), processes) for kind in wanted)
        return _in_order(self.no_rows().followed_by(*parts))

    def holders(self, process: int, indirect_serial: int) -> list[int]:
        verdicts, lost = self._heaps[process].verdicts, self.of_kind(LOST).serials
        holders = list(map(verdicts.holders, self.of_kind(INDIRECT).sites[indirect_serial]))
        keys = ((process, site) for sites in holders for site in sites) if all(holders) else ()
        return sorted({lost[key] for key in keys if key in lost})
