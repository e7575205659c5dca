"""speedscope's JSON: one profile, with each thread in turn, and its samples in time order."""

from __future__ import annotations

import json
from typing import BinaryIO

from forktail import __version__, bulk
from forktail.analysis.names import function_name
from forktail.analysis.views import View, Weights
from forktail.bulk import Column
from forktail.exports.job import Job
from forktail.model.processes import NOBODY
from forktail.output.exported import Exported
from forktail.recording.cpu.samples import SampleTimes
from forktail.recording.stacks.tree import Keyed
from forktail.wording.numbers import counted
from forktail.wording.processes import quoted
from forktail.wording.selection import edge_notes, filter_notes
from forktail.wording.text import printable

_LAST = (1 << 31) - 1

Function = tuple[str, str | None]
"""Its name and its file."""


def _nodes(job: Job, view: View, functions: Keyed[Function]) -> Column:
    rows = view.rows

    def root(row: int) -> int:
        name, thread = job.process_name(rows.process[row]), rows.threads[rows.thread[row]]
        names = [name, f"[thread {thread.name}]"] if thread and thread.name != name else [name]
        return functions.add_keys((each, None) for each in names)

    roots = bulk.grouped(rows.process, rows.thread).each(root)
    named = rows.stacks.keyed(functions, lambda frame: (function_name(frame), frame.file))
    return named.below(roots, view.shown)


def _samples(rows: Weights) -> tuple[Column, Column, Column]:
    """Their rows, times and weights. A row that has none counts as one."""
    everything = bulk.counting(len(rows))
    if not rows.times:
        return everything, bulk.repeated(0, len(rows)), rows.value
    times = rows.times()
    rest = bulk.among(everything, times.row, invert=True)
    times = times.followed_by(
        SampleTimes(rest, bulk.repeated(0, len(rest)), bulk.take(rows.value, rest))
    )
    return times.row, times.time_ns, times.weight_ns


def _in_order(rows: Weights, nodes: Column, functions: Keyed[Function]) -> tuple[Column, Column]:
    """The samples' nodes and weights. Neighbours with the same stack are merged."""
    row, time_ns, weights = _samples(rows)
    process = bulk.mapped(rows.process, lambda index: _LAST if index == NOBODY else index)
    tid = bulk.take([each.tid if each else _LAST for each in rows.threads], rows.thread)
    place = functions.places(nodes, lambda function: function[0])
    process, tid, place = (bulk.take(each, row) for each in (process, tid, place))
    order = bulk.ranked(process, tid, time_ns, place)[::-1]
    nodes = bulk.take(nodes, bulk.take(row, order))
    runs = bulk.runs(nodes)
    return runs.firsts(nodes), runs.sums(bulk.take(weights, order))


def write(job: Job, file: BinaryIO) -> Exported:
    view = job.view()
    functions: Keyed[Function] = Keyed()
    nodes, weights = _in_order(view.rows, _nodes(job, view, functions), functions)
    frames = [
        {"name": printable(name)} | ({"file": printable(source)} if source else {})
        for name, source in functions.keys
    ]
    subject = quoted(job.recording.command) or job.recording.path
    exported = job.exported(view)
    masked = f" ({counted(exported.masked, 'secret')} masked)" * bool(exported.masked)
    name = view.title.lower() if view.summed_peaks else view.name
    is_rough = view.estimated or bool(edge_notes(view))
    remarks = "".join(f" ({it})" for it in ["estimated"] * is_rough + filter_notes(job.recording))
    title = printable(f"{subject}: {name}{remarks}{masked}")
    head = {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "exporter": f"forktail@{__version__}",
        "name": title,
        "shared": {"frames": frames},
    }
    profile = {
        "type": "sampled",
        "name": title,
        "unit": "nanoseconds" if view.unit == "ns" else "bytes",
        "startValue": 0,
        "endValue": view.total,
        "weights": weights.tolist(),
    }
    # Each object is left open, for the samples, which are JSON already.
    first, second = (json.dumps(each, separators=(",", ":"))[:-1] for each in (head, profile))
    file.write(f'{first},"profiles":[{second},"samples":['.encode())
    indexes = functions.by_key(lambda function: b",%d" % functions.labels[function])
    stacks = functions.spelled(nodes, indexes, from_the_root=True)
    numbered = zip(job.watch(range(len(nodes)), "Writing stacks"), stacks, strict=True)
    file.writelines((b",[%b]" if n else b"[%b]") % stack[1:] for n, stack in numbered)
    file.write(b"]}]}\n")
    return exported
