"""A recording's samples as hotspots, and what is left of its CPU time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import accumulate, pairwise

from forktail import bulk
from forktail.bulk import ABSENT, Column, column
from forktail.model.cpu import GilState, Hotspot, Remainder, ThreadStack
from forktail.model.processes import NOBODY, process_index
from forktail.model.sampler import Sampler
from forktail.recording.cpu.accounts import Account, reconcile
from forktail.recording.cpu.samples import (
    AT_ROOT,
    HotspotRows,
    Samples,
    SampleTimes,
    quality,
    read_samples,
)
from forktail.recording.load.clock import ALWAYS, Span
from forktail.recording.load.contents import Contents
from forktail.recording.stacks.assembly import Assembler
from forktail.recording.stacks.reuse import Reuse
from forktail.recording.tree.census import Census
from forktail.recording.tree.nodes import Node

_GIL_WAIT = "[GIL wait]"
_STATES = {
    "R": "running",
    "S": "sleeping",
    "D": "uninterruptible",
    "T": "stopped",
    "t": "traced",
    "Z": "zombie",
    "I": "idle",
}


@dataclass
class _Tally:
    """The samples of a span, added up by process, thread, path and ending."""

    samples: Samples
    groups: bulk.Groups
    firsts: Samples
    weight_ns: Column

    def by_node(self, rows: Column | None = None) -> Iterator[tuple[Node, int]]:
        nodes, weights = self.firsts.node, self.weight_ns
        if rows is not None:
            nodes, weights = bulk.take(nodes, rows), bulk.take(weights, rows)
        totals = bulk.sums(nodes, weights, len(self.samples.nodes))
        found = ((self.samples.nodes[number], totals[number]) for number in bulk.distinct(nodes))
        return ((node, weight) for node, weight in found if node)


def _times(tally: _Tally, epoch_ns: int, hotspots: HotspotRows) -> SampleTimes:
    rows = bulk.find(hotspots.serial, tally.groups.of_row)
    times = SampleTimes(rows, bulk.plus(tally.samples.at, epoch_ns), tally.samples.weight_ns)
    times = times.where(bulk.among(rows, [ABSENT], invert=True))
    times = times.take(bulk.ascending(times.row))
    raw = bulk.sums(times.row, times.weight_ns, len(hotspots))
    if raw != hotspots.cpu_ns:  # they have been corrected for the real clock speed
        times = replace(times, weight_ns=bulk.wide(times.weight_ns))
        bounds = pairwise(accumulate(hotspots.samples, initial=0))
        for (begin, end), before, after in zip(bounds, raw, hotspots.cpu_ns, strict=True):
            parts = accumulate(times.weight_ns[begin:end], initial=0)
            sums = (part * after // (before or 1) for part in parts)
            times.weight_ns[begin:end] = column(high - low for low, high in pairwise(sums))
    return times


class Profile:
    def __init__(
        self,
        contents: Contents,
        census: Census,
        assembler: Assembler,
        sampler: Sampler,
        reuse: Reuse,
    ) -> None:
        self._contents = contents
        self._census = census
        self._assembler = assembler
        self._sampler = sampler
        self._reuse = reuse
        self._samples = cache(self._read)
        self.on_cpu = cache(self._on_cpu)

    def _read(self, off_cpu: bool) -> Samples:
        node_at = cache(self._census.lineage.node_at)
        samples = read_samples(self._contents.samples[off_cpu], self._assembler.paths, node_at)
        samples.path = self._reuse.dated(self._assembler.paths, samples.path, samples.at)
        return samples

    def _add_up(self, off_cpu: bool, span: Span) -> _Tally:
        samples = self._samples(off_cpu)
        if span != ALWAYS:
            samples = samples.where(bulk.between(samples.at, *span))
        groups = bulk.grouped(samples.node, samples.thread, samples.path, samples.ending)
        firsts = samples.where(groups.first_rows)
        return _Tally(samples, groups, firsts, groups.sums(samples.weight_ns))

    def _hotspots(self, tally: _Tally, rows: Column | None = None) -> HotspotRows:
        """Hottest first, and only of the processes that were followed."""
        ids, nodes, endings = self._census.ids, tally.samples.nodes, tally.samples.endings
        indexes = [process_index(ids.get(node)) if node else NOBODY for node in nodes]
        process = bulk.take(indexes, tally.firsts.node)
        rows = bulk.counting(len(process)) if rows is None else rows
        rows = bulk.take(rows, bulk.among(bulk.take(process, rows), [NOBODY], invert=True))
        rows = bulk.take(rows, bulk.ranked(bulk.take(tally.weight_ns, rows)))
        chosen = tally.firsts.take(rows)

        cuts = [number for number, name in enumerate(endings) if quality(name) == "truncated"]
        cut_rows = bulk.among(chosen.ending, cuts)
        stacks = self._assembler.stacks(chosen.path, cut_rows)
        ending = bulk.wide(chosen.ending)
        for row in self._assembler.mend_kernel_stacks(stacks, cut_rows):
            ending[row] = AT_ROOT
        found = HotspotRows(
            process=bulk.take(process, rows),
            thread=chosen.thread,
            samples=bulk.take(tally.groups.sizes(), rows),
            cpu_ns=bulk.take(tally.weight_ns, rows),
            stack=stacks,
            ending=ending,
            serial=rows,
            threads=chosen.threads,
            endings=endings,
            stacks=self._assembler.table,
            times_of=partial(_times, tally, self._contents.epoch_ns),
        )
        if not (folding := self._assembler.folding).is_on:
            return found
        return found.with_stacks(folding.shown(stacks), are_rooted=False)

    def off_cpu(self, span: Span) -> HotspotRows:
        return self._hotspots(self._add_up(True, span))

    def _id(self, node: Node) -> str | None:
        """A leak scan runs as a process of its own, on behalf of its parent."""
        return self._census.ids.get(node.parent if node.is_scan and node.parent else node)

    def _accounts(self, tally: _Tally) -> dict[object, Account]:
        accounts: dict[object, Account] = {}

        def account_of(node: Node) -> Account:
            if node.life not in accounts:
                began = max(node.life.born, self._contents.began)
                accounts[node.life] = Account([(began, 0, 0, 0)], self._id(node.life.current))
            return accounts[node.life]

        for used in self._contents.rotated.cpu_before if self._contents.rotated else ():
            if node := self._census.lineage.node_at(used.pid, used.at):
                readings = account_of(node).readings
                readings[0] = (readings[0][0], used.total_ns, used.user_ns, used.system_ns)
        for used in self._contents.cpu_times:
            if node := self._census.lineage.node_at(used.pid, used.at):
                readings = account_of(node).readings
                at = max(used.at, readings[-1][0] + 1)
                readings.append((at, used.total_ns, used.user_ns, used.system_ns))
        for node, weight in tally.by_node():
            sampled, id = account_of(node).sampled, self._id(node)
            sampled[id] = sampled.get(id, 0) + weight
        return accounts

    def _lost_samples(self, span: Span) -> int:
        losses = [each for each in self._contents.cpu_losses if each.cause == "samples-lost"]
        return sum(each.amount for each in losses if span[0] <= each.at <= span[1])

    def _in_agent(self, tally: _Tally) -> Column:
        """For each row, whether it is the agent's time."""
        rows = self._assembler.in_agent(tally.firsts.path)
        scans = [number for number, node in enumerate(tally.samples.nodes) if node and node.is_scan]
        for row in bulk.among(tally.firsts.node, scans):
            rows[row] = True
        return rows

    def _on_cpu(self, span: Span) -> tuple[HotspotRows, list[Remainder]]:
        tally, sampler = self._add_up(False, span), self._sampler
        accounts, lost = self._accounts(tally), self._lost_samples(span)
        if sampler.name == "cycles" and not lost:
            scales = {life: each.cycle_scale(sampler, span) for life, each in accounts.items()}
            by_node = [scales.get(node.life, 1) if node else 1 for node in tally.samples.nodes]
            rows = zip(tally.weight_ns, tally.firsts.node, strict=True)
            tally.weight_ns = column(round(weight * by_node[node]) for weight, node in rows)
            accounts = self._accounts(tally)

        is_agents = self._in_agent(tally)
        in_agent: Counter[str | None] = Counter()
        for node, weight in tally.by_node(bulk.nonzero(is_agents)):
            in_agent[self._id(node)] += weight
        totals = [each.total_ns for each in self._contents.cpu_times if not each.pid]
        tree_ns = totals[-1] if totals and span == ALWAYS else 0
        remainders = reconcile(accounts, sampler, span, lost * 10**9 // sampler.frequency, tree_ns)
        remainders += [Remainder(id, "agent", ns) for id, ns in in_agent.items() if id]
        return self._hotspots(tally, bulk.among(is_agents, [False])), remainders

    def threads(self, at: int | None = None) -> list[ThreadStack]:
        """Of a snapshot, in which each thread has at most one sample. `at` is that of one that was
        taken in the course of a recording."""
        views, span = ((False, True), ALWAYS) if at is None else ((True,), (at, at))
        both = (self._hotspots(self._add_up(off_cpu, span)) for off_cpu in views)
        stacks = {each.tid: each for rows in both for each in rows.objects()}
        threads = []
        for seen in self._contents.thread_states:
            node = self._census.lineage.node_at(seen.pid, seen.at)
            if not node or node not in self._census.ids or at not in (None, seen.at):
                continue
            found = stacks.get(seen.tid) or Hotspot("", 0, "", 0, 0, "truncated", (), "moving")
            stack, call = found.stack, None
            if stack and stack[0].kind == "syscall":
                call, stack = stack[0].function or str(stack[0].offset), stack[1:]
            gil: GilState | None = (
                "holds" if (seen.at, seen.tid) in self._contents.gil_holders else None
            )
            if call == _GIL_WAIT:  # if it has got the lock since, its stack is still of the wait
                call, gil = "futex", "waits"
            state = _STATES.get(seen.state) or seen.state
            who = self._census.ids[node], seen.tid, seen.name
            threads.append(ThreadStack(*who, state, call, found.quality, stack, found.reason, gil))
        return sorted(threads, key=lambda thread: (process_index(thread.process), thread.tid))
