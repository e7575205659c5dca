"""A recording's samples as hotspots, and what is left of its CPU time."""

from __future__ import annotations

from collections import Counter
from functools import cache, cached_property
from itertools import chain

from forktail.model.cpu import KERNEL, SYSCALL, Hotspot, Quality, Remainder, Sampler, ThreadStack
from forktail.model.frames import Stack
from forktail.model.gaps import HARM, Gap, explain
from forktail.recording.cpu.accounts import Account, reconcile
from forktail.recording.cpu.samples import tallies
from forktail.recording.load.clock import ALWAYS, Span
from forktail.recording.load.contents import Contents
from forktail.recording.stacks.names import Names
from forktail.recording.tree.census import Census
from forktail.recording.tree.nodes import Node

_AGENT = "/forktail-agent.so"
_QUALITIES: dict[str, Quality] = {"root": "complete", "inferred": "inferred"}
# Below these the kernel has taken the thread's user stack away, so its frames are all there is.
_WITHOUT_USER_STACK = frozenset({"do_exit", "load_elf_binary", "bprm_execve", "do_execveat_common"})
_STATES = {
    "R": "running",
    "S": "sleeping",
    "D": "uninterruptible",
    "T": "stopped",
    "t": "traced",
    "Z": "zombie",
    "I": "idle",
}

_Key = tuple[Node, int, str, tuple[int, ...], str]
"""Process, tid, thread name, locations and ending."""


