"""A recording that keeps up with its collector, and what a view of the present asks of it."""

from __future__ import annotations

import os
from bisect import bisect_right
from collections import Counter
from functools import cached_property
from operator import attrgetter

from forktail.ctf.follow import GrowingTrace
from forktail.errors import InputError
from forktail.model.processes import process_id
from forktail.model.usage import MemorySample
from forktail.recording.load.folder import bring_up_to_date, newest_part
from forktail.recording.recording import Recording
from forktail.symbols import kernel

_WINDOW_NS = 10 * 10**9
_PRESENT_NS = 2 * 10**9


class Watch(Recording):
    """Of a recording in progress it holds only the latest CPU samples, so its cost stays level."""

    _keep_samples_ns = _WINDOW_NS
    _named_sites = _named_locations = 0

    @property
    def window_begin_ns(self) -> int | None:
        """From when it has the samples. None if it was opened after the recording had ended."""
        is_partial = isinstance(self._trace, GrowingTrace)
        return max(self.end_ns - _WINDOW_NS, self.start_ns) if is_partial else None

    def update(self, *, with_totals: bool) -> int:
        """Reads what is new, but for its names. Without totals, counts of allocations stand still.

        Returns how many bytes the asking added to the heap's stream.
        """
        if not self.in_progress or not isinstance(self._trace, GrowingTrace):
            return 0
        size = self._heap_bytes()
        self.in_progress = bring_up_to_date(self.path, with_totals=with_totals)
        added = max(self._heap_bytes() - size, 0)  # a new chunk may have begun
        self._trace.move_on()
        self._contents.read(self._trace)
        self._interpret()
        self._forget_what_was_derived()
        self.__dict__.pop("cores_in_use", None)
        return added

    def learn_names(self, *, of_samples: bool) -> None:
        """The costly part of keeping up, since samples keep landing in new places."""
        sites = sum(heap.site_count for heap in self._images)
        locations = len(self._contents.locations)
        if locations > self._named_locations and (of_samples or sites > self._named_sites):
            if self.in_progress and self.sampler and not self._named_locations:
                kernel.preload()
            self._names.resolve(self._lookup)
            self._named_sites, self._named_locations = sites, locations
            self._start_stack_table()
            self._forget_what_was_derived()

    def _forget_what_was_derived(self) -> None:
        for cached in ("status", "_profile", "_errors"):
            self.__dict__.pop(cached, None)

    def _heap_bytes(self) -> int:
        try:
            return os.path.getsize(os.path.join(newest_part(self.path), "trace", "heap"))
        except OSError as error:
            raise InputError(
                f"cannot go on reading {self.path}: {error.strerror}; if it has moved, open it anew"
            ) from None

    @cached_property
    def cores_in_use(self) -> dict[str | None, float]:
        """By process: now, or on average if it was opened after the end. Empty if not recorded."""
        if "cpu" not in self.recorded:
            return {}
        begin_ns = self.window_begin_ns and max(self.end_ns - _PRESENT_NS, self.start_ns)
        spent: Counter[str | None] = Counter(dict.fromkeys(self._census.ids.values(), 0))
        hotspots = self.hotspot_rows(begin_ns=begin_ns)
        for index, ns in zip(hotspots.process, hotspots.cpu_ns, strict=True):
            spent[process_id(index)] += ns
        for remainder in self.remainders(begin_ns=begin_ns):
            spent[remainder.process] += remainder.cpu_ns
        lasted = max(self.end_ns - (begin_ns or self.start_ns), 1)
        return {id: ns / lasted for id, ns in spent.items()}

    def memory_at(self, id: str, time_ns: int) -> MemorySample | None:
        """A process's last reading until then."""
        samples = self._census.heaps[id].samples if id in self._census.heaps else []
        epoch = self._contents.epoch_ns
        if not (count := bisect_right(samples, time_ns - epoch, key=attrgetter("at"))):
            return None
        last = samples[count - 1]
        rss = last.rss_bytes or None
        return MemorySample(last.at + epoch, last.heap_bytes, last.mapped_bytes, rss)

    def memory_in_all(self, process: str | None, moments: int) -> list[MemorySample]:
        """Sums over those alive at evenly spaced moments. Empty if no heap is recorded."""
        chosen = [each for each in self.tree(process) if each.id in self._census.heaps]
        step = max((self.end_ns - self.start_ns) // moments, 1)
        sums = [[0, 0, 0] for _ in range(moments)] if chosen else []
        for each in chosen:
            latest = max(-(((each.end_ns or self.end_ns) - self.end_ns) // step), 0)
            for ago in range(latest, min((self.end_ns - each.start_ns) // step + 1, moments)):
                if sample := self.memory_at(each.id, self.end_ns - ago * step):
                    sums[ago][0] += sample.heap_bytes
                    sums[ago][1] += sample.mapped_bytes
                    sums[ago][2] += sample.rss_bytes or 0
        return [MemorySample(self.end_ns - n * step, *row) for n, row in enumerate(sums)][::-1]
