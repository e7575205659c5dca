"""Sites, leaks, and memory over time."""

from __future__ import annotations

from itertools import accumulate, pairwise

import numpy as np

from forktail import bulk
from forktail.analysis.gate import Checked
from forktail.analysis.leak_groups import LeakLines, nobodys_to_fix
from forktail.html import leak_roots, tree
from forktail.html.frames import text
from forktail.html.limits import Limits
from forktail.html.payload import Column, Data, column
from forktail.html.stacks import Stacks
from forktail.lines.growth import add_rss_finding
from forktail.lines.page import Page
from forktail.model.growth import RISING, Growth
from forktail.model.heap import LEAK_KINDS
from forktail.model.processes import process_index
from forktail.model.usage import Usage
from forktail.recording import Recording
from forktail.recording.heap.steps import Steps
from forktail.recording.heap.stretches import Stretches
from forktail.recording.masked import MaskedRecording
from forktail.wording.growth import SHAPES, mark_of
from forktail.wording.memory import rss_parts, shared_mappings
from forktail.wording.numbers import rate

_MEASURES = ("allocated_bytes", "allocations", "peak_bytes", "live_bytes", "temporary")


def _level_table(steps: Steps, rows: Column, owners: Column, most: int) -> Data:
    """`rows` renumbers the sites, and `owners` has each moment's process.

    Until at most `most` steps remain, each process's moments are merged into ever fewer.
    """
    site, numbers = rows[steps.site], np.arange(len(owners))
    to_last = np.searchsorted(owners, owners, side="right") - 1 - numbers
    count, stride = max(len(owners), 1), 1
    while True:
        later = numbers + to_last % stride
        cells, which = np.unique(site * count + later[steps.moment], return_inverse=True)
        if len(cells) <= most or stride > to_last.max():
            break
        stride *= 2
    moves = tree.sums(which, steps.move, len(cells))
    return {"site": cells // count, "moment": cells % count, "stride": stride, "live_bytes": moves}


def _count_table(stretches: Stretches, rows: Column, start: int, most: int) -> Data:
    """Until at most `most` remain, a site's stretches are merged into ever longer ones."""
    site = rows[stretches.site]
    order = np.lexsort((stretches.begin, site))
    site, begin, end = site[order], stretches.begin[order], stretches.end[order]
    place, stride = np.arange(len(site)) - np.searchsorted(site, site), 1
    while len(firsts := np.flatnonzero(place % stride == 0)) > most and stride <= place.max():
        stride *= 2
    times = {"begin": begin[firsts] - start, "end": np.maximum.reduceat(end, firsts) - start}
    times["beginCount"] = stretches.begin_count[order][firsts]
    times["endCount"] = np.maximum.reduceat(stretches.end_count[order], firsts)
    sums = {name: np.add.reduceat(it[order], firsts) for name, it in stretches.counts.items()}
    return {"site": site[firsts], "stride": stride} | times | sums


def site_table(recording: Recording, stacks: Stacks, limits: Limits) -> Data:
    """Beyond the limit, each process's lightest sites become one."""
    timeline = recording.site_timeline()
    sites, (moments, levels) = timeline.sites, timeline.levels
    process, start = bulk.viewed(sites.process), recording.start_ns - timeline.epoch_ns
    measures = {name: bulk.viewed(getattr(sites, name)) for name in _MEASURES}
    ranked = np.argsort(-tree.importance(measures.values()), kind="stable")
    kept, rest = np.sort(ranked[: limits.sites]), ranked[limits.sites :]
    owners, which = np.unique(process[rest], return_inverse=True)
    rows = np.empty_like(ranked)
    rows[kept], rows[rest] = np.arange(len(kept)), len(kept) + which
    count = len(kept) + len(owners)
    totals = {name: tree.sums(rows, values, count) for name, values in measures.items()}
    shown = stacks.shown(sites.take(bulk.kept(kept)).with_stacks().stack)
    peak_times = (timeline.peak_times.get(n, start) for n in range(len(recording.tree())))
    table = {
        "process": np.append(process[kept], owners),
        "stack": np.append(shown, np.full(len(owners), stacks.left_out)),
        "peak": totals["peak_bytes"],
        "peakTimes": column(peak_times) - start,
        "moments": {
            "process": moments.process,
            "time": moments.at - start,
            "slack": moments.slack,
            "heap": moments.heap,
        },
        "paces": {
            "process": column(n for n, pace in timeline.paces.items() for _ in pace.times),
            "time": column(at - start for pace in timeline.paces.values() for at in pace.times),
            "count": column(n for pace in timeline.paces.values() for n in pace.allocations),
        },
        "counts": _count_table(timeline.stretches, rows, start, limits.steps),
        "levels": _level_table(levels, rows, moments.process, limits.steps),
    }
    return stacks.table("sites", "bytes allocated", table, *totals.values())


def growth_table(recording: Recording, stacks: Stacks, limits: Limits, heap: Data) -> Data | None:
    """The rising sites, then the largest that moved. None if no process lasted long enough.

    `heap` is the table of sites.
    """
    judged = {each.process: each for each in recording.trends() if each.judged}
    if not judged:
        return None
    found, numbers = recording.growth_with_stacks(top=limits.trends + 1)
    sites = found[: limits.trends]

    shown = stacks.shown(numbers[: limits.trends])
    same_stack = np.flatnonzero(np.isin(heap["stack"], shown))
    rows: dict[tuple[int, int], list[int]] = {}
    for row in same_stack.tolist():
        rows.setdefault((heap["process"][row], heap["stack"][row]), []).append(row)
    # The page adds up paces, and sorts again within each run of sites that are ranked by pace.
    is_new = (
        new.shape != old.shape or not 0 < new.bytes_per_second <= old.bytes_per_second
        for old, new in pairwise(sites)
    )
    tiers = accumulate(is_new, initial=0)

    def described(site: Growth, stack: int, tier: int) -> Data:
        until = judged[site.process].end_ns if site.process in judged else site.timeline[-1][0]
        points = [*site.timeline, (max(until, site.timeline[-1][0]), site.end_bytes)]
        return {
            "shape": SHAPES[site.shape][0],
            "mood": SHAPES[site.shape][1],
            "rate": rate(site.bytes_per_second, mark_of(recording, site)) * (site.shape in RISING),
            "pace": site.bytes_per_second,
            "mapping": site.mapping,
            "site": f"{stack} {site.mapping}",
            "sites": [] if site.mapping else rows.get((process_index(site.process), stack), []),
            "tier": tier,
            "points": [(time - recording.start_ns, level) for time, level in points],
        }

    remarks = []
    for each in judged.values():
        add_rss_finding(page := Page(width=1000), recording, each)
        if page.lines:
            said = f"{page.lines[0]}. {' '.join(line.strip() for line in page.lines[1:])}."
            remarks.append({"process": process_index(each.process), "text": said})
    table: Data = {
        "process": column(process_index(site.process) for site in sites),
        "stack": shown,
        "trends": list(map(described, sites, shown.tolist(), tiers)),
        "remarks": remarks,
        "judged": list(map(process_index, judged)),
        "whole": not any(site.shape in RISING for site in found[limits.trends :]),
    }
    return stacks.table("growth", "growing sites", table, np.ones(len(sites), np.int64))


def leak_table(check: Checked, stacks: Stacks) -> Data:
    """A group is one line to fix. Its rows are together, with the one that stands for it first."""
    groups = LeakLines(check.rows)
    order = bulk.ascending(groups.of_row)
    # What nobody can fix is in no group, and still counts towards the totals.
    rest = check.rows.where(nobodys_to_fix(check.rows))
    leaks = groups.rows.take(order).followed_by(rest)
    table: Data = {
        "process": bulk.viewed(leaks.process),
        "stack": stacks.shown(leaks.stack),
        "bytes": bulk.viewed(leaks.bytes),
        "blocks": bulk.viewed(leaks.blocks),
        "kind": bulk.viewed(leaks.kind),
        "group": bulk.viewed(
            bulk.joined([bulk.take(groups.of_row, order), bulk.repeated(len(groups), len(rest))])
        ),
        "roots": leak_roots.roots(groups, order),
        "loader": len(groups),
        "kinds": LEAK_KINDS,
    }
    # A small leak is a finding too, so each group weighs the same, and is the last to be pruned.
    even = (1 << 30) // np.bincount(table["group"])[table["group"]]
    return stacks.table("leaks", "leaked bytes", table, table["bytes"], even)


def memory_table(recording: Recording, usage: list[Usage]) -> Data:
    """By process, and then by time."""
    rows = [(each.process, sample) for each in usage for sample in each.timeline]
    return {
        "process": column(process_index(id) for id, _ in rows),
        "time": column(sample.time_ns - recording.start_ns for _, sample in rows),
        "heap": column(sample.heap_bytes for _, sample in rows),
        "mapped": column(sample.mapped_bytes for _, sample in rows),
        "rss": column(sample.rss_bytes or 0 for _, sample in rows),
    }


def memory_notes(recording: MaskedRecording, usage: list[Usage]) -> Data:
    """By the index of its process, the parts of each RSS; and the shared mappings."""
    return {
        "rss": {process_index(each.process): it for each in usage if (it := rss_parts(each))},
        "shared": [
            {"text": text(recording.mask.path(words)), "processes": list(map(process_index, ids))}
            for words, ids in shared_mappings(usage)
        ],
    }


def scan_list(recording: Recording) -> list[Data]:
    return [
        {
            "process": process_index(scan.process),
            "time": scan.time_ns - recording.start_ns,
            "pause": scan.pause_ns,
            "failed": bool(scan.cause),
        }
        for scan in recording.scans()
    ]
