"""CPU samples and hotspots, as columns that refer to the stack table."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from forktail import _bulk, bulk
from forktail.bulk import ABSENT, Column, Numbering, Rows
from forktail.model.cpu import Hotspot, Quality
from forktail.model.processes import process_id
from forktail.recording.load.cpu import SampleBatch
from forktail.recording.stacks.table import StackTable
from forktail.recording.stacks.tree import Tree
from forktail.recording.tree.nodes import Node

_QUALITIES: dict[str, Quality] = {"root": "complete", "inferred": "inferred"}
AT_ROOT = 0
"""The number of the ending of a stack that reaches its thread's root."""


def quality(ending: str) -> Quality:
    return _QUALITIES.get(ending, "truncated")


class Thread(NamedTuple):
    """Under one of its names."""

    tid: int
    name: str


@dataclass(eq=False, repr=False)
class Samples(Rows):
    """As they were written: a `path` is of locations, and `at` is on the recording's clock."""

    at: Column
    weight_ns: Column
    node: Column
    thread: Column
    path: Column
    ending: Column
    nodes: Sequence[Node | None]
    threads: Sequence[Thread]
    endings: Sequence[str]


def _spread(values: list[int] | Column, rows: Column) -> Column:
    """As `bulk.take`, which would go row by row: a batch is short, but there are many."""
    return _bulk.take(bulk.column(values) if isinstance(values, list) else values, rows)


def read_samples(
    batches: Iterable[SampleBatch], paths: Tree, node_at: Callable[[int, int], Node | None]
) -> Samples:
    """Those of processes that are in the tree."""
    nodes: Numbering[Node | None] = Numbering([None])
    threads: Numbering[Thread] = Numbering()
    endings = Numbering(["root"])
    parts = [
        (
            it.at,
            it.weight_ns,
            _spread([nodes[each] for each in map(node_at, it.pid, it.seen)], it.thread),
            _spread([threads[each] for each in map(Thread, it.tid, it.name)], it.thread),
            _spread(paths.add_runs(it.base, it.kept, it.fresh, it.frames), it.stack),
            _spread([endings[it.endings[each]] for each in it.ending], it.stack),
        )
        for it in batches
    ]
    at, weight, node, thread, path, ending = (bulk.joined(it[n] for it in parts) for n in range(6))
    meanings = nodes.keys_in_order, threads.keys_in_order, endings.keys_in_order
    samples = Samples(at, weight, node, thread, path, ending, *meanings)
    return samples.where(bulk.nonzero(node))


@dataclass(eq=False, repr=False)
class SampleTimes(Rows):
    """In the order of their rows, and then of time."""

    row: Column
    time_ns: Column
    """From the Unix epoch."""
    weight_ns: Column
    """Those of one row add up to its time."""


@dataclass(eq=False, repr=False)
class HotspotRows(Rows):
    """A row for each process, thread and stack."""

    process: Column
    thread: Column
    samples: Column
    cpu_ns: Column
    stack: Column
    ending: Column
    serial: Column
    """What `times_of` knows it by."""
    threads: Sequence[Thread]
    endings: Sequence[str]
    """"root", "inferred", or why a stack is cut."""
    stacks: StackTable
    times_of: Callable[[HotspotRows], SampleTimes]

    def times(self) -> SampleTimes:
        return self.times_of(self)

    def with_stacks(self, stacks: Column, *, are_rooted: bool) -> HotspotRows:
        """Rows that now have the same stack are merged. The hottest come first."""
        ending = self.ending
        if are_rooted:  # what was cut lay above the new root
            is_cut = [quality(each) == "truncated" for each in self.endings]
            ending = bulk.take([AT_ROOT if cut else n for n, cut in enumerate(is_cut)], ending)
        groups = bulk.grouped(self.process, self.thread, stacks, ending)

        def times_of(chosen: HotspotRows) -> SampleTimes:
            times = self.times()
            times = replace(
                times, row=bulk.find(chosen.serial, bulk.take(groups.of_row, times.row))
            )
            times = times.where(bulk.among(times.row, [ABSENT], invert=True))
            times = times.take(bulk.ascending(times.time_ns))
            return times.take(bulk.ascending(times.row))

        merged = replace(
            replace(self, stack=stacks, ending=ending).where(groups.first_rows),
            samples=groups.sums(self.samples),
            cpu_ns=groups.sums(self.cpu_ns),
            serial=bulk.counting(len(groups.first_rows)),
            times_of=times_of,
        )
        return merged.take(bulk.ranked(merged.cpu_ns))

    def objects(self, *, with_stacks: bool = True) -> list[Hotspot]:
        rows = zip(
            map(process_id, self.process),
            map(self.threads.__getitem__, self.thread),
            self.samples,
            self.cpu_ns,
            self.stacks.traced(self.stack, with_frames=with_stacks),
            map(self.endings.__getitem__, self.ending),
            strict=True,
        )
        return [
            Hotspot(id, tid, name, count, ns, quality(end), stack, None if is_whole else end)
            for id, (tid, name), count, ns, (stack, is_whole), end in rows
        ]
