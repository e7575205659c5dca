"""Sites, leaks, and memory over time."""

from __future__ import annotations

import numpy as np

from forktail import bulk
from forktail.analysis.gate import Checked
from forktail.analysis.leak_groups import LeakLines, nobodys_to_fix
from forktail.html import leak_roots, tree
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
from forktail.wording.growth import SHAPES, mark_of
from forktail.wording.numbers import rate

_MEASURES = ("allocated_bytes", "allocations", "peak_bytes", "live_bytes", "temporary")


def _step_table(steps: Steps, rows: Column, owners: Column, most: int) -> Data:
    """`rows` renumbers the sites, and `owners` has each moment's process.

    Until at most `most` steps remain, each process's moments are merged into ever fewer.
    """
    moved = np.any([each != 0 for each in steps.moves.values()], axis=0)
    site, moment, numbers = rows[steps.site[moved]], steps.moment[moved], np.arange(len(owners))
    to_last = np.searchsorted(owners, owners, side="right") - 1 - numbers
    count, stride = max(len(owners), 1), 1
    while True:
        later = numbers + to_last % stride
        cells, which = np.unique(site * count + later[moment], return_inverse=True)
        if len(cells) <= most or stride > to_last.max():
            break
        stride *= 2
    sums = {name: tree.sums(which, each[moved], len(cells)) for name, each in steps.moves.items()}
    return {"site": cells // count, "moment": cells % count, "stride": stride} | sums


def site_table(recording: Recording, stacks: Stacks, limits: Limits) -> Data:
    """Beyond the limit, each process's lightest sites become one."""
    sites = recording.site_totals()
    steps, process = recording.site_steps(sites), bulk.viewed(sites.process)
    measures = {name: bulk.viewed(getattr(sites, name)) for name in _MEASURES}
    ranked = np.argsort(-tree.importance(measures.values()), kind="stable")
    kept, rest = np.sort(ranked[: limits.sites]), ranked[limits.sites :]
    owners, which = np.unique(process[rest], return_inverse=True)
    rows = np.empty_like(ranked)
    rows[kept], rows[rest] = np.arange(len(kept)), len(kept) + which
    count = len(kept) + len(owners)
    totals = {name: tree.sums(rows, values, count) for name, values in measures.items()}
    shown = stacks.shown(sites.take(bulk.kept(kept)).with_stacks().stack)
    moments = dict(steps.moments)
    moments["time"] = moments.pop("time_ns") - recording.start_ns
    table = {
        "process": np.append(process[kept], owners),
        "stack": np.append(shown, np.full(len(owners), stacks.left_out)),
        "peak": totals["peak_bytes"],
        "moments": moments,
        "counts": _step_table(steps.counts, rows, moments["process"], limits.steps),
        "levels": _step_table(steps.levels, rows, moments["process"], limits.steps),
    }
    return stacks.table("sites", "bytes allocated", table, *totals.values())


def growth_table(recording: Recording, stacks: Stacks, limits: Limits) -> Data | None:
    """The rising sites, then the largest that moved. None if no process lasted long enough."""
    judged = {each.process: each for each in recording.trends() if each.judged}
    if not judged:
        return None
    found, numbers = recording.growth_with_stacks(top=limits.trends + 1)
    sites = found[: limits.trends]

    def described(site: Growth) -> Data:
        until = judged[site.process].end_ns if site.process in judged else site.timeline[-1][0]
        points = [*site.timeline, (until, site.end_bytes)]
        return {
            "shape": SHAPES[site.shape][0],
            "mood": SHAPES[site.shape][1],
            "rate": rate(site.bytes_per_second, mark_of(recording, site)) * (site.shape in RISING),
            "pace": site.bytes_per_second,
            "mapping": site.mapping,
            "points": [(time - recording.start_ns, level) for time, level in points],
        }

    remarks = []
    for each in judged.values():
        add_rss_finding(page := Page(width=1000), recording, each)
        if page.lines:
            text = f"{page.lines[0]}. {' '.join(line.strip() for line in page.lines[1:])}."
            remarks.append({"process": process_index(each.process), "text": text})
    table: Data = {
        "process": column(process_index(site.process) for site in sites),
        "stack": stacks.shown(numbers[: limits.trends]),
        "trends": list(map(described, sites)),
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
