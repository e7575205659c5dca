"""A recording's samples, instructions, waits and locks, and a snapshot's threads."""

from __future__ import annotations

from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property
from typing import TYPE_CHECKING

from forktail import bulk
from forktail.errors import InputError
from forktail.model.gaps import Gap
from forktail.model.processes import process_index
from forktail.recording.facade.opened import Globs, Opened, Selectors, listed

if TYPE_CHECKING:  # most commands do without, and start sooner
    from forktail.model.cpu import Hotspot, Remainder, ThreadStack
    from forktail.model.instructions import Disassembly
    from forktail.model.locks import Lock
    from forktail.recording.cpu.hangs import Hangs
    from forktail.recording.cpu.instructions import Disassembler, Sampled
    from forktail.recording.cpu.locks import LockRow, Locks
    from forktail.recording.cpu.profile import Profile
    from forktail.recording.cpu.samples import HotspotRows


class CpuMethods(Opened):
    @cached_property
    def _profile(self) -> Profile:
        from forktail.recording.cpu.profile import Profile

        self._require("cpu")
        assert self.sampler
        return Profile(
            self._contents, self._census, self._assembler, self.sampler, self._names.reuse
        )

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
        if globs := list(map(str, listed(thread))):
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

    def threads(self) -> list[ThreadStack]:
        """Of the snapshot that `forktail.stacks` returns, or of when a deadlock was seen."""
        everyone = {each.tid: each for look in self._looks for each in look.threads}
        for look in reversed(self._looks):
            stuck = {tid for tids in look.deadlocks() for tid in tids}
            everyone |= {each.tid: each for each in look.threads if each.tid in stuck}
        return list(everyone.values())

    def deadlocks(self) -> list[list[int]]:
        """Of that snapshot, or of a recording with --off-cpu: for each, the tids that can never
        go on."""
        found: list[list[int]] = []
        for look in self._looks:
            known = {tid for tids in found for tid in tids}
            found += [tids for tids in look.deadlocks() if known.isdisjoint(tids)]
        return found

    @cached_property
    def _looks(self) -> list[Hangs]:
        contents = self._contents
        if not contents.thread_states:
            return []
        from forktail.recording.cpu.hangs import Hangs

        def look(at: int | None) -> Hangs:
            waits = [each for each in contents.thread_waits if at in (None, each.at)]
            threads = self._profile.threads(at)
            return Hangs(threads, waits, self._names.variable, lambda id: self.process(id).pid)

        if self.ended_by == "snapshot":
            return [look(None)]
        return list(map(look, dict.fromkeys(each.at for each in contents.thread_states)))
