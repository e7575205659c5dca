"""The object that `forktail.open` and `forktail.record` return."""

from __future__ import annotations

import copy
import os
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Self

from forktail import bulk
from forktail.ctf import Event, Trace
from forktail.errors import InputError
from forktail.model.frames import Frame, Stack
from forktail.model.gaps import Gap, explain
from forktail.model.heap import LEAK_KINDS, Leak, LeakKind, Scan
from forktail.model.lookup import Lookup
from forktail.model.processes import Process, process_index, selects
from forktail.model.sampler import Sampler
from forktail.model.tracepoints import Tracepoint
from forktail.recording.cpu.gaps import sampling_gaps
from forktail.recording.heap.allocator_gaps import allocator_gaps
from forktail.recording.heap.hidden_allocators import built_in_allocator
from forktail.recording.heap.image import ImageHeap
from forktail.recording.heap.images import ImageHeaps
from forktail.recording.heap.leaks import LeakRows, Leaks
from forktail.recording.heap.origins import Origins
from forktail.recording.load.clock import ALWAYS, Span
from forktail.recording.load.contents import Contents
from forktail.recording.load.folder import bring_up_to_date, open_recorded_trace
from forktail.recording.stacks.assembly import Assembler
from forktail.recording.stacks.names import Names
from forktail.recording.stacks.table import StackTable
from forktail.recording.tracepoints import Tracepoints
from forktail.recording.tree.census import Census, recording_gaps
from forktail.recording.tree.executables import diagnose

if TYPE_CHECKING:  # most commands do without, and start sooner
    from forktail.model.cpu import Hotspot, Remainder, ThreadStack
    from forktail.model.errors import Guarding, ProgramError
    from forktail.model.growth import Change, Growth, ProcessChange, ProcessGrowth, SharedGrowth
    from forktail.model.holders import Holder, Root
    from forktail.model.locks import Lock
    from forktail.model.instructions import Disassembly
    from forktail.model.usage import Period, Site, Usage
    from forktail.recording.cpu.hangs import Hangs
    from forktail.recording.cpu.locks import LockRow, Locks
    from forktail.recording.cpu.instructions import Disassembler, Sampled
    from forktail.recording.cpu.profile import Profile
    from forktail.recording.cpu.samples import HotspotRows
    from forktail.recording.errors.rows import ErrorRow, Errors
    from forktail.recording.heap.growth import ChangeOrder, Course
    from forktail.recording.heap.sites import SiteRows, Sites, SiteTotals
    from forktail.recording.heap.timeline import Timeline
    from forktail.recording.holders.rows import HolderRow, Holders
    from forktail.recording.stacks.narrowing import Filters, Narrowing

Selectors = str | int | Iterable[str | int | Process] | None
Globs = str | Iterable[str]
SiteOrder = Literal["peak_bytes", "allocations", "allocated_bytes", "live_bytes", "temporary"]

_TIME_TO_CONNECT_NS = 10**9


def _listed(selectors: Selectors) -> list[str | int | Process]:
    return [selectors] if isinstance(selectors, str | int) else list(selectors or ())


def _by_index(heaps: dict[str, ImageHeap]) -> dict[int, ImageHeap]:
    return {process_index(id): heap for id, heap in heaps.items()}


