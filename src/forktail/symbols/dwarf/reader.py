"""From addresses to calls, a unit at a time, so that damage costs only its own units."""

from __future__ import annotations

import os
import struct
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import cache, cached_property
from typing import NamedTuple

from forktail.symbols.binary import Problem
from forktail.symbols.dwarf import split
from forktail.symbols.dwarf.codes import Attribute
from forktail.symbols.dwarf.encoding import DwarfError
from forktail.symbols.dwarf.functions import Function, Functions, covered
from forktail.symbols.dwarf.lines import LineTable
from forktail.symbols.dwarf.ranges import listed_units, ranges_of
from forktail.symbols.dwarf.sections import Sections
from forktail.symbols.dwarf.units import DebugFile, NoSharedFile, Unit
from forktail.symbols.elf import ElfError, ElfFile
from forktail.symbols.search import Sources

MAX_SECONDS = 60
"""Of CPU time for one binary. What was read is kept, so the next reader goes on from there."""
_DAMAGE = DwarfError, ElfError, LookupError, ValueError, OverflowError, RecursionError, struct.error
_SHF_EXECINSTR = 4


class Call(NamedTuple):
    function: Function
    file: str
    line: int


class Reader:
    """Finds the calls at some sorted addresses."""

    def __init__(self, sources: Sources, elf: ElfFile, addresses: Sequence[int]) -> None:
        self.calls: dict[int, list[Call]] = {}
        """Innermost first."""
        self.problems: dict[int, Problem] = {}
        """For the addresses that another try may tell more of."""
        self._sources = sources
        self._deadline = time.thread_time() + MAX_SECONDS
        code = (each.address for each in elf.sections if each.flags & _SHF_EXECINSTR)
        self._floor = min(code, default=0)

        @cache
        def shared() -> DebugFile | None:
            found = sources.shared_file(elf)
            return DebugFile(Sections(found)) if found else None

        self._file = DebugFile(Sections(elf), shared)
        self._unplaced = set(addresses)
        self._is_index_whole = True
        for offset, own in self._placed(addresses):
            try:
                self._check_time()
                self._read(Unit(self._file, offset), own)
            except _DAMAGE:
                self._fail(own, "no-lines")
            except NoSharedFile:
                self._fail(own, "no-shared-dwarf")
        if not self._is_index_whole:
            self._fail(list(self._unplaced), "no-lines")

    def _check_time(self) -> None:
        if time.thread_time() > self._deadline:
            raise DwarfError("out of time")

    def _fail(self, addresses: Sequence[int], problem: Problem) -> None:
        self.problems.update(dict.fromkeys(addresses, problem))

    def _placed(self, addresses: Sequence[int]) -> Iterator[tuple[int, list[int]]]:
        """Units with their addresses. Of the copies of a template, the linker keeps the first."""
        listed: set[int] = set()

        def take(ranges: list[tuple[int, int]]) -> list[int]:
            own = [at for at in covered(addresses, ranges, self._floor) if at in self._unplaced]
            self._unplaced.difference_update(own)
            return own

        try:
            for offset, ranges in listed_units(self._file):
                listed.add(offset)
                if own := take(ranges):
                    yield offset, own
        except _DAMAGE:
            listed.clear()
        try:
            for offset in self._file.unit_offsets() if self._unplaced else ():
                self._check_time()
                if offset not in listed and (own := take(self._ranges_at(offset))):
                    yield offset, own
                if not self._unplaced:
                    return
        except _DAMAGE:
            self._is_index_whole = False

    def _ranges_at(self, offset: int) -> list[tuple[int, int]]:
        try:
            return ranges_of(Unit(self._file, offset).root)
        except _DAMAGE:
            self._is_index_whole = False
            return []

    def _read(self, unit: Unit, addresses: list[int]) -> None:
        table = LineTable(unit) if Attribute.LINE_TABLE in unit.root.values else None
        lines = table.lines_at(addresses, self._floor) if table else {}

        def place(file: int, line: int) -> tuple[str, int]:
            return (table.path(file), line) if table and line > 0 else ("", 0)

        whole = self._split_unit(unit) if Attribute.SPLIT_NAME in unit.root.values else unit
        if whole is None:
            self._fail(addresses, "no-split-dwarf")
        functions = Functions(whole or unit, self._floor)
        chains = functions.chains(addresses)
        for address in addresses:
            calls, here = [], place(*lines.get(address, (0, 0)))
            for entry in reversed(chains.get(address, ())):
                try:
                    function = functions.function(entry)
                except NoSharedFile:
                    function = Function()
                    self._fail([address], "no-shared-dwarf")
                except _DAMAGE:
                    function = Function()
                    self._fail([address], "no-lines")
                calls.append(Call(function, *here))
                here = place(entry.number(Attribute.CALL_FILE), entry.number(Attribute.CALL_LINE))
            self.calls[address] = calls or [Call(Function(), *here)]
        if table and table.lacks_folder:
            self._fail(addresses, "no-shared-dwarf")
        if whole and whole.skeleton:
            whole.file.referred_to.clear()

    @cached_property
    def _packages(self) -> list[split.Package]:
        found = []
        for elf in self._sources.packages():
            with suppress(*_DAMAGE):
                found.append(split.Package(elf))
        return found

    def _split_unit(self, skeleton: Unit) -> Unit | None:
        for package in self._packages:
            with suppress(*_DAMAGE):
                if unit := package.unit(skeleton):
                    return unit
        folder, name = map(skeleton.root.text, (Attribute.FOLDER, Attribute.SPLIT_NAME))
        for path in self._sources.split_paths(os.fsdecode(folder), os.fsdecode(name)):
            # It is read whole, since a build can have more of them than a process has descriptors.
            with suppress(OSError, *_DAMAGE), closing(ElfFile(path)) as elf:
                if split.in_object(elf, skeleton):
                    return split.in_object(elf.in_memory(), skeleton)
        return None
