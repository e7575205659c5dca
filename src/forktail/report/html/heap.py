"""Sites, leaks, and memory over time."""

from __future__ import annotations

import numpy as np

from forktail.analysis.blame import group_by_line
from forktail.analysis.gate import LeakCheck
from forktail.model.heap import LEAK_KINDS, Usage
from forktail.recording import Recording, columns
from forktail.report.html import tree
from forktail.report.html.limits import Limits
from forktail.report.html.payload import Data, column
from forktail.report.html.stacks import LEFT_OUT, Stacks

_MEASURES = ("allocated_bytes", "allocations", "peak_bytes", "live_bytes", "temporary")


def site_table(recording: Recording, stacks: Stacks, limits: Limits) -> Data:
    """Beyond the limit, each process's lightest sites become one."""
    sites = columns.sites(recording)
    ranked = np.argsort(-tree.importance(sites.totals[name] for name in _MEASURES), kind="stable")
    kept, rest = np.sort(ranked[: limits.sites]), ranked[limits.sites :]
    owners, which = np.unique(sites.process[rest], return_inverse=True)
    table = {
        "process": np.append(sites.process[kept], owners),
        "stack": np.append(stacks.numbers(sites.stacks(kept)), np.full(len(owners), LEFT_OUT)),
    }
    for name in _MEASURES:
        values = sites.totals[name]
        table[name] = np.append(values[kept], tree.sums(which, values[rest], len(owners)))
    return stacks.table("sites", "bytes allocated", table, *(table[name] for name in _MEASURES))


def leak_table(check: LeakCheck, stacks: Stacks) -> Data:
    """A group is one line to fix. Its rows are together, with the one that stands for it first."""
    groups = [group.leaks for group in group_by_line(check.leaks)]
    # What nobody can fix is in no group, and still counts towards the totals.
    grouped = {id(leak) for group in groups for leak in group}
    groups.append([leak for leak in check.leaks if id(leak) not in grouped])
    leaks = [leak for group in groups for leak in group]
    table: Data = {
        "process": column(columns.process_index(leak.process) for leak in leaks),
        "stack": stacks.numbers((leak.stack, leak.complete) for leak in leaks),
        "bytes": column(leak.bytes for leak in leaks),
        "blocks": column(leak.blocks for leak in leaks),
        "kind": column(LEAK_KINDS.index(leak.kind) for leak in leaks),
        "group": np.repeat(np.arange(len(groups)), list(map(len, groups))),
        "loader": len(groups) - 1,
        "kinds": LEAK_KINDS,
    }
    # A small leak is a finding too, so each group weighs the same, and is the last to be pruned.
    even = (1 << 30) // np.bincount(table["group"])[table["group"]]
    return stacks.table("leaks", "leaked bytes", table, table["bytes"], even)


def memory_table(recording: Recording, usage: list[Usage]) -> Data:
    """By process, and then by time."""
    rows = [(each.process, sample) for each in usage for sample in each.timeline]
    return {
        "process": column(columns.process_index(id) for id, _ in rows),
        "time": column(sample.time_ns - recording.start_ns for _, sample in rows),
        "heap": column(sample.heap_bytes for _, sample in rows),
        "rss": column(sample.rss_bytes or 0 for _, sample in rows),
    }