class Recording:
    """Each `process` argument is a pid, an id such as "p12", a glob, or a list of such or of
    processes.

    A method that gives objects has a twin, such as `leak_rows`, that gives the same as columns.
    `focus` and `hide` are those of `narrowed`.
    """

    _keep_samples_ns: int | None = None
    _narrowing: Narrowing | None = None

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        debug_dirs: Sequence[str | os.PathLike[str]] = (),
        sysroot: str | os.PathLike[str] | None = None,
        debuginfod: bool = False,
        interpreter_frames: bool = False,
    ) -> None:
        self.path = os.fspath(path)
        self._lookup = Lookup(
            debug_dirs=[os.fspath(folder) for folder in debug_dirs],
            sysroot=os.fspath(sysroot) if sysroot else None,
            debuginfod=debuginfod,
            interpreter_frames=interpreter_frames,
        )
        self.in_progress = bring_up_to_date(self.path)
        """Whether it is still being made. If so, this object holds it as it was when opened."""
        self._trace = open_recorded_trace(self.path, in_progress=self.in_progress)
        self._contents = Contents(self._trace, self._keep_samples_ns if self.in_progress else None)
        self._images = ImageHeaps(self._contents)
        self._names = Names(
            self.path, self._contents, diagnose=diagnose, built_in_allocator=built_in_allocator
        )
        self._names.resolve(self._lookup)
        self._interpret()
        if not self.in_progress:  # storing drops the saved binaries, which later names will need
            self._names.store()

    def _interpret(self) -> None:
        """Follows each pass of the contents."""
        contents, options = self._contents, self._contents.options
        self._images.catch_up()
        self.in_progress &= not contents.whole
        self._census = Census(contents, self._images, self._names.diagnose)
        self._start_stack_table()
        self._allocator_gaps = [
            gap
            for id, heap in self._census.heaps.items()
            for gap in allocator_gaps(self.process(id), heap, self._names, self._origins)
        ]
        self._unscanned_in_span: list[Gap] = []
        self._outside_span: set[str] = set()
        self._may_have_errors = bool(contents.errors) or any(
            each.end and each.end.is_crash for each in self._census.processes
        )

        self.command: tuple[str, ...] = options.command
        self.only: tuple[str, ...] = options.only
        began = contents.began if contents.has_start else contents.last_ns
        self.start_ns: int = began + contents.epoch_ns
        self.end_ns: int = (contents.ended or contents.last_ns) + contents.epoch_ns
        self.ended_by: str | None = contents.ended_by
        """Of "ended", "duration", "wait-timeout", "signal" and "control"; None if it has no end."""
        self.attached = options.target != "launch"
        self.target: str = options.cgroup or options.target
        """One of "launch", "pids" or "machine", or a cgroup's folder."""
        self.heap_sample_bytes = contents.heap_sample_bytes
        """If set, heap figures are estimates, from one sample in this many bytes on average."""
        self.attach_pause_ns: int | None = max(
            (attach.pause_ns for attach in contents.attaches), default=None
        )
        """The longest that a process stood still while the agent was loaded into it."""
        is_sampled = options.cpu or any(contents.samples)
        self.sampler: Sampler | None = options.sampler if is_sampled else None
        parts = {
            "heap": options.heap,
            "cpu": self.sampler,
            "off-cpu": options.off_cpu,
            "trace": options.rules.are_on,
        }
        self.tells_of_errors = contents.tells_of_errors
        """Whether the release that made it looked for crashes and heap errors."""
        self.tells_of_holders = contents.tells_of_holders
        self.tells_of_locks = contents.tells_of_locks and options.off_cpu
        """Whether `locks` can answer."""
        self.flight_bytes: int | None = options.flight_bytes or None
        self._tracepoints = Tracepoints(self.path, contents, self._census)
        self.recorded: tuple[str, ...] = tuple(name for name, present in parts.items() if present)

    def _start_stack_table(self) -> None:
        """It is filled as stacks are asked for, with the names that are known now."""
        self._assembler = Assembler(
            self._names.frames,
            self._names.agent_locations(),
            has_python=bool(self._contents.python_functions),
            shows_interpreter=self._lookup["interpreter_frames"],
        )
        self._refer_to(
            Origins(self._assembler, _by_index(self._census.heaps)), self._assembler.table
        )

    def _refer_to(self, origins: Origins, table: StackTable) -> None:
        self.stack_table = table
        """What the `stack` column of any of its rows refers to."""
        self._origins = origins
        self._leaks = Leaks(_by_index(self._census.heaps), origins, table)
        self._found_holders: Holders | None = None

    @property
    def _sites(self) -> Sites:
        from forktail.recording.heap.sites import Sites

        return Sites(self._origins, self.stack_table, self._narrowing)

    def _all_frames(self) -> Iterator[Frame]:
        """With nothing masked."""
        for location in (*self._contents.locations, *self._names.reuse.locations()):
            yield from self._names.frames(location)

    def narrowed(self, focus: str | None = None, hide: Globs = ()) -> Self:
        """A recording whose samples, sites and mappings are only those with a stack through
        `focus`, rooted there, and in which what `hide` matches is charged to its callers."""
        if focus is None and not hide:
            return self
        from forktail.recording.stacks.narrowing import (
            Filters,
            Narrowing,
            require_matches,
            require_unfolded,
        )

        if self._narrowing:
            raise InputError("this recording is narrowed already; give all the filters at once")
        require_matches(filters := Filters.of(focus, hide), self._all_frames())
        if self._assembler.folding.is_on:
            require_unfolded(filters, self._all_frames())
        view = copy.copy(self)
        view._narrowing = Narrowing(self.stack_table, filters)
        return view

    @property
    def filters(self) -> Filters | None:
        """What it was narrowed by."""
        return self._narrowing.filters if self._narrowing else None

    @property
    def focus(self) -> str | None:
        return self._narrowing.filters.focus if self._narrowing else None

    def narrow_leaks(self, leaks: LeakRows) -> LeakRows:
        """For after the suppressions, which like a leak's id are about its whole stack."""
        if not self._narrowing:
            return leaks
        rows, stacks = self._narrowing(leaks.stack)
        return replace(leaks.where(rows), stack=stacks)

    def __repr__(self) -> str:
        return f"<forktail.Recording {self.path!r}>"

    @cached_property
    def status(self) -> int | None:
        """The command's exit status as a shell gives it; None if it outlived the recording."""
        process = (
            self._census.processes[0] if self._census.processes and not self.attached else None
        )
        while process and process.end and process.end.exec:
            process = self.process(process.end.exec)
        if not process or not process.end:
            return None
        return 128 + process.end.signal if process.end.signal else process.end.code

    def process(self, id: str) -> Process:
        return self._census.processes[int(id.removeprefix("p")) - 1]

    def tree(
        self, process: Selectors = None, *, begin_ns: int | None = None, end_ns: int | None = None
    ) -> list[Process]:
        """Those alive at some moment of the span. Parents come before their children."""
        found = self._select(_listed(process))
        if begin_ns is not None:
            found = [each for each in found if each.end_ns is None or each.end_ns >= begin_ns]
        return found if end_ns is None else [each for each in found if each.start_ns <= end_ns]

    def _select(self, wanted: list[str | int | Process]) -> list[Process]:
        everyone = self._census.processes
        if not wanted:
            return list(everyone)
        chosen = {each.id for each in wanted if isinstance(each, Process)}
        for selector in (str(each) for each in wanted if not isinstance(each, Process)):
            found = {p.id for p in everyone if selects(selector, p.id, p.pid, p.exe, p.names)}
            if not found:
                raise InputError(f"no process matches {selector!r}; forktail tree lists them")
            chosen |= found
        return [p for p in everyone if p.id in chosen]

    def running(self) -> list[Process]:
        """Those whose heap is recorded, and that had not ended when the recording did."""
        return [p for p in self._census.processes if p.id in self._census.heaps and not p.end_ns]

    def _require(self, part: str) -> None:
        if part not in self.recorded:
            has = " and ".join(f"--{each}" for each in self.recorded)
            state = f"was recorded with {has}" if has else "has nothing in it"
            raise InputError(f"{self.path} {state}; record again with --{part}")

    def _heaps(self, process: Selectors) -> dict[str, ImageHeap]:
        self._require("heap")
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
        all_gaps = self._census.gaps + sampling_gaps(
            self._contents, self._census, bool(self.sampler)
        )
        all_gaps += self._tracepoints.gaps() + self._allocator_gaps + self._unscanned_in_span
        if self._may_have_errors:
            from forktail.recording.errors.coverage import error_gaps

            all_gaps += error_gaps(self._contents, self._census)
        own = [gap for gap in all_gaps if gap.process in chosen or gap.process is None]
        gaps = recording_gaps(self._contents, self._images) + own + self._selector_gaps(process)
        gaps += self._names.gaps()
        return list(filter(None, map(self._so_far, gaps))) if self.in_progress else gaps

    def _selector_gaps(self, process: Selectors) -> list[Gap]:
        """A selector under which nothing is checked must not pass for one that found no leak."""
        if not process:
            idle = [f"--only {shlex.quote(each)}" for each in self._census.idle_selectors]
        elif all(each.heap == "skipped" for each in self.tree(process)):
            idle = []  # asking for their leaks is an error
        else:
            idle = [
                f"--process {shlex.quote(str(each))}"
                for each in _listed(process)
                if not isinstance(each, Process)
                and all(
                    p.heap == "skipped" or p.id in self._outside_span for p in self._select([each])
                )
            ]
        return [explain(None, "heap", "unmatched-selector", None, each) for each in idle]

    def _so_far(self, gap: Gap) -> Gap | None:
        """The end of a recording in progress is not missing, but verdicts may be."""
        if gap.code in ("no-agent", "unconfirmed") and gap.process:
            if self.end_ns - self.process(gap.process).start_ns > _TIME_TO_CONNECT_NS:
                return gap
            reason, remedy = "it has only just started", "read the recording again"
            return Gap(gap.process, "leak-scan", "in-progress", None, reason, remedy)
        if gap.code != "cut-short":
            return gap
        if not gap.process or self._is_scanned(gap.process):
            return None
        remedy = f"run forktail control {shlex.quote(self.path)} scan"
        remedy = "to scan it, record without --heap-sample" if self.heap_sample_bytes else remedy
        reason = "it is still running, and has not been scanned"
        return Gap(gap.process, "leak-scan", "in-progress", None, reason, remedy)

    def _is_scanned(self, id: str) -> bool:
        return id in self._census.heaps and self._census.heaps[id].scanned

    @cached_property
    def _errors(self) -> Errors:
        from forktail.recording.errors.rows import Errors

        return Errors(self._contents, self._census, self._images, self._assembler)

    def errors(self, process: Selectors = None) -> list[ProgramError]:
        """Crashes and heap errors, the earliest first. One mistake is there once."""
        return [row.error for row in self.error_rows(process)]

    def error_rows(self, process: Selectors = None) -> list[ErrorRow]:
        chosen = {each.id for each in self._select(_listed(process))} - self._outside_span
        return self._errors.rows(chosen, self.stack_table) if self._may_have_errors else []

    def guarding(self, process: Selectors = None) -> Guarding | None:
        """How much of the heap --memcheck watched. None if it was recorded without that."""
        if not self._contents.options.memcheck:
            return None
        from forktail.recording.errors.coverage import guarding

        return guarding(self._contents, self._census, {each.id for each in self.tree(process)})

    @cached_property
    def _profile(self) -> Profile:
        from forktail.recording.cpu.profile import Profile

        self._require("cpu")
        assert self.sampler
        return Profile(
            self._contents, self._census, self._assembler, self.sampler, self._names.reuse
        )

    def _span(self, begin_ns: int | None, end_ns: int | None) -> Span:
        epoch = self._contents.epoch_ns
        begin = ALWAYS[0] if begin_ns is None else begin_ns - epoch
        return begin, ALWAYS[1] if end_ns is None else end_ns - epoch

    def hotspots(
        self,
        process: Selectors = None,
        *,
        thread: Selectors = None,
        begin_ns: int | None = None,
        end_ns: int | None = None,
        off_cpu: bool = False,
        focus: str | None = None,
        hide: Globs = (),
    ) -> list[Hotspot]:
        """Hottest first. A `thread` is a tid, or a glob on its name."""
        span, chosen = {"begin_ns": begin_ns, "end_ns": end_ns}, self.narrowed(focus, hide)
        return chosen.hotspot_rows(process, thread=thread, off_cpu=off_cpu, **span).objects()

    def hotspot_rows(
        self,
        process: Selectors = None,
        *,
        thread: Selectors = None,
        begin_ns: int | None = None,
        end_ns: int | None = None,
        off_cpu: bool = False,
    ) -> HotspotRows:
        self._require("off-cpu" if off_cpu else "cpu")
        span, chosen = (
            self._span(begin_ns, end_ns),
            [process_index(p.id) for p in self.tree(process)],
        )
        found = self._profile.off_cpu(span) if off_cpu else self._profile.on_cpu(span)[0]
        found = found.where(bulk.among(found.process, chosen))
        if globs := list(map(str, _listed(thread))):
            found = self._of_threads(found, globs)
        if not self._narrowing:
            return found
        rows, stacks = self._narrowing(found.stack)
        return found.where(rows).with_stacks(stacks, are_rooted=self.focus is not None)

    @staticmethod
    def _of_threads(found: HotspotRows, globs: list[str]) -> HotspotRows:
        threads = [
            number
            for number, (tid, name) in enumerate(found.threads)
            if any(fnmatchcase(str(tid), glob) or fnmatchcase(name, glob) for glob in globs)
        ]
        if not (rows := bulk.among(found.thread, threads)):
            raise InputError(f"no sampled thread matches {globs[0]!r}; --by thread lists them")
        return found.where(rows)

    def disassembly(
        self,
        function: str | None = None,
        process: Selectors = None,
        *,
        thread: Selectors = None,
        begin_ns: int | None = None,
        end_ns: int | None = None,
        top: int | None = 1,
        min_percent: float = 0,
    ) -> list[Disassembly]:
        """Of the `top` hottest functions, or of those that a name or glob matches. With
        `min_percent`, stretches of colder instructions are folded."""
        from forktail.recording.stacks.narrowing import require_function

        rows = self.hotspot_rows(process, thread=thread, begin_ns=begin_ns, end_ns=end_ns)
        chosen = (disassembler := self._disassembler(rows)).choose(function, top)
        if function is not None and not chosen:
            require_function("--asm", function, self._all_frames())
        return disassembler.disassemble(chosen, min_percent / 100)

    def instruction_rows(self) -> Iterator[Sampled]:
        return self._disassembler(self.hotspot_rows()).sampled()

    def _disassembler(self, rows: HotspotRows) -> Disassembler:
        from forktail.recording.cpu.instructions import Disassembler

        return Disassembler(rows, self._contents, self._names, self._lookup)

    def remainders(
        self, process: Selectors = None, *, begin_ns: int | None = None, end_ns: int | None = None
    ) -> list[Remainder]:
        """The CPU time that is in no hotspot. With them, it adds up to the kernel's account."""
        chosen = {each.id for each in self.tree(process)}
        found = self._profile.on_cpu(self._span(begin_ns, end_ns))[1]
        found = found if self.focus is None else []  # it has no stack to go through the focus
        return [each for each in found if each.process in chosen or not process]

    @cached_property
    def _locks(self) -> Locks | None:
        self._require("off-cpu")
        if not self.tells_of_locks:
            raise InputError(
                f"{self.path} is from a release that did not record locks; record again with "
                "--off-cpu, or see its waits with forktail hotspots --off-cpu"
            )
        if not (events := self._contents.locks):
            return None
        from forktail.recording.cpu.locks import Locks
        from forktail.recording.errors.stacks import StackFinder

        site = StackFinder(self._images, self._assembler).site
        return Locks(events, self._census, self._assembler, self._names, lambda *it: site(*it)[0])

    def locks(self, process: Selectors = None, *, top: int | None = None) -> list[Lock]:
        """Those that threads waited for, the longest first, with their waiters and holders."""
        return [row.lock for row in self.lock_rows(process)[:top]]

    def lock_rows(self, process: Selectors = None) -> list[LockRow]:
        chosen = {each.id for each in self.tree(process)}
        return self._locks.rows(chosen, self.stack_table) if self._locks else []

    def lock_gaps(self, process: Selectors = None) -> list[Gap]:
        """What `locks` may lack, besides what `gaps` says of the samples."""
        return self._locks.gaps([each.id for each in self.tree(process)]) if self._locks else []

    def tracepoints(self, process: Selectors = None) -> list[Tracepoint]:
        """One row for each name, the most frequent first."""
        self._require("trace")
        return self._tracepoints.summed({p.id for p in self.tree(process)} if process else None)

    def events(self, name: str | Iterable[str] | None = None) -> Iterator[Event]:
        """The tracepoints' events, in time order. `name` is a glob, or several."""
        self._require("trace")
        trace = self._tracepoints.trace
        return trace.events(name) if trace else iter(())

    def event_stack(self, id: int) -> tuple[Stack, bool]:
        """What an event's `forktail_stack` stands for, and whether that is complete."""
        return self.stack_table.trace(self.event_stack_number(id))

    def event_stack_number(self, id: int) -> int:
        """The same, as a stack of the table."""
        if (locations := self._contents.event_stacks.get(id)) is None:
            raise InputError(f"{self.path} has no stack {id}")
        whole = self._assembler.stack(locations[::-1], is_cut=0 in locations)
        return self._assembler.folding.shown_one(whole)

    @property
    def event_trace(self) -> Trace | None:
        """With nothing masked. None if no event was recorded."""
        return self._tracepoints.trace

    def true_path(self, path: str) -> str:
        return path

    def is_edited(self, source: str, module: str | None) -> bool:
        """Whether the source file is newer than the binary, so that its lines may have moved."""
        binaries, module = self._contents.binaries.values(), self.true_path(module or "")
        built = max((each.mtime_ns for each in binaries if each.path == module), default=0)
        # Another machine's clock says nothing of this one's files.
        path, is_here = self.true_path(source), not self._contents.machine.is_elsewhere
        return (
            bool(built) and is_here and os.path.isfile(path) and os.stat(path).st_mtime_ns > built
        )

    def source_lines(self, path: str) -> Sequence[str]:
        """None of them if the file has changed since, and its lines may have moved."""
        try:
            if not os.path.isfile(path) or os.stat(path).st_mtime_ns > self.end_ns:
                return []
            with open(path, encoding="utf-8-sig", errors="replace") as file:
                return [line.rstrip() for line in file]
        except OSError:
            return []

    def threads(self) -> list[ThreadStack]:
        """Of the snapshot that `forktail.stacks` returns."""
        return list(self._hangs.threads)

    def deadlocks(self) -> list[list[int]]:
        """Of that snapshot: for each, the tids that can never go on."""
        return self._hangs.deadlocks()

    @cached_property
    def _hangs(self) -> Hangs:
        from forktail.recording.cpu.hangs import Hangs

        threads, waits = self._profile.threads(), self._contents.thread_waits
        return Hangs(threads, waits, self._names.variable, lambda id: self.process(id).pid)

    def leaks(
        self, process: Selectors = None, *, kinds: Iterable[LeakKind] = LEAK_KINDS
    ) -> list[Leak]:
        """Biggest first, but with what is still reachable last."""
        return self.leak_rows(process, kinds=kinds).objects()

    def leak_rows(
        self, process: Selectors = None, *, kinds: Iterable[LeakKind] = LEAK_KINDS
    ) -> LeakRows:
        return self.whole_leak_rows(process, kinds=kinds).shown()

    def whole_leak_rows(
        self, process: Selectors = None, *, kinds: Iterable[LeakKind] = LEAK_KINDS
    ) -> LeakRows:
        """With the interpreter's frames, as suppressions must see them."""
        return self._leaks.rows(kinds, list(_by_index(self._heaps(process))))

    def leaks_between(self, begin_ns: int | None = None, end_ns: int | None = None) -> Recording:
        """A recording for `leaks` and the gate, in which each process has what its last scan in
        the span found, less what its last scan before the span had found."""
        span, view = self._span(begin_ns, end_ns), copy.copy(self)
        alive = {each.id for each in self.tree(begin_ns=begin_ns, end_ns=end_ns)}
        heaps = {id: heap.between(*span) for id, heap in self._heaps(None).items() if id in alive}
        census = view._census = copy.copy(self._census)
        census.heaps = {id: heap for id, heap in heaps.items() if heap}
        census.gaps = [
            gap
            for gap in census.gaps
            if gap.process in alive and (gap.what != "leak-scan" or gap.process in census.heaps)
        ]
        reason = "it neither ended nor was scanned between --begin and --end"
        remedy = "widen them; without them, forktail leaks --json lists the scans"
        view._unscanned_in_span = [
            Gap(id, "leak-scan", "outside-span", None, reason, remedy)
            for id, heap in heaps.items()
            if not heap
        ]
        view._outside_span = {each.id for each in census.processes} - alive
        view._refer_to(self._origins, self.stack_table)
        return view

    def scans(self, process: Selectors = None) -> list[Scan]:
        """Those of processes that ran on, failed ones too, in time order."""
        found = [
            Scan(
                process=id,
                time_ns=scan.at + self._contents.epoch_ns,
                pause_ns=scan.pause_ns,
                scan_ns=scan.scan_ns,
                cause=scan.cause or None,
                stands=scan is heap.standing_scan,
            )
            for id, heap in self._heaps(process).items()
            for scan in heap.scans
        ]
        return sorted(found, key=lambda scan: scan.time_ns)

    def held(self, kind: LeakKind, process: Selectors = None) -> tuple[int, int]:
        """The bytes and blocks of one kind of leak. Much quicker than listing them."""
        found = [heap.held(kind) for heap in self._heaps(process).values()]
        return sum(sum(each.bytes) for each in found), sum(sum(each.blocks) for each in found)

    def held_by_process(self, kind: LeakKind) -> dict[str, int]:
        """In bytes."""
        return {id: sum(heap.held(kind).bytes) for id, heap in self._heaps(None).items()}

    @property
    def _holders(self) -> Holders:
        from forktail.recording.holders.rows import Holders

        heaps, epoch = _by_index(self._census.heaps), self._contents.epoch_ns
        self._found_holders = self._found_holders or Holders(
            heaps, self._names, self._origins, epoch
        )
        return self._found_holders

    def _moments(self, *times_ns: int | None) -> Iterator[int | None]:
        return (None if each is None else each - self._contents.epoch_ns for each in times_ns)

    def holders(
        self,
        process: Selectors = None,
        *,
        top: int | None = None,
        sites: int | None = 20,
        begin_ns: int | None = None,
        end_ns: int | None = None,
    ) -> list[Holder]:
        """What keeps memory alive at the scan nearest to `end_ns`, the largest first. With
        `begin_ns`, whose share grew most since the scan nearest to that."""
        rows = self.holder_rows(process, begin_ns=begin_ns, end_ns=end_ns)
        return [row.with_sites(sites) for row in rows[:top]]

    def holder_rows(
        self, process: Selectors = None, *, begin_ns: int | None = None, end_ns: int | None = None
    ) -> list[HolderRow]:
        chosen, (begin, end) = _by_index(self._heaps(process)), self._moments(begin_ns, end_ns)
        if not self.tells_of_holders:
            raise InputError(f"{self.path} is of a release that found no holders; record again")
        return self._holders.rows(chosen, begin, end, self.stack_table)

    def holder_gaps(
        self, process: Selectors = None, *, begin_ns: int | None = None, end_ns: int | None = None
    ) -> list[Gap]:
        """Those that bear on `holders`. Some of them are not among `gaps`."""
        from forktail.recording.holders.gaps import holder_gaps

        begin, end = self._moments(begin_ns, end_ns)
        gaps = [gap for gap in self.gaps(process) if gap.may_hide_leaks or gap.what == "symbols"]
        for id, heap in self._heaps(process).items():
            gaps += holder_gaps(self.process(id), heap, begin, end)
        return gaps

    def _shown_root(self, root: Root) -> Root:
        return root

    def _with_holder(self, site: Growth) -> Growth:
        if site.mapping or not self._census.heaps[site.process].holdings:
            return site
        index = process_index(site.process)
        root = self._holders.holder_of(index, site.stack, self.stack_table, self._narrowing)
        return replace(site, holder=root and self._shown_root(root))

    def heap(
        self,
        process: Selectors = None,
        *,
        by: SiteOrder = "peak_bytes",
        top: int | None = None,
        begin_ns: int | None = None,
        end_ns: int | None = None,
        focus: str | None = None,
        hide: Globs = (),
    ) -> list[Site]:
        """Where memory was allocated, largest first. For how exact a period is, see `periods`."""
        chosen = self.narrowed(focus, hide)
        return chosen.site_rows(process, by=by, top=top, begin_ns=begin_ns, end_ns=end_ns).objects()

    def site_rows(
        self,
        process: Selectors = None,
        *,
        by: SiteOrder = "peak_bytes",
        top: int | None = None,
        begin_ns: int | None = None,
        end_ns: int | None = None,
    ) -> SiteRows:
        return self.site_totals(process, begin_ns=begin_ns, end_ns=end_ns).largest(by, top)

    def site_totals(
        self,
        process: Selectors = None,
        *,
        begin_ns: int | None = None,
        end_ns: int | None = None,
        of_mappings: bool = False,
    ) -> SiteTotals:
        """In no order, and without stacks until those are asked for."""
        if begin_ns is None and end_ns is None:
            return self._site_totals(self._heaps(process), of_mappings)
        timeline = self._timeline(self._alive(process, begin_ns, end_ns), of_mappings)
        return timeline.within(self._span(begin_ns, end_ns))[0]

    def _site_totals(self, heaps: dict[str, ImageHeap], of_mappings: bool) -> SiteTotals:
        chosen = _by_index(heaps).items()
        return self._sites.totals(
            {n: it.mapping_totals if of_mappings else it.totals for n, it in chosen}
        )

    def _alive(
        self, process: Selectors, begin_ns: int | None, end_ns: int | None
    ) -> dict[str, ImageHeap]:
        heaps, alive = self._heaps(process), self.tree(begin_ns=begin_ns, end_ns=end_ns)
        return {each.id: heaps[each.id] for each in alive if each.id in heaps}

    def _timeline(self, heaps: dict[str, ImageHeap], of_mappings: bool = False) -> Timeline:
        from forktail.recording.heap.history import Life
        from forktail.recording.heap.steps import Lived
        from forktail.recording.heap.timeline import Timeline

        lived = {
            process_index(id): Lived(heap, Life.of(self.process(id), self._contents))
            for id, heap in heaps.items()
        }
        return Timeline(lived, self._site_totals(heaps, of_mappings), self._contents.epoch_ns)

    def site_timeline(self) -> Timeline:
        """All the sites, and how their figures moved over time."""
        return self._timeline(self._heaps(None))

    def periods(
        self,
        process: Selectors = None,
        *,
        begin_ns: int | None = None,
        end_ns: int | None = None,
        focus: str | None = None,
    ) -> list[Period]:
        """For each process that was alive then, what its sites add up to, and how exact that is."""
        timeline = self.narrowed(focus)._timeline(self._alive(process, begin_ns, end_ns))
        return timeline.within(self._span(begin_ns, end_ns))[1]

    def mappings(
        self,
        process: Selectors = None,
        *,
        top: int | None = None,
        begin_ns: int | None = None,
        end_ns: int | None = None,
        focus: str | None = None,
        hide: Globs = (),
    ) -> list[Site]:
        """The program's own anonymous mappings, by the bytes that were still mapped at the end."""
        chosen = self.narrowed(focus, hide)
        if not any(heap.has_mappings for heap in self._heaps(process).values()):
            return []
        totals = chosen.site_totals(process, begin_ns=begin_ns, end_ns=end_ns, of_mappings=True)
        return totals.largest("live_bytes", top).objects()

    def _course(self, process: Selectors, begin_ns: int | None, end_ns: int | None) -> Course:
        from forktail.recording.heap.growth import Course

        chosen = {self.process(id): it for id, it in self._alive(process, begin_ns, end_ns).items()}
        return Course(chosen, self._span(begin_ns, end_ns), self._contents, self._sites)

    def growth(
        self,
        process: Selectors = None,
        *,
        begin_ns: int | None = None,
        end_ns: int | None = None,
        top: int | None = None,
        focus: str | None = None,
        hide: Globs = (),
    ) -> list[Growth]:
        """The sites that keep rising, the likeliest leak first; then those that only moved.

        A process that was seen too briefly has none: see `trends`.
        """
        chosen = self.narrowed(focus, hide)
        sites = chosen._course(process, begin_ns, end_ns).growth(top)[0]
        return [chosen._with_holder(each) for each in sites]

    def shared_growth(
        self,
        process: Selectors = None,
        *,
        begin_ns: int | None = None,
        end_ns: int | None = None,
        top: int,
    ) -> list[SharedGrowth]:
        """As `growth`, but a stack that moves in several processes is there once."""
        found = self._course(process, begin_ns, end_ns).shared_growth(top)
        return [each._replace(site=self._with_holder(each.site)) for each in found]

    def growth_with_stacks(self, *, top: int) -> tuple[list[Growth], bulk.Column]:
        """Of the whole recording, and beside them their stacks of the table."""
        return self._course(None, None, None).growth(top)

    def trends(
        self, process: Selectors = None, *, begin_ns: int | None = None, end_ns: int | None = None
    ) -> list[ProcessGrowth]:
        """How each process's heap, mappings and RSS moved."""
        return self._course(process, begin_ns, end_ns).trends()

    def changes(
        self,
        process: Selectors = None,
        *,
        begin_ns: int | None = None,
        end_ns: int | None = None,
        by: ChangeOrder = "change",
        top: int | None = None,
        focus: str | None = None,
        hide: Globs = (),
    ) -> list[Change]:
        """Sites at two moments, those that changed most first, up or down."""
        return self.narrowed(focus, hide)._course(process, begin_ns, end_ns).changes(by, top)

    def comparisons(
        self, process: Selectors = None, *, begin_ns: int | None = None, end_ns: int | None = None
    ) -> list[ProcessChange]:
        """Whole processes at the same two moments."""
        return self._course(process, begin_ns, end_ns).comparisons()

    def usage(self, process: Selectors = None) -> list[Usage]:
        """Totals, and heap and RSS over time, for each process whose heap was recorded."""
        from forktail.recording.heap.usage import usage_of

        epoch = self._contents.epoch_ns
        return [
            usage_of(id, heap, epoch, self.process(id).end_ns or self.end_ns, self._as_of_ns(heap))
            for id, heap in self._heaps(process).items()
        ]

    def _as_of_ns(self, heap: ImageHeap) -> int | None:
        until = None if self.in_progress else self._images.known_until(heap)
        return None if until is None else until + self._contents.epoch_ns

    def as_of_ns(self) -> dict[str, int]:
        """By process, for those that ran when the recording was cut short: see `Usage`."""
        moments = {id: self._as_of_ns(heap) for id, heap in self._census.heaps.items()}
        return {id: moment for id, moment in moments.items() if moment is not None}
