"""Reads one chunk of a rotated recording, or all those of its latest run, as one trace."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import Any

from forktail.capture.chunk_folders import chunk_name, chunk_numbers, run_of
from forktail.ctf import Damage, Trace
from forktail.ctf.folders import Folder
from forktail.ctf.follow import GrowingTrace
from forktail.ctf.opened import Globs
from forktail.errors import InputError
from forktail.recording.load.contents import Contents
from forktail.recording.load.folder import open_one_trace, read_metadata
from forktail.recording.load.rotated import Rotated
from forktail.recording.load.seams import Seams

_PLACE = re.compile(rb"forktail_chunk = (\d+); forktail_chunk_began = (\d+);")
_STREAMS = 5


def _place_of(chunk: str) -> tuple[int, int] | None:
    """Its serial number in its run, and when it began. None if it has been deleted."""
    try:
        found = _PLACE.search(read_metadata(chunk))
    except (InputError, OSError):
        return None
    return (int(found[1]), int(found[2])) if found else None


class ChunkedTrace(Trace):
    """The metadata of a run's chunks differs only in `env`, so the newest one's serves for all.
    Their times are therefore on one clock, even if the wall clock was set between two."""

    def __init__(self, chunks: list[str], newest: Trace, earlier_runs: list[list[str]]) -> None:
        self.__dict__.update(newest.aside().__dict__)
        self.chunks, self.earlier_runs = chunks, earlier_runs
        self.seams = Seams(is_single=len(chunks) == 1 and not isinstance(self, GrowingTrace))
        self.first_serial = self.began = self.missing = 0
        self._pattern = newest
        self._unread = chunks[:]
        self._opened = {chunks[-1]: newest}
        self._present, self._serial, self._was_sound = "", 0, False
        self._damage: list[Damage] = []
        self._discarded = 0

    @property
    def damage(self) -> list[Damage]:
        return self._damage

    @property
    def discarded(self) -> int:
        return self._discarded

    def _open(self, chunk: str) -> Trace:
        if chunk in self._opened:
            return self._opened[chunk]
        trace = object.__new__(Trace)
        trace.__dict__.update(self._pattern.aside().__dict__)
        path = os.path.abspath(os.path.join(chunk, "trace"))
        trace.folders = [Folder(path, os.path.basename(chunk), self.folders[0].plan)]
        return trace

    def _turn_to(self, chunk: str) -> bool:
        if not (place := _place_of(chunk)):
            return False
        serial, began = place
        if not self._present:
            self.first_serial, self.began = serial, began
        elif self.seams.ends < _STREAMS and self._was_sound:
            name = os.path.basename(self._present)
            self._damage.append(Damage("trace", 0, 0, "truncated", f"{name} has no end"))
        skipped = max(serial - self._serial - 1, 0) if self._present else 0
        self.missing += skipped
        is_whole = self._was_sound and self.seams.ends == _STREAMS
        self.seams.turn(serial, follows=is_whole and not skipped)
        self._present, self._serial, self._was_sound = chunk, serial, True
        return True

    def events(self, name: Globs = None, **how: Any) -> Iterator[Any]:
        """There is one pass over all of them. One over some names gives them as they are."""
        if name is not None:
            for chunk in self.chunks:
                yield from self._open(chunk).events(name, **how)
            return
        while self._unread:
            chunk = self._unread.pop(0)
            if chunk != self._present and not self._turn_to(chunk):
                continue
            trace = self._open(chunk)
            damaged, discarded = len(trace.damage), trace.discarded
            is_last = not (self._unread or isinstance(self, GrowingTrace))
            yield from self.seams.join(trace.events(**how), is_last=is_last)
            if os.path.isdir(chunk):
                self._damage += trace.damage[damaged:]
            elif trace.damage[damaged:]:  # --keep has deleted it while it was being read
                self.missing += 1
            self._discarded += trace.discarded - discarded
            self._was_sound &= not (trace.damage or trace.discarded)


class GrowingChunks(ChunkedTrace, GrowingTrace):
    def __init__(self, chunks: list[str], newest: Trace, earlier_runs: list[list[str]]) -> None:
        super().__init__(chunks, newest, earlier_runs)
        self._run = run_of(chunks[-1])

    def move_on(self) -> None:
        last = self.chunks[-1]
        folder = os.path.dirname(last)
        paths = [os.path.join(folder, chunk_name(number)) for number in chunk_numbers(folder)]
        # --keep may have deleted `last` since. A longer name has a higher number.
        later = [path for path in paths if (len(path), path) > (len(last), last)]
        newer = [path for path in later if self._run and run_of(path) == self._run]
        if isinstance(growing := self._opened[last], GrowingTrace):
            growing.move_on()  # only now, so that it is whole if there is a newer one
        self._unread = [last, *newer]
        self.chunks += newer
        if newer:
            self._opened = {last: growing, newer[-1]: open_one_trace(newer[-1], in_progress=True)}


class ChunkedContents(Contents):
    def read(self, trace: Trace) -> None:
        assert isinstance(trace, ChunkedTrace)
        super().read(trace)
        seams, continues = trace.seams, trace.first_serial > 1
        if seams.has_repeats:
            self.tasks = list({(type(each), each): each for each in self.tasks}.values())
        run_began = self.rotated.run_began if self.rotated else self.began
        self.rotated = Rotated(
            chunks=trace.chunks,
            continues=continues,
            run_began=run_began,
            past_images=seams.past_images,
            cpu_before=seams.cpu_before,
            missing=trace.missing,
            earlier_runs=trace.earlier_runs,
        )
        if continues:
            self.began = trace.began
            launch = self.launch
            if launch and not any(getattr(each, "pid", 0) == launch.pid for each in self.tasks):
                self.launch = None  # the command has ended, and been forgotten


def open_chunk(path: str, trace: Trace) -> ChunkedTrace:
    return ChunkedTrace([path], trace, [])


def open_latest_run(runs: list[list[str]], *, in_progress: bool) -> ChunkedTrace:
    *earlier, chunks = runs
    newest = open_one_trace(chunks[-1], in_progress=in_progress)
    return (GrowingChunks if in_progress else ChunkedTrace)(chunks, newest, earlier)
