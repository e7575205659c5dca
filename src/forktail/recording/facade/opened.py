"""Opens a recording, and has what all its subjects need: processes, stacks and gaps."""

from __future__ import annotations

import copy
import os
import shlex
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Self

from forktail.errors import InputError
from forktail.model.frames import Frame
from forktail.model.gaps import Gap, explain
from forktail.model.lookup import Lookup
from forktail.model.processes import Process, process_index, selects
from forktail.model.sampler import Sampler
from forktail.recording.cpu.gaps import sampling_gaps
from forktail.recording.heap.allocator_gaps import allocator_gaps
from forktail.recording.heap.hidden_allocators import built_in_allocator
from forktail.recording.heap.image import ImageHeap
from forktail.recording.heap.images import ImageHeaps
from forktail.recording.heap.leaks import Leaks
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
    from forktail.ctf import Trace
    from forktail.recording.holders.rows import Holders
    from forktail.recording.stacks.narrowing import Filters, Narrowing

Selectors = str | int | Iterable[str | int | Process] | None
Globs = str | Iterable[str]

_TIME_TO_CONNECT_NS = 10**9


def listed(selectors: Selectors) -> list[str | int | Process]:
    return [selectors] if isinstance(selectors, str | int) else list(selectors or ())


def by_index(heaps: dict[str, ImageHeap]) -> dict[int, ImageHeap]:
    return {process_index(id): heap for id, heap in heaps.items()}


def _read(trace: Trace, keep_samples_ns: int | None) -> Contents:
    if "forktail_chunk" not in trace.env:
        return Contents(trace, keep_samples_ns)
    from forktail.recording.load.chunked import ChunkedContents

    return ChunkedContents(trace, keep_samples_ns)


class Opened:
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
        self._contents = _read(self._trace, self._keep_samples_ns if self.in_progress else None)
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
        """Of "ended", "duration", "wait-timeout", "signal", "control", and "rotated" for a chunk
        that another follows; None if it has no end."""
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
        self.event_filters = tuple(each.text for each in contents.filters.values() if each.text)
        """What was given to --filter. The events that these left out are counted nowhere."""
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
            Origins(self._assembler, by_index(self._census.heaps)), self._assembler.table
        )

    def _refer_to(self, origins: Origins, table: StackTable) -> None:
        self.stack_table = table
        """What the `stack` column of any of its rows refers to."""
        self._origins = origins
        self._leaks = Leaks(by_index(self._census.heaps), origins, table)
        self._found_holders: Holders | None = None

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

    def __repr__(self) -> str:
        return f"<forktail.Recording {self.path!r}>"

    @cached_property
    def status(self) -> int | None:
        """The command's exit status as a shell gives it; None if it outlived the recording."""
        process = (
            self._census.processes[0] if self._census.processes and not self.attached else None
        )
        if self._contents.rotated and self._contents.rotated.continues:
            nodes = (it for it in self._census.ids if it.life is self._census.lineage.command)
            process = next((self.process(self._census.ids[node]) for node in nodes), None)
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
        found = self._select(listed(process))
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
        if self.ended_by == "rotated":
            return list(map(self._at_rotation, gaps))
        return list(filter(None, map(self._so_far, gaps))) if self.in_progress else gaps

    def _at_rotation(self, gap: Gap) -> Gap:
        """The recording goes on, and a later chunk has what this one lacks."""
        is_young = (
            gap.code in ("no-agent", "unconfirmed")
            and gap.process
            and self.end_ns - self.process(gap.process).start_ns <= _TIME_TO_CONNECT_NS
        )
        if is_young or gap.code == "still-running":
            return explain(gap.process, "leak-scan", "still-running:chunk", gap.count)
        return gap

    def _selector_gaps(self, process: Selectors) -> list[Gap]:
        """A selector under which nothing is checked must not pass for one that found no leak."""
        if not process:
            idle = [f"--only {shlex.quote(each)}" for each in self._census.idle_selectors]
        elif all(each.heap == "skipped" for each in self.tree(process)):
            idle = []  # asking for their leaks is an error
        else:
            idle = [
                f"--process {shlex.quote(str(each))}"
                for each in listed(process)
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

    def _span(self, begin_ns: int | None, end_ns: int | None) -> Span:
        epoch = self._contents.epoch_ns
        begin = ALWAYS[0] if begin_ns is None else begin_ns - epoch
        return begin, ALWAYS[1] if end_ns is None else end_ns - epoch
