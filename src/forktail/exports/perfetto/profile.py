"""A recording's processes, memory, samples, waits and heap profiles as Perfetto's packets."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from forktail import bulk
from forktail.analysis.names import function_name
from forktail.analysis.views import View, Weights
from forktail.bulk import Column
from forktail.exports.job import Job
from forktail.exports.perfetto.callstacks import Callstacks
from forktail.exports.perfetto.packets import BEGIN, BYTES, END, Packets
from forktail.exports.wire import fixed, message, messages, number, tag, text, varints
from forktail.model.frames import Stack, marker
from forktail.model.processes import NOBODY, Process, process_id, process_or_none
from forktail.wording.frames import brief_name
from forktail.wording.processes import command, ending
from forktail.wording.text import shorten

_SAMPLES_IN_A_PACKET = 10_000
_LONGEST_NAME = 200


def _end_ns(job: Job, process: Process) -> int:
    return max(process.end_ns or job.recording.end_ns, process.start_ns)


def add_processes(packets: Packets, job: Job, views: Sequence[View]) -> None:
    """A slice for each, with its totals. The images of one pid follow each other on one track."""
    recording, processes = job.recording, job.recording.tree(job.process)
    totals: defaultdict[str | None, Counter[str]] = defaultdict(Counter)
    for view in views:
        name = f"{'estimated_' * view.estimated}{view.name.replace('-', '_')}_{view.unit}"
        for index, total in bulk.sums_by(view.rows.process, view.rows.value).items():
            totals[process_or_none(index)][name] += total
    for pid, name in {each.pid: each.name for each in processes}.items():
        packets.process(pid, name)

    chosen, children = {each.id for each in processes}, defaultdict[str, list[int]](list)
    for each in processes:
        if each.parent and each.parent in chosen and each.origin == "fork":
            children[each.parent].append(int(each.id[1:]))
    for each in processes:
        track = packets.track(packets.process(each.pid), "process")
        facts = {"id": each.id, "parent": each.parent, "exe": each.exe, "end": ending(each)}
        name = shorten(command(each), _LONGEST_NAME)
        content = packets.described(name, {**facts, "argv": each.argv, **totals[each.id]})
        # flow_ids and terminating_flow_ids: an arrow from each parent to its children.
        content += b"".join(fixed(47, child) for child in children[each.id])
        if each.parent in chosen and each.origin == "fork":
            content += fixed(48, int(each.id[1:]))
        packets.event(each.start_ns, track, BEGIN, content)
        packets.event(_end_ns(job, each), track, END)
    if unseen := totals.get(None):
        track = packets.track(0, name := job.process_name(NOBODY))
        packets.event(recording.start_ns, track, BEGIN, packets.described(name, unseen))
        packets.event(recording.end_ns, track, END)
    if "heap" in recording.recorded and any(each.heap != "skipped" for each in processes):
        _add_memory(packets, job)


def _add_memory(packets: Packets, job: Job) -> None:
    heap = "heap (estimated)" if job.recording.heap_sample_bytes else "heap"
    for usage in job.recording.usage(job.process):
        process = job.recording.process(usage.process)
        for name, field in (
            (heap, "heap_bytes"),
            ("mappings", "mapped_bytes"),
            ("RSS", "rss_bytes"),
        ):
            points = [(each.time_ns, getattr(each, field)) for each in usage.timeline]
            if not any(value for _, value in points):
                continue
            track = packets.track(packets.process(process.pid), name, BYTES)
            for time_ns, value in points:
                if value is not None:
                    packets.count(time_ns, track, value)
            if process.end_ns:  # a counter holds its value for ever
                packets.count(process.end_ns + 1, track, 0)


def _thread(packets: Packets, job: Job, rows: Weights, row: int) -> tuple[int, int, int]:
    """Its pid, its tid and its track."""
    pid = job.recording.process(process_id(rows.process[row])).pid
    tid, name = rows.threads[rows.thread[row]] or (pid, "")
    return pid, tid, packets.thread(pid, tid, name)


def _add_samples(packets: Packets, callstacks: Callstacks, job: Job, view: View) -> None:
    assert view.rows.times
    times, ids = view.rows.times(), callstacks.interned(view.shown)
    whose = {}
    for row in bulk.distinct(times.row):
        pid, tid, _ = _thread(packets, job, view.rows, row)
        whose[row] = number(2, pid) + number(3, tid) + number(4, ids[row])  # and callstack_iid
    times, so_far = times.take(bulk.ascending(times.time_ns)), 0
    rows = job.watch(times.row, "Writing samples")
    for row, at, weight in zip(rows, times.time_ns, times.weight_ns, strict=True):
        so_far += weight
        packets.add(at, message(66, whose[row], number(6, so_far)))  # perf_sample, timebase_count


def _wait_name(stack: Stack) -> str:
    own = (frame for frame in stack[1:] if "/libc.so" not in (frame.module or ""))
    call = stack[0].function or function_name(stack[0])
    return f"{call} in {brief_name(caller)}" if (caller := next(own, None)) else call


def _add_waits(packets: Packets, callstacks: Callstacks, job: Job, view: View) -> None:
    """A sample is in the middle of its time. Those that follow on at one place are one slice."""
    rows = view.rows
    assert rows.times
    times, ids = rows.times(), callstacks.interned(view.shown)
    names = list(map(_wait_name, rows.stacks.frames(view.shown)))
    tracks = [_thread(packets, job, rows, row)[2] for row in range(len(rows))]
    threads: defaultdict[int, list[tuple[int, int, int]]] = defaultdict(list)
    for sample in zip(times.time_ns, times.weight_ns, times.row, strict=True):
        threads[tracks[sample[2]]].append(sample)
    for thread, samples in job.watch(threads.items(), "Writing waits"):
        slices: list[list[int]] = []  # begin, end, time waited, row
        for middle, weight, index in sorted(samples):
            at = middle + weight - weight // 2
            last = slices[-1] if slices else [0, 0, 0, -1]
            if last[3] == index and at - weight <= last[1] + weight // 4:
                last[1:3] = at, last[2] + weight
            else:
                # Its start is an estimate, which can fall just before that of its program.
                born = job.recording.process(process_id(rows.process[index])).start_ns
                slices.append([max(at - weight, last[1], min(born, at)), at, weight, index])
        track = packets.track(thread, "waiting")
        for begin, end, waited, index in slices:
            content = packets.described(names[index], {"waited_ns": waited}, ids[index])
            packets.event(begin, track, BEGIN, content)
            packets.event(end, track, END)


def _heap_dump(
    callstacks: Callstacks, view: View, process: Process, rows: Column
) -> Iterator[Iterator[bytes]]:
    """The samples of each packet of one process's heap profile."""
    # Perfetto subtracts what a pid's earlier profile had for a stack, so none may recur.
    root = marker(f"[{'estimated ' * view.estimated}{view.name} of {process.name}, {process.id}]")
    ids = callstacks.ids(bulk.take(view.shown, rows), root)
    same = bulk.grouped(ids)
    sizes, blocks = (
        same.sums(bulk.take(each, rows)) for each in (view.rows.value, view.rows.number)
    )
    ids, blocks = same.firsts(ids), bulk.mapped(blocks, lambda count: count or 1)
    for start in range(0, len(ids), _SAMPLES_IN_A_PACKET):
        id, size, count = (it[start : start + _SAMPLES_IN_A_PACKET] for it in (ids, sizes, blocks))
        callstacks.intern(id)
        # callstack_id, self_allocated and alloc_count.
        yield messages(2, tag(1), varints(id), tag(2), varints(size), tag(5), varints(count))


