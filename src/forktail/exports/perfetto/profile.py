"""A recording's processes, memory, samples, waits and heap profiles as Perfetto's packets."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from forktail.analysis.names import function_name
from forktail.analysis.views import Row, View
from forktail.exports.job import Job
from forktail.exports.perfetto.packets import BEGIN, BYTES, END, Packets
from forktail.exports.wire import fixed, message, number, text
from forktail.model.frames import Frame, Stack
from forktail.model.processes import Process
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
        for row in view.rows:
            totals[row.process][name] += row.value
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
        track = packets.track(0, name := job.process_name(None))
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


def _thread(packets: Packets, job: Job, row: Row) -> tuple[int, int]:
    """Its pid and its track."""
    pid = job.recording.process(row.process or "").pid
    return pid, packets.thread(pid, row.tid or pid, row.thread_name or "")


def _add_samples(packets: Packets, job: Job, view: View) -> None:
    samples = []
    for row in job.watch(view.rows, "Writing stacks"):
        if row.times:
            pid, _ = _thread(packets, job, row)
            # PerfSample's pid, tid and callstack_iid.
            who = number(2, pid) + number(3, row.tid or pid) + number(4, packets.stack(row.stack))
            samples += [(at, weight, who) for at, weight in row.times]
    samples.sort()
    so_far = 0
    for at, weight, who in job.watch(samples, "Writing samples"):
        so_far += weight
        packets.add(at, message(66, who, number(6, so_far)))  # perf_sample, timebase_count


def _wait_name(stack: Stack) -> str:
    own = (frame for frame in stack[1:] if "/libc.so" not in (frame.module or ""))
    call = stack[0].function or function_name(stack[0])
    return f"{call} in {brief_name(caller)}" if (caller := next(own, None)) else call


def _add_waits(packets: Packets, job: Job, view: View) -> None:
    """A sample stands for the time before it. Those that follow on at one place are one slice."""
    threads: defaultdict[int, list[tuple[int, int, int]]] = defaultdict(list)
    for index, row in enumerate(view.rows):
        threads[_thread(packets, job, row)[1]] += [(*time, index) for time in row.times or ()]
    for thread, samples in job.watch(threads.items(), "Writing waits"):
        slices: list[list[int]] = []  # begin, end, time waited, row
        for at, weight, index in sorted(samples):
            last = slices[-1] if slices else [0, 0, 0, -1]
            if last[3] == index and at - weight <= last[1] + weight // 4:
                last[1:3] = at, last[2] + weight
            else:
                slices.append([max(at - weight, last[1]), at, weight, index])
        track = packets.track(thread, "waiting")
        for begin, end, waited, index in slices:
            stack = view.rows[index].stack
            content = packets.described(_wait_name(stack), {"waited_ns": waited}, stack)
            packets.event(begin, track, BEGIN, content)
            packets.event(end, track, END)


def _heap_dumps(packets: Packets, job: Job, view: View) -> Iterator[tuple[int, bytes]]:
    """A heap profile at the end of each process, with the view as the heap's name."""
    by_process: defaultdict[str, list[Row]] = defaultdict(list)
    for row in view.rows:
        by_process[row.process or ""].append(row)
    for id, rows in job.watch(by_process.items(), f"Writing the {view.name} view"):
        process = job.recording.process(id)
        # Perfetto subtracts what a pid's earlier profile had for a stack, so none may recur.
        title = f"[{'estimated ' * view.estimated}{view.name} of {process.name}, {id}]"
        root = (Frame(title, None, None, None, None),)
        sums: defaultdict[int, list[int]] = defaultdict(lambda: [0, 0])
        for row in rows:
            both = sums[packets.stack(row.stack + root)]
            both[:] = both[0] + row.value, both[1] + row.number
        samples = []
        for stack, (size, blocks) in sums.items():
            # callstack_id, self_allocated and alloc_count.
            sample = number(1, stack) + number(2, size) + number(5, blocks or 1)
            samples.append(message(2, sample))
        end = _end_ns(job, process)
        # ProcessHeapSamples' pid, timestamp and heap_name.
        head = number(1, process.pid) + number(9, end) + text(11, view.name)
        for start in range(0, len(samples), _SAMPLES_IN_A_PACKET):
            yield end, message(5, head, *samples[start : start + _SAMPLES_IN_A_PACKET])


def add_views(packets: Packets, job: Job, views: Sequence[View]) -> None:
    dumps: list[tuple[int, bytes]] = []
    for view in views:
        if view.unit == "bytes":
            dumps += _heap_dumps(packets, job, view)
        elif timeline := view.definition.timeline:
            (_add_samples if timeline == "samples" else _add_waits)(packets, job, view)
    # Perfetto reports a loss unless the profile_packets' indexes count up in time order.
    for index, (time_ns, dump) in enumerate(sorted(dumps, key=lambda each: each[0])):
        packets.add(time_ns, message(37, dump, number(7, index)))
