"""A trace's events as Perfetto's instants, slices and counters."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from forktail.ctf import Event
from forktail.errors import InputError
from forktail.exports.perfetto.packets import BEGIN, END, INSTANT, PLAIN, Packets

StackOf = Callable[[int], int]
"""Gives the id of a callstack for an event's `forktail_stack`."""

_NEVER = 1 << 64
_MOST_LANES_TRIED = 64


class _Span(NamedTuple):
    begin: int
    end: int
    content: bytes


def _id(context: Mapping[str, object], *names: str) -> int | None:
    found = (context.get(name) for name in names)
    return next((each for each in found if isinstance(each, int) and 0 <= each < 1 << 31), None)


def _tracks(packets: Packets, event: Event) -> tuple[int, int]:
    """Its process's and its thread's, as far as the trace tells; else its CPU's or its stream's."""
    context = event.context
    pid, tid = _id(context, "pid", "vpid"), _id(context, "tid", "vtid")
    if pid or tid:
        pid, name = pid or tid or 0, str(context.get("procname", ""))
        return packets.process(pid, name), packets.thread(pid, tid or pid, name)
    cpu = _id(context, "cpu_id")
    return 0, packets.track(0, event.stream if cpu is None else f"CPU {cpu}")


def _add_spans(packets: Packets, thread: int, spans: list[_Span]) -> None:
    """Slices on a track must nest, and those of coroutines do not, so they get further lanes."""
    lanes: list[list[int]] = []  # the ends of the slices that are open in each
    tracks: list[int] = []

    def close(lane: int, until: int) -> None:
        while lanes[lane] and lanes[lane][-1] <= until:
            packets.event(lanes[lane].pop(), tracks[lane], END)

    turn = 0
    for span in sorted(spans, key=lambda span: (span.begin, -span.end)):
        # Beyond the first few, lanes are tried in turn, so that thousands do not take a square.
        for tried in range(min(len(lanes), 2 * _MOST_LANES_TRIED)):
            turn += tried >= _MOST_LANES_TRIED
            close(lane := tried if tried < _MOST_LANES_TRIED else turn % len(lanes), span.begin)
            if not lanes[lane] or span.end <= lanes[lane][-1]:
                break
        else:
            lane = len(lanes)
            lanes.append([])
            tracks.append(packets.track(thread, "spans", lane=lane) if lane else thread)
        packets.event(span.begin, tracks[lane], BEGIN, span.content)
        lanes[lane].append(span.end)
    for lane in range(len(lanes)):
        close(lane, _NEVER - 1)


def _take_begin(begun: list[_Span], time_ns: int) -> _Span:
    """The one that is nearest to when an end says that its span began."""
    after = bisect_left(begun, (time_ns,))
    near = range(max(after - 1, 0), min(after + 1, len(begun)))
    return begun.pop(min(near, key=lambda index: abs(begun[index].begin - time_ns)))


def add_events(
    packets: Packets, events: Iterable[Event], kinds: Mapping[str, str], stack_of: StackOf | None
) -> int:
    """`kinds` says which names are those of spans and counters. Returns the number of events."""
    names = [name for name, kind in kinds.items() if kind == "span"]
    begins, ends = ({f"{name}_{side}": name for name in names} for side in ("begin", "end"))
    begun: defaultdict[tuple[int, str], list[_Span]] = defaultdict(list)
    spans: defaultdict[int, list[_Span]] = defaultdict(list)
    count = 0
    for count, event in enumerate(events, 1):
        name, fields = event.name, event.fields
        at = count if event.time_ns is None else event.time_ns  # with no clock, only the order
        process, thread = _tracks(packets, event)
        stack = 0
        if stack_of and "forktail_stack" in fields:
            with suppress(InputError):  # it was in a damaged packet
                stack = stack_of(fields.pop("forktail_stack"))
        if name in begins:
            span = _Span(at, _NEVER, packets.described(begins[name], fields, stack))
            begun[thread, begins[name]].append(span)
        elif name in ends and isinstance(lasted := fields.get("duration_ns"), int):
            if waiting := begun[thread, ends[name]]:
                spans[thread].append(_take_begin(waiting, at - lasted)._replace(end=at))
            else:  # its begin was dropped, or is before the flight recorder's memory
                spans[thread].append(_Span(at - lasted, at, packets.described(ends[name], {})))
        elif kinds.get(name) == "counter" and isinstance(value := fields.get("value"), int):
            packets.count(at, packets.track(process, name, PLAIN), value)
        else:
            packets.event(at, thread, INSTANT, packets.described(name, fields, stack))
    for (thread, _), unfinished in begun.items():
        spans[thread] += unfinished
    for thread, found in spans.items():
        _add_spans(packets, thread, found)
    return count