class Profile:
    def __init__(self, contents: Contents, census: Census, names: Names, sampler: Sampler) -> None:
        self._contents = contents
        self._census = census
        self._names = names
        self._sampler = sampler
        self._stack = cache(self._build_stack)
        self.on_cpu = cache(self._on_cpu)

    @cached_property
    def _agent_locations(self) -> frozenset[int]:
        binaries = self._contents.binaries
        agents = {id for id, binary in binaries.items() if binary.path.endswith(_AGENT)}
        places = self._contents.locations.items() if agents else ()
        return frozenset(id for id, (binary, _) in places if binary in agents)

    def _is_in_kernel(self, location: int) -> bool:
        return self._names.frames(location)[0].module == KERNEL

    def _is_in_agent(self, locations: tuple[int, ...]) -> bool:
        """Time in the allocator that the agent calls is the program's own."""
        if self._agent_locations.isdisjoint(locations):
            return False
        innermost = next(each for each in reversed(locations) if not self._is_in_kernel(each))
        return innermost in self._agent_locations

    def _build_stack(
        self, locations: tuple[int, ...], ending: str
    ) -> tuple[Quality, Stack, str | None]:
        if not self._agent_locations.isdisjoint(locations):
            locations = tuple(each for each in locations if each not in self._agent_locations)
        stack = tuple(chain.from_iterable(map(self._names.frames, reversed(locations))))
        if ending in _QUALITIES:
            return _QUALITIES[ending], stack, None
        kernel = tuple(frame for frame in stack if frame.module == KERNEL)
        if any((frame.function or "").partition(".")[0] in _WITHOUT_USER_STACK for frame in kernel):
            return "complete", kernel, None
        return "truncated", stack, ending

    def _add_up(self, off_cpu: bool, span: Span) -> dict[_Key, list[int]]:
        sums: dict[_Key, list[int]] = {}
        node_at = cache(self._census.lineage.node_at)
        for batch in self._contents.samples[off_cpu]:
            for pid, seen, tid, name, locations, ending, count, weight in tallies(batch, span):
                if node := node_at(pid, seen):
                    row = sums.setdefault((node, tid, name, locations, ending), [0, 0])
                    row[0] += count
                    row[1] += weight
        return sums

    def _hotspots(self, sums: dict[_Key, list[int]]) -> list[Hotspot]:
        ids = self._census.ids
        found = [
            Hotspot(ids[node], tid, name, count, weight, *self._stack(locations, ending))
            for (node, tid, name, locations, ending), (count, weight) in sums.items()
            if node in ids
        ]
        return sorted(found, key=lambda hotspot: -hotspot.cpu_ns)

    def off_cpu(self, span: Span) -> list[Hotspot]:
        return self._hotspots(self._add_up(True, span))

    def _id(self, node: Node) -> str | None:
        """A leak scan runs as a process of its own, on behalf of its parent."""
        return self._census.ids.get(node.parent if node.is_scan and node.parent else node)

    def _accounts(self, sums: dict[_Key, list[int]]) -> dict[object, Account]:
        accounts: dict[object, Account] = {}

        def account_of(node: Node) -> Account:
            if node.life not in accounts:
                began = max(node.life.born, self._contents.began)
                accounts[node.life] = Account([(began, 0, 0, 0)], self._id(node.life.current))
            return accounts[node.life]

        for used in self._contents.cpu_times:
            if node := self._census.lineage.node_at(used.pid, used.at):
                readings = account_of(node).readings
                at = max(used.at, readings[-1][0] + 1)
                readings.append((at, used.total_ns, used.user_ns, used.system_ns))
        by_node: Counter[Node] = Counter()
        for key, (_, weight) in sums.items():
            by_node[key[0]] += weight
        for node, weight in by_node.items():
            sampled, id = account_of(node).sampled, self._id(node)
            sampled[id] = sampled.get(id, 0) + weight
        return accounts

    def _lost_samples(self, span: Span) -> int:
        losses = [each for each in self._contents.cpu_losses if each.cause == "samples-lost"]
        return sum(each.amount for each in losses if span[0] <= each.at <= span[1])

    def _on_cpu(self, span: Span) -> tuple[list[Hotspot], list[Remainder]]:
        sums, sampler = self._add_up(False, span), self._sampler
        accounts, lost = self._accounts(sums), self._lost_samples(span)
        if sampler.name == "cycles" and not lost:
            scales = {life: each.cycle_scale(sampler, span) for life, each in accounts.items()}
            for key, row in sums.items():
                row[1] = round(row[1] * scales[key[0].life])
            accounts = self._accounts(sums)

        in_agent: Counter[str | None] = Counter()
        for key in list(sums) if self._agent_locations else ():
            if key[0].is_scan or self._is_in_agent(key[3]):
                in_agent[self._id(key[0])] += sums.pop(key)[1]
        totals = [each.total_ns for each in self._contents.cpu_times if not each.pid]
        tree_ns = totals[-1] if totals and span == ALWAYS else 0
        remainders = reconcile(accounts, sampler, span, lost * 10**9 // sampler.frequency, tree_ns)
        remainders += [Remainder(id, "agent", ns) for id, ns in in_agent.items() if id]
        return self._hotspots(sums), remainders

    def threads(self) -> list[ThreadStack]:
        """Of a snapshot, in which each thread has at most one sample."""
        running = self._hotspots(self._add_up(False, ALWAYS))
        stacks = {each.tid: each for each in running + self.off_cpu(ALWAYS)}
        threads = []
        for seen in self._contents.thread_states:
            node = self._census.lineage.node_at(seen.pid, seen.at)
            if not node or node not in self._census.ids:
                continue
            found = stacks.get(seen.tid) or Hotspot("", 0, "", 0, 0, "truncated", (), "moving")
            stack, call = found.stack, None
            if stack and stack[0].module == SYSCALL:
                call, stack = stack[0].function or str(stack[0].offset), stack[1:]
            state = _STATES.get(seen.state) or seen.state
            who = self._census.ids[node], seen.tid, seen.name
            threads.append(ThreadStack(*who, state, call, found.quality, stack, found.reason))
        return sorted(threads, key=lambda thread: (int(thread.process[1:]), thread.tid))


def sampling_gaps(contents: Contents, census: Census, has_sampler: bool) -> list[Gap]:
    """Scans and attaches stop threads too, so harm is told of with or without a sampler."""
    counts: Counter[tuple[str | None, str]] = Counter()
    for loss in contents.cpu_losses:
        node = census.lineage.node_at(loss.pid, loss.at)
        if (has_sampler or loss.cause in HARM) and (not loss.pid or node in census.ids):
            counts[census.ids[node] if node else None, loss.cause] += loss.amount
    return [
        explain(id, "processes" if code in HARM else "cpu", code, count or None)
        for (id, code), count in counts.items()
    ]
