"""The object that `forktail.open` and `forktail.record` return."""

from __future__ import annotations

import heapq
import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain
from operator import add
from typing import Literal

from forktail.errors import InputError
from forktail.model.frames import Stack
from forktail.model.gaps import Gap
from forktail.model.heap import LEAK_KINDS, Leak, LeakKind, MemorySample, Site, Usage
from forktail.model.processes import Process, selects
from forktail.recording.census import Census, recording_gaps
from forktail.recording.contents import Contents
from forktail.recording.folder import open_recorded_trace
from forktail.recording.heap import COLUMNS, ImageHeap, Origin, Totals
from forktail.recording.identity import leak_ids
from forktail.recording.names import Names

Selectors = str | int | Iterable[str | int] | None
SiteOrder = Literal["peak_bytes", "allocations", "allocated_bytes", "live_bytes", "temporary"]


class Recording:
    """Each `process` argument is a pid, an id such as "p12", a glob, or several of these."""

    recorded: tuple[str, ...] = ("heap",)
    attached = False
    heap_sample_bytes: int | None = None

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        debug_dirs: Sequence[str | os.PathLike[str]] = (),
        sysroot: str | os.PathLike[str] | None = None,
    ) -> None:
        self.path = os.fspath(path)
        contents = self._contents = Contents(open_recorded_trace(self.path))
        self._names = Names(self.path, contents)
        self._census = Census(contents, self._names.diagnose)
        self._names.resolve(
            [os.fspath(folder) for folder in debug_dirs], os.fspath(sysroot) if sysroot else None
        )
        self._names.store()
        self._stacks: dict[Origin, tuple[Stack, str]] = {}
        self._leaks: dict[LeakKind, list[Leak]] = {}

        start, end = contents.start or {}, contents.end or {}
        self.command: tuple[str, ...] = tuple(start.get("argv", ()))
        self.only: tuple[str, ...] = tuple(start.get("only", ()))
        self.start_ns: int = start.get("at", contents.last_ns) + contents.epoch_ns
        self.end_ns: int = end.get("at", contents.last_ns) + contents.epoch_ns
        self.ended_by: str | None = end.get("reason")
        """One of "ended", "duration", "wait-timeout" or "signal"; None if it was cut short."""

    def __repr__(self) -> str:
        return f"<forktail.Recording {self.path!r}>"

    @cached_property
    def status(self) -> int | None:
        """The command's exit status as a shell gives it; None if it outlived the recording."""
        process = self._census.processes[0] if self._census.processes else None
        while process and process.end and process.end.exec:
            process = self.process(process.end.exec)
        if not process or not process.end:
            return None
        return 128 + process.end.signal if process.end.signal else process.end.code

    def process(self, id: str) -> Process:
        return self._census.processes[int(id.removeprefix("p")) - 1]

    def tree(self, process: Selectors = None) -> list[Process]:
        """In the order in which they started, so parents come before their children."""
        everyone = self._census.processes
        wanted = [process] if isinstance(process, str | int) else list(process or ())
        if not wanted:
            return list(everyone)
        chosen = set()
        for selector in map(str, wanted):
            found = {p.id for p in everyone if selects(selector, p.id, p.pid, p.exe, p.names)}
            if not found:
                raise InputError(f"no process matches {selector!r}; forktail tree lists them")
            chosen |= found
        return [p for p in everyone if p.id in chosen]

    def _heaps(self, process: Selectors) -> dict[str, ImageHeap]:
        if not process:
            return self._census.heaps
        chosen = self.tree(process)
        if all(p.heap == "skipped" for p in chosen):
            raise InputError(
                f"the heap of {chosen[0].name} was not recorded; record again without leaving it "
                "out by --only, --skip or --no-follow-exec"
            )
        return {p.id: self._census.heaps[p.id] for p in chosen if p.id in self._census.heaps}

    def gaps(self, process: Selectors = None) -> list[Gap]:
        """Those of the chosen processes, and those of the recording as a whole."""
        chosen = {p.id for p in self.tree(process)}
        own = [gap for gap in self._census.gaps if gap.process in chosen]
        return recording_gaps(self._contents) + own + self._names.gaps()

    def _stack(self, origin: Origin) -> tuple[Stack, str]:
        """The frames, and the allocator function that they called."""
        if origin not in self._stacks:
            stack = tuple(chain.from_iterable(map(self._names.frames, reversed(origin.locations))))
            allocator = origin.allocator
            # An operator new that is linked in, or loaded late, is seen only by its call to malloc.
            while stack[1:] and (stack[0].function or "").startswith("operator new"):
                allocator, stack = stack[0].symbol or allocator, stack[1:]
            self._stacks[origin] = stack, allocator
        return self._stacks[origin]

    def leaks(
        self, process: Selectors = None, *, kinds: Iterable[LeakKind] = LEAK_KINDS
    ) -> list[Leak]:
        """Biggest first, but with what is still reachable last."""
        chosen = self._heaps(process)
        found = [leak for kind in kinds for leak in self._leaks_of(kind) if leak.process in chosen]
        return sorted(found, key=lambda leak: (leak.kind == "reachable", -leak.bytes))

    def held(self, kind: LeakKind, process: Selectors = None) -> tuple[int, int]:
        """The bytes and blocks of one kind of leak. Much quicker than listing them."""
        rows = [row for heap in self._heaps(process).values() for row in heap.held(kind)]
        return sum(row[1] for row in rows), sum(row[2] for row in rows)

    def _leaks_of(self, kind: LeakKind) -> list[Leak]:
        if kind not in LEAK_KINDS:
            raise InputError(f"{kind!r} is no kind of leak; choose from {', '.join(LEAK_KINDS)}")
        if kind in self._leaks:
            return self._leaks[kind]
        rows: dict[tuple[str, Origin], tuple[int, int, list[int]]] = {}
        for id, heap in self._census.heaps.items():
            for site, size, blocks in heap.held(kind):
                key = id, heap.origin(site)
                before = rows.get(key, (0, 0, []))
                rows[key] = before[0] + size, before[1] + blocks, [*before[2], site]
        ids = self._leak_ids(kind)
        leaks = self._leaks[kind] = []
        for (id, origin), (size, blocks, sites) in rows.items():
            stack, allocator = self._stack(origin)
            held_by = self._held_by(id, sites) if kind == "indirect" else ()
            leaks.append(
                Leak(
                    ids[origin], id, kind, size, blocks, stack, allocator, origin.complete, held_by
                )
            )
        return leaks

    def _leak_ids(self, kind: LeakKind) -> dict[Origin, str]:
        heaps = self._census.heaps.values()
        origins = list({heap.origin(row[0]): None for heap in heaps for row in heap.held(kind)})
        ids = leak_ids(kind, [self._stack(origin)[0] for origin in origins])
        return dict(zip(origins, ids, strict=True))

    @cached_property
    def _lost_ids(self) -> dict[tuple[str, int], str]:
        ids = self._leak_ids("lost")
        return {
            (id, site): ids[heap.origin(site)]
            for id, heap in self._census.heaps.items()
            for site, _, _ in heap.held("lost")
        }

    def _held_by(self, id: str, sites: list[int]) -> tuple[str, ...]:
        holders = [self._census.heaps[id].holders(site) for site in sites]
        if not all(holders):
            return ()
        found = {self._lost_ids.get((id, site)) for site in chain.from_iterable(holders)}
        return tuple(sorted(filter(None, found)))

    def heap(
        self, process: Selectors = None, *, by: SiteOrder = "peak_bytes", top: int | None = None
    ) -> list[Site]:
        """Where memory was allocated, largest first."""
        return self._sites(process, lambda heap: heap.totals, by, top)

    def mappings(self, process: Selectors = None, *, top: int | None = None) -> list[Site]:
        """The program's own anonymous mappings, by the bytes that were still mapped at the end."""
        return self._sites(process, lambda heap: heap.mapping_totals, "live_bytes", top)

    def _sites(
        self, process: Selectors, totals: Callable[[ImageHeap], Totals], by: str, top: int | None
    ) -> list[Site]:
        column = COLUMNS.index(by)
        heaps = self._heaps(process)
        rows = [
            (row[column], row[1], id, site)
            for id, heap in heaps.items()
            for site, row in totals(heap).items()
        ]
        merged: dict[tuple[str, Origin], tuple[int, ...]] = {}
        for _, _, id, site in (
            sorted(rows, reverse=True) if top is None else heapq.nlargest(top, rows)
        ):
            key, row = (id, heaps[id].origin(site)), totals(heaps[id])[site]
            merged[key] = tuple(map(add, merged[key], row)) if key in merged else row
        sites = []
        for (id, origin), (count, size, temporary, live_blocks, live, peak) in merged.items():
            counters = count, size, peak, live, live_blocks, temporary
            sites.append(Site(id, *counters, *self._stack(origin), origin.complete))
        return sites

    def usage(self, process: Selectors = None) -> list[Usage]:
        """Totals, and heap and RSS over time, for each process whose heap was recorded."""
        return [self._usage(id, heap) for id, heap in self._heaps(process).items()]

    def _usage(self, id: str, heap: ImageHeap) -> Usage:
        sums = [sum(column) for column in zip(*heap.totals.values(), strict=True)]
        allocations, size, temporary, _, live, peak = sums or [0] * len(COLUMNS)
        epoch, ended = self._contents.epoch_ns, self.process(id).end_ns or self.end_ns
        timeline = tuple(
            MemorySample(
                min(sample["at"] + epoch, ended),
                sample["heap_bytes"],
                sample["mapped_bytes"],
                sample["rss_bytes"] or None,
            )
            for sample in heap.samples
        )
        return Usage(
            process=id,
            allocations=allocations,
            allocated_bytes=size,
            peak_bytes=peak,
            live_bytes=live,
            temporary=temporary,
            truncated=heap.truncated_allocations(),
            mapped_bytes=timeline[-1].mapped_bytes if timeline else 0,
            peak_rss_bytes=max((sample["rss_bytes"] for sample in heap.samples), default=0) or None,
            timeline=timeline,
        )