def _add_heaps(packets: Packets, callstacks: Callstacks, job: Job, views: Sequence[View]) -> None:
    """A heap profile at the end of each process or of the period, named after its view."""

    def taken_ns(process: Process) -> int:
        return min(end := _end_ns(job, process), job.end_ns or end)

    dumps = [
        (job.recording.process(process_id(index)), view, rows)
        for view in views
        for index, rows in bulk.partitioned(view.rows.process).items()
    ]
    # Perfetto reports a loss unless the profile_packets' indexes count up in time order.
    dumps.sort(key=lambda dump: taken_ns(dump[0]))
    indexes = itertools.count()
    for process, view, rows in job.watch(dumps, "Writing heap profiles"):
        end = taken_ns(process)
        # ProcessHeapSamples' pid, timestamp and heap_name.
        head = number(1, process.pid) + number(9, end) + text(11, view.name)
        for samples in _heap_dump(callstacks, view, process, rows):
            packets.add(end, message(37, message(5, head, *samples), number(7, next(indexes))))


def add_views(packets: Packets, callstacks: Callstacks, job: Job, views: Sequence[View]) -> None:
    for view in views:
        if timeline := view.definition.timeline:
            (_add_samples if timeline == "samples" else _add_waits)(packets, callstacks, job, view)
    _add_heaps(packets, callstacks, job, [view for view in views if view.unit == "bytes"])
