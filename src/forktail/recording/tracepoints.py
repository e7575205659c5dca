"""A recording's tracepoints: their counts, their spans' durations, and what is missing of them."""

from __future__ import annotations

import contextlib
import os
from collections import Counter
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from typing import TYPE_CHECKING

from forktail.ctf import Trace
from forktail.errors import InputError
from forktail.model.gaps import Gap, explain
from forktail.recording.filters import filter_gaps, with_nearest
from forktail.recording.load.contents import Contents
from forktail.recording.load.counts import Loss, TracepointTotals
from forktail.recording.load.folder import events_folders, open_events_trace
from forktail.recording.tree.census import Census

if TYPE_CHECKING:  # most recordings have none, and open sooner
    from forktail.model.tracepoints import Tracepoint

_CHECKED_BYTES = 256 << 20
_NAMES_SHOWN = 3
_UNFOLLOWED = ("threads-missed", "cgroup-members")
_UNCOUNTED = frozenset({"lttng", "probes-may-stop"})


class Tracepoints:
    def __init__(self, folder: str, contents: Contents, census: Census) -> None:
        self._folder = folder
        self._contents = contents
        self._census = census
        self._summed: dict[frozenset[str] | None, list[Tracepoint]] = {}
        self._images = {node.image: id for node, id in census.ids.items() if node.image}

    @cached_property
    def trace(self) -> Trace | None:
        """None if no event was recorded."""
        return open_events_trace(self._folder) if events_folders(self._folder) else None

    def _process(self, told: TracepointTotals | Loss) -> str | None:
        if told.image:
            return self._images.get(told.image)
        node = self._census.lineage.node_at(told.pid, told.at)
        return self._census.ids.get(node) if node else None

    def _totals(self) -> Iterator[tuple[str | None, TracepointTotals]]:
        return ((self._process(each), each) for each in self._contents.tracepoint_totals.values())

    def _durations(self, name: str, chosen: Collection[str] | None) -> tuple[int, ...]:
        if not self.trace or f"{name}_end" not in self.trace.names:
            return ()
        from glob import escape

        import numpy

        columns = self.trace.columns(escape(f"{name}_end"))
        durations = columns.get("duration_ns", numpy.empty(0))
        if chosen is not None and len(durations):
            pids = [each.pid for each in self._census.processes if each.id in chosen]
            durations = durations[numpy.isin(columns["context.pid"], pids)]
        if isinstance(durations, numpy.ma.MaskedArray) or durations.dtype != numpy.uint64:
            # An ordinary event has the name of this span's end.
            durations = numpy.array([each for each in durations.tolist() if isinstance(each, int)])
        if not len(durations):
            return ()
        ranks = [(len(durations) * percent - 1) // 100 for percent in (50, 99, 100)]
        return tuple(map(int, numpy.partition(durations, ranks)[ranks]))

    def summed(self, chosen: Collection[str] | None) -> list[Tracepoint]:
        key = None if chosen is None else frozenset(chosen)
        if key not in self._summed:
            self._summed[key] = self._add_up(key)
        return list(self._summed[key])

    def _add_up(self, chosen: Collection[str] | None) -> list[Tracepoint]:
        from forktail.model.tracepoints import Tracepoint

        counts: Counter[str] = Counter()
        drops: Counter[str] = Counter()
        for process, totals in self._totals():
            if chosen is None or process in chosen:
                counts[totals.name] += totals.recorded
                drops[totals.name] += totals.dropped
        if chosen is None and self._contents.ended is None and self.trace:  # the totals lag behind
            found = self.trace.check().counts
            for name, kind in self._contents.tracepoint_kinds.items():
                if count := found.get(f"{name}_begin" if kind == "span" else name):
                    counts[name] = max(counts[name], count)
        rows = []
        for name, count in counts.most_common():
            kind = self._contents.tracepoint_kinds.get(name, "event")
            durations = self._durations(name, chosen) if kind == "span" else ()
            rows.append(Tracepoint(name, kind, count, drops[name], *durations))
        return rows

    def _unmatched(self) -> Iterator[Gap]:
        known = list(self._contents.tracepoint_kinds)
        for glob in self._contents.options.rules.globs:
            if not any(fnmatchcase(name, glob) for name in known):
                yield explain(None, "events", "unmatched", None, with_nearest(glob, known))
        yield from filter_gaps(self._contents.filters.values(), known)

    def _absent(self) -> Iterator[Gap]:
        """A gap for each cause and provider."""
        groups: dict[tuple[str, str], set[str]] = {}
        for cause, name in self._contents.absences:
            groups.setdefault((cause, name.partition(":")[0]), set()).add(name)
        for (cause, _), names in groups.items():
            first, more = sorted(names)[:_NAMES_SHOWN], len(names) - _NAMES_SHOWN
            detail = ", ".join(first) + (f" and {more:,} more" if more > 0 else "")
            yield explain(None, "events", cause, None, detail)

    @cached_property
    def _checked(self) -> Trace | InputError | None:
        """Every command asks for gaps, so a very large trace has only the damage that was met."""
        if self._contents.ended is None or not (folders := events_folders(self._folder)):
            return None
        size = 0
        for folder in folders:
            with contextlib.suppress(FileNotFoundError), os.scandir(folder) as files:
                size += sum(file.stat().st_size for file in files)
        is_small = size <= _CHECKED_BYTES
        try:
            if self.trace and is_small:
                self.trace.count()
            return self.trace
        except InputError as error:
            return error

    @property
    def _damage(self) -> list[Gap]:
        if isinstance(trace := self._checked, InputError):
            return [explain(None, "events", "damaged", None, str(trace))]
        if not (trace and (damage := trace.damage)):
            return []
        first = damage[0]
        where = f"events/{os.path.basename(first.file)} at byte {first.offset}: {first.cause}"
        return [explain(None, "events", "damaged", len(damage), where)]

    def _unfollowed(self) -> list[Gap]:
        """Probes miss the threads that sampling would. With a sampler, its gaps tell of them."""
        options = self._contents.options
        if options.cpu or not options.rules.name_kernel_events:
            return []
        causes = {loss.cause for loss in self._contents.cpu_losses}
        return [explain(None, "events", code) for code in _UNFOLLOWED if code in causes]

    def gaps(self) -> list[Gap]:
        counts: Counter[tuple[str | None, str]] = Counter()
        for process, totals in self._totals():
            counts[process, "dropped"] += totals.dropped
            counts[process, "fields-cut"] += totals.cut
        for loss in self._contents.event_losses:
            if loss.cause != "overwritten":  # as the flight recorder was asked to
                counts[self._process(loss), loss.cause] += loss.amount
        if len({process.pid for process in self._census.processes}) == 1:
            del counts[None, "probes-may-stop"]  # which happens only in descendants
        gaps = [
            explain(process, "events", code, None if code in _UNCOUNTED else count)
            for (process, code), count in counts.items()
            if count
        ]
        return [*gaps, *self._unfollowed(), *self._absent(), *self._unmatched(), *self._damage]
