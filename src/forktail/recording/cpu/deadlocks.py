"""The deadlocks among threads, given who could wake whom."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

Graph = Mapping[int, Collection[int]]
"""For each thread, those of which any one could wake it. Whoever is not a key may run."""


def _reversed(graph: Graph) -> Graph:
    sleepers = defaultdict(list)
    for tid, wakers in graph.items():
        for waker in wakers:
            sleepers[waker].append(tid)
    return sleepers


def reached(graph: Graph, starts: Iterable[int], avoided: Collection[int] = ()) -> list[int]:
    """The starts, and then whatever they lead to, nearest first."""
    found = list(starts)
    seen = set(found)
    for tid in found:
        fresh = {each for each in graph.get(tid, ()) if each not in seen and each not in avoided}
        seen |= fresh
        found += sorted(fresh)
    return found


def deadlocks(graph: Graph) -> list[list[int]]:
    """Each is a smallest set of threads that only its own members could wake.

    A thread that merely waits behind such a set is no part of it.
    """
    sleepers = _reversed(graph)
    settled = set(reached(sleepers, (tid for tid in sleepers if tid not in graph)))
    # Whoever leads to a start is settled with it. So a later start never leads to an earlier one,
    # and a start is in a deadlock unless it leads to a later one.
    starts = []
    for tid in sorted(graph):
        if tid not in settled:
            starts.append(tid)
            settled.update(reached(sleepers, [tid], settled))
    found = []
    behind: set[int] = set()
    for tid in reversed(starts):
        if tid not in behind:
            members = reached(graph, [tid])
            found.append(reached(graph, [min(members)]))
            behind.update(reached(sleepers, members, behind))
    return sorted(found)
