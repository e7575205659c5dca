"""Each site's stack and allocator. A batch of stacks is read when one of its sites is wanted."""

from __future__ import annotations

from array import array
from collections.abc import Mapping, Sequence
from itertools import accumulate, count

from forktail import bulk
from forktail.bulk import ABSENT, Column, Numbering, column
from forktail.recording.heap.image import ImageHeap
from forktail.recording.load.heap import StackBatch
from forktail.recording.stacks.assembly import Assembler
from forktail.recording.stacks.tree import ROOT, Tree

_SITES_AT_ONCE = 100_000


class _Paths:
    """Of one image. The last row, which ABSENT indexes, is for sites that no batch tells of."""

    def __init__(self, batches: Sequence[StackBatch]) -> None:
        self.batches = batches
        sizes = [len(batch.site) for batch in batches]
        self.starts = [0, *accumulate(sizes)]
        self.site = bulk.joined(batch.site for batch in batches)
        self.batch = bulk.joined([*map(bulk.repeated, count(), sizes), column([ABSENT])])
        self.path, self.allocator, self.is_cut = (
            array(code, [0]) * len(self.batch) for code in "IHB"
        )
        self.stack = bulk.filled(ABSENT, len(self.batch))
        """ABSENT until it is wanted."""
        self.stack[ABSENT] = ROOT


class Origins:
    """`heaps` are by the index of their process."""

    def __init__(self, assembler: Assembler, heaps: Mapping[int, ImageHeap]) -> None:
        self._assembler = assembler
        self.table = assembler.table
        self.folding = assembler.folding
        self._heaps = heaps
        self._paths: dict[int, _Paths] = {}
        self._allocators = Numbering(["malloc"])
        self.allocators = self._allocators.keys_in_order

    def _read(self, paths: _Paths, number: int, tree: Tree) -> None:
        batch, rows = paths.batches[number], slice(*paths.starts[number : number + 2])

        def by_kind(code: str, values: list[int]) -> Column:
            if len(set(values)) == 1:
                return array(code, values[:1]) * len(batch.kind)
            return array(code, map(values.__getitem__, batch.kind))

        tips = tree.add_runs(None, batch.kept, batch.fresh, batch.frames)
        paths.path[rows] = tips
        paths.allocator[rows] = by_kind("H", [self._allocators[name] for name in batch.allocator])
        paths.is_cut[rows] = by_kind("B", [ending != "root" for ending in batch.ending])

    def _assemble(self, paths: _Paths, rows: Column) -> None:
        """The paths of locations are needed only on the way, so few are held at a time."""
        rows = bulk.take(rows, bulk.ascending(rows))
        for begin in range(0, len(rows), _SITES_AT_ONCE):
            some, tree = rows[begin : begin + _SITES_AT_ONCE], Tree()
            for number in bulk.distinct(bulk.take(paths.batch, some)):
                self._read(paths, number, tree)
            cut_rows = bulk.nonzero(bulk.take(paths.is_cut, some))
            bulk.put(
                paths.stack,
                some,
                self._assembler.stacks(bulk.take(paths.path, some), cut_rows, tree),
            )

    def as_called(self, process: int, sites: Column) -> tuple[Column, Column]:
        """The stacks, and as indexes of `allocators`, the functions whose hooks saw them."""
        if not sites:
            return column(), column()
        if process not in self._paths:
            self._paths[process] = _Paths(self._heaps[process].stacks[:])
        paths = self._paths[process]
        rows = bulk.find(paths.site, sites)
        self._assemble(paths, bulk.take(rows, bulk.among(bulk.take(paths.stack, rows), [ABSENT])))
        stacks = bulk.wide(bulk.take(paths.stack, rows))
        for row in bulk.among(rows, [ABSENT]):
            stacks[row] = self._assembler.unknown(sites[row])
        return stacks, bulk.take(paths.allocator, rows)

    def of(self, processes: Column, sites: Column) -> tuple[Column, Column]:
        """As `as_called`, for several processes, and as the program's source has it."""
        stacks, allocators = bulk.filled(ROOT, len(sites)), bulk.filled(0, len(sites))
        for process, rows in bulk.partitioned(processes).items():
            found = self.as_called(process, bulk.take(sites, rows))
            bulk.put(stacks, rows, found[0])
            bulk.put(allocators, rows, found[1])
        self._leave_out_operator_new(stacks, allocators)
        return bulk.narrowed(stacks), bulk.narrowed(allocators)

    def _leave_out_operator_new(self, stacks: Column, allocators: Column) -> None:
        """One that is linked in, or loaded late, is seen only by its call to malloc."""
        table = self.table
        while True:
            callers, innermost = table.tree.split(stacks)
            frames = {number: table.frame(number) for number in bulk.distinct(innermost)}
            new = [n for n, it in frames.items() if (it.function or "").startswith("operator new")]
            rows = bulk.among(innermost, new) if new else column()
            rows = bulk.take(
                rows, bulk.among(bulk.take(callers, rows), [ROOT, table.cut], invert=True)
            )
            if not rows:
                return
            for row in rows:
                stacks[row], symbol = callers[row], frames[innermost[row]].symbol
                allocators[row] = self._allocators[symbol] if symbol else allocators[row]
