"""A recording as weighted stacks: what a flame graph, an export or a diff divides up.

A view's total is that of the text report: `hotspots` for time, `heap` and `leaks` for bytes.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from forktail.analysis import gate
from forktail.analysis.hotspots import TRUNCATED
from forktail.analysis.names import REMAINDERS
from forktail.errors import InputError
from forktail.model.frames import Stack, down_to_entry
from forktail.model.gaps import Gap
from forktail.model.heap import Leak
from forktail.model.views import VIEWS, Unit, ViewName
from forktail.recording import Recording
from forktail.recording.cpu.sample_times import Times, sample_times
from forktail.recording.recording import Selectors

_NEEDS = {"cpu": "cpu", "off-cpu": "off-cpu", "allocated": "heap", "peak": "heap", "leaks": "heap"}
_COUNTS = {"cpu": "samples", "off-cpu": "samples", "allocated": "allocations", "leaks": "blocks"}


class Row(NamedTuple):
    process: str | None
    """None for CPU time of processes that were too short to be seen."""
    stack: Stack
    """Innermost first, down to main, and never empty. One that is cut ends in `[truncated]`."""
    value: int
    """In the view's unit. It is 0 only for blocks of no bytes."""
    number: int
    """Of what the view counts."""
    tid: int | None = None
    thread_name: str | None = None
    kind: str | None = None
    """Of a leak, or of CPU time that is in no sample."""
    times: Times | None = None
    """Of its samples, in a view that was asked for as `timed`."""


@dataclass(frozen=True, slots=True)
class View:
    name: ViewName
    unit: Unit
    counts: str | None
    """What a row's `number` is: "samples", "allocations" or "blocks"; None if it has none."""
    rows: list[Row]
    gaps: list[Gap]
    """Those that bear on this view."""
    estimated: bool
    """Whether the figures come from a sampled heap."""

    @property
    def total(self) -> int:
        return sum(row.value for row in self.rows)


def available(recording: Recording) -> list[ViewName]:
    return [name for name in VIEWS if _NEEDS[name] in recording.recorded]


class _Trimmer:
    """Rows with the same stack go on sharing one tuple, so that users may cache by identity."""

    def __init__(self) -> None:
        self._done: dict[tuple[int, bool], Stack] = {}

    def __call__(self, stack: Stack, complete: bool) -> Stack:
        key = id(stack), complete
        if (trimmed := self._done.get(key)) is None:
            trimmed = down_to_entry(stack) if complete and stack else (*stack, TRUNCATED)
            self._done[key] = trimmed
        return trimmed


def _time_rows(
    recording: Recording, process: Selectors, off_cpu: bool, timed: bool, **span: int | None
) -> list[Row]:
    trim, hotspots = _Trimmer(), recording.hotspots(process, off_cpu=off_cpu, **span)
    rows = [
        Row(h.process, trim(h.stack, not h.reason), h.cpu_ns, h.samples, h.tid, h.thread_name)
        for h in hotspots
    ]
    if timed:
        found = sample_times(recording, hotspots, off_cpu=off_cpu, **span)
        rows = [row._replace(times=times) for row, times in zip(rows, found, strict=True)]
    for rest in () if off_cpu else recording.remainders(process, **span):
        rows.append(Row(rest.process, REMAINDERS[rest.kind], rest.cpu_ns, 0, kind=rest.kind))
    return rows


def _site_rows(recording: Recording, process: Selectors, peak: bool) -> list[Row]:
    trim, sites = _Trimmer(), recording.heap(process)
    if peak:
        peaked = (site for site in sites if site.peak_bytes)
        return [Row(s.process, trim(s.stack, s.complete), s.peak_bytes, 0) for s in peaked]
    return [
        Row(s.process, trim(s.stack, s.complete), s.allocated_bytes, s.allocations) for s in sites
    ]


def _leak_rows(leaks: Iterable[Leak]) -> list[Row]:
    trim = _Trimmer()
    return [
        Row(each.process, trim(each.stack, each.complete), each.bytes, each.blocks, kind=each.kind)
        for each in leaks
    ]


def _bears_on(gap: Gap, name: ViewName) -> bool:
    if name in ("cpu", "off-cpu"):
        return gap.concerns_cpu
    return gap.what not in ("cpu", "events") and (name == "leaks" or gap.what != "leak-scan")


def view(
    recording: Recording,
    name: ViewName,
    process: Selectors = None,
    *,
    begin_ns: int | None = None,
    end_ns: int | None = None,
    leaks: Sequence[Leak] | None = None,
    timed: bool = False,
) -> View:
    """`leaks` stands in for those that `forktail leaks` lists, which are all but the reachable."""
    if name not in VIEWS:
        raise InputError(f"{name!r} is no view; choose from {', '.join(VIEWS)}")
    is_time = name in ("cpu", "off-cpu")
    if is_time:
        off_cpu = name == "off-cpu"
        rows = _time_rows(recording, process, off_cpu, timed, begin_ns=begin_ns, end_ns=end_ns)
    elif begin_ns is not None or end_ns is not None:
        raise InputError(f"the {name} view is of the whole recording; leave out --begin and --end")
    elif name == "leaks":
        rows = _leak_rows(gate.check(recording, process=process).leaks if leaks is None else leaks)
    else:
        rows = _site_rows(recording, process, name == "peak")
    return View(
        name,
        "ns" if is_time else "bytes",
        _COUNTS.get(name),
        [row for row in rows if row.value or row.number],
        [gap for gap in recording.gaps(process) if _bears_on(gap, name)],
        not is_time and bool(recording.heap_sample_bytes),
    )
