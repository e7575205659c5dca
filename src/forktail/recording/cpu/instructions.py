"""Joins functions' samples to their machine code."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import NamedTuple

from forktail import bulk
from forktail.model.frames import Frame, Stack
from forktail.model.instructions import NOT_IN_A_BINARY, CodeProblem, Disassembly, Fold, Instruction
from forktail.model.lookup import Lookup
from forktail.recording.cpu.functions import Function, Functions
from forktail.recording.cpu.samples import HotspotRows
from forktail.recording.load.contents import Contents
from forktail.recording.stacks.names import Names
from forktail.symbols import resolve
from forktail.symbols.code.decoding import Decoded
from forktail.symbols.code.text import NoCode, Text
from forktail.symbols.search import Sources
from forktail.symbols.symtab import Extent

_SHORT = 48
"""A function of so many instructions is never folded, nor is a hot loop."""
_BEFORE, _AFTER, _LEAST_FOLD = 4, 2, 4
_LONGEST_INSTRUCTION = 15
_SYSTEM_CALLS = ("syscall", "sysenter", "int", "svc")


@dataclass(slots=True)
class _Row:
    decoded: Decoded
    part: Extent
    samples: int = 0
    own: int = 0
    total: int = 0

    def is_local(self, address: int | None) -> bool:
        """A call of its own start is a recursion, and is named."""
        return address is not None and 0 < address - self.part.start < self.part.size


class Sampled(NamedTuple):
    """One process's samples at one address."""

    process: int
    function: str | None
    frame: Frame
    """The innermost."""
    samples: int
    cpu_ns: int
    instruction: Instruction | None
    problem: CodeProblem | None


def _kind(function: Function) -> CodeProblem | None:
    if function.binary:
        return None
    return next((each for each in NOT_IN_A_BINARY if each == function.frame.kind), "generated")


def _parts(function: Function, extents: dict[int, Extent]) -> list[Extent]:
    """Where no table tells, from the first place that is known to start an instruction."""
    offsets = function.total or function.own
    parts = {extents[at] for at in offsets if at in extents}
    if rest := [at for at in offsets if at not in extents]:
        starts = [at for at in (function.frame.entry, *function.own) if at and at not in extents]
        if starts and (start := min(starts)) <= max(rest):
            parts.add(Extent(start, max(rest) + _LONGEST_INSTRUCTION - start, ()))
    return sorted(parts, key=lambda it: (".cold" in "".join(it.names), it.start))


def _rows(function: Function, text: Text, extents: dict[int, Extent]) -> list[_Row]:
    rows = [_Row(it, part) for part in _parts(function, extents) for it in text.decode(part)]
    ordered = sorted(rows, key=lambda row: row.decoded.address)
    starts = [row.decoded.address for row in ordered]
    offsets, last = function.total or function.own, -1
    for offset in offsets:
        index = bisect_right(starts, offset) - 1
        if index < 0 or offset >= starts[index] + len((row := ordered[index]).decoded.code):
            continue
        row.samples += function.samples[offset]
        row.own += (own := function.own[offset])
        row.total += own
        # While the kernel works, the thread's program counter is already past the system call.
        is_after = index and offset == starts[index]
        is_return = is_after and ordered[index - 1].decoded.mnemonic in _SYSTEM_CALLS
        (ordered[index - 1] if is_return else row).total += offsets[offset] - own
        last = max(last, offset) if offset not in extents else last
    # What follows the last sample in a part of unknown size may be anything.
    known = {extents[at] for at in offsets if at in extents}
    return [row for row in rows if row.part in known or row.decoded.address <= last]


def _hot(rows: list[_Row], function: Function, least_share: float) -> list[int]:
    own, total = function.own.total(), function.total_ns
    least_own = max(min(least_share * own, max(row.own for row in rows) / 2), 1)
    least_called = max(least_share * total, 1)
    return [n for n, it in enumerate(rows) if it.own >= least_own or it.total >= least_called]


def _shown(rows: list[_Row], hot: list[int]) -> set[int]:
    """The hot ones, with some of what surrounds them and any short loop that they are in."""
    index_at = {row.decoded.address: index for index, row in enumerate(rows)}
    shown = {
        index
        for each in hot
        for index in range(max(each - _BEFORE, 0), min(each + _AFTER + 1, len(rows)))
        if rows[index].part == rows[each].part
    }
    for end, row in enumerate(rows):
        loop = range(index_at.get(row.decoded.target or -1, end + 1), end + 1)
        if 0 < len(loop) <= _SHORT and any(each in loop for each in hot):
            shown.update(loop)
    for before, after in pairwise(sorted({-1, len(rows), *shown})):
        if after - before <= _LEAST_FOLD:
            shown.update(range(before, after))
    return shown


def _instruction(row: _Row, names: dict[int, str], frames: Stack) -> Instruction:
    it = row.decoded
    refers_to = it.datum if it.target is None else it.target
    is_named = refers_to is not None and not row.is_local(refers_to)
    return Instruction(
        it.address,
        it.code.hex(),
        f"{it.mnemonic} {it.operands}".rstrip(),
        it.target,
        names.get(refers_to or 0) if is_named else None,
        row.samples,
        row.own,
        row.total,
        row.part.names[0] if row.part.names else None,
        frames,
    )


def _folds(rows: list[_Row], shown: set[int]) -> Iterator[Fold]:
    for (is_shown, _), run in groupby(enumerate(rows), lambda it: (it[0] in shown, it[1].part)):
        if not is_shown:
            cold = [row for _, row in run]
            times = sum(row.own for row in cold), sum(row.total for row in cold)
            first, last = cold[0].decoded, cold[-1].decoded
            yield Fold(first.address, last.address + len(last.code), len(cold), *times)


def _by_binary(functions: Sequence[Function]) -> dict[int, list[Function]]:
    groups: dict[int, list[Function]] = {}
    for each in functions:
        groups.setdefault(each.binary, []).append(each)
    groups.pop(0, None)
    return groups


class Disassembler:
    def __init__(self, rows: HotspotRows, contents: Contents, names: Names, lookup: Lookup) -> None:
        self._hotspots, self._contents, self._names, self._lookup = rows, contents, names, lookup
        self.functions = Functions(rows, contents, names)

    @contextmanager
    def _text(self, id: int) -> Iterator[Text]:
        binary, lookup = self._names.binary(id), self._lookup
        places = lookup["debug_dirs"], lookup["sysroot"], lookup["debuginfod"]
        with closing(Sources(binary, *places)) as sources:
            yield Text(binary, sources)

    def _frames(self, id: int, rows: list[_Row]) -> dict[int, Stack]:
        return resolve(
            self._names.binary(id),
            [row.decoded.address for row in rows],
            debug_dirs=self._lookup["debug_dirs"],
            sysroot=self._lookup["sysroot"],
            debuginfod=self._lookup["debuginfod"],
        ).frames

    def _bare(self, function: Function, problem: CodeProblem | None) -> Disassembly:
        file = self._contents.binaries.get(function.binary)
        who = function.name, function.frame.module, (file and file.build_id) or None
        figures = function.samples.total(), function.own.total(), function.total_ns
        return Disassembly(*who, *figures, function.inlined, problem=problem)

    def _of_binary(
        self, id: int, functions: list[Function], least_share: float
    ) -> Iterator[Disassembly]:
        with self._text(id) as text:
            extents = text.extents_at(sorted({at for each in functions for at in each.total}))
            listings = []
            for function in functions:
                rows = _rows(function, text, extents)
                shown = set(range(len(rows)))
                if least_share and len(rows) > _SHORT:
                    hot = self._hot_in(function, rows) or _hot(rows, function, least_share)
                    shown &= _shown(rows, hot)
                listings.append(([rows[n] for n in sorted(shown)], tuple(_folds(rows, shown))))
            everything = [row for rows, _ in listings for row in rows]
            names = text.reference_names([row.decoded for row in everything])
        frames = self._frames(id, everything)
        for function, (rows, folds) in zip(functions, listings, strict=True):
            yield replace(
                self._bare(function, None),
                instructions=tuple(_instruction(r, names, frames[r.decoded.address]) for r in rows),
                folds=folds,
                complete=all(at in extents for at in function.total),
            )

    def _hot_in(self, function: Function, rows: list[_Row]) -> list[int]:
        """The sampled instructions of the inlined functions that were asked for."""
        sampled = {n: row for n, row in enumerate(rows) if row.total and function.inlined}
        frames = self._frames(function.binary, list(sampled.values())) if sampled else {}
        return [
            index
            for index, row in sampled.items()
            if any(each.function in function.inlined for each in frames[row.decoded.address])
        ]

    def choose(self, pattern: str | None, top: int | None) -> list[Function]:
        """With no pattern, what is in no binary is passed over, unless it is the hottest of all."""
        if pattern is not None:
            return self.functions.matching(pattern)[:top]
        ranked = self.functions.hottest() if top != 0 else []
        native = [each for each in ranked if each.binary]
        return [each for each in ranked[:1] if not each.binary] + native[:top]

    def disassemble(self, functions: list[Function], least_share: float) -> list[Disassembly]:
        self.functions.add_totals(functions)
        found = {each: self._bare(each, _kind(each)) for each in functions}
        for id, group in _by_binary(functions).items():
            try:
                found.update(zip(group, list(self._of_binary(id, group, least_share)), strict=True))
            except NoCode as error:
                found.update((each, self._bare(each, error.problem)) for each in group)
        return list(found.values())

    def _sampled_in(self, id: int, functions: list[Function]) -> dict[int, Instruction]:
        with self._text(id) as text:
            extents = text.extents_at(sorted({at for each in functions for at in each.own}))
            rows = [row for each in functions for row in _rows(each, text, extents) if row.samples]
            names = text.reference_names([row.decoded for row in rows])
        found = ((row.decoded, _instruction(row, names, ())) for row in rows)
        return {it.address + into: each for it, each in found for into in range(len(it.code))}

    def sampled(self) -> Iterator[Sampled]:
        """Every address in a binary at which a sample struck. No DWARF is read for it."""
        known: dict[int, dict[int, Instruction]] = {}
        problems: dict[int, CodeProblem] = {}
        for id, group in _by_binary(self.functions.hottest()).items():
            try:
                known[id] = self._sampled_in(id, group)
            except NoCode as error:
                problems[id] = error.problem
        rows = self._hotspots
        groups = bulk.grouped(rows.process, leaves := rows.stacks.innermost(rows.stack))
        sums = groups.sums(rows.samples), groups.sums(rows.cpu_ns)
        firsts = groups.firsts(rows.process), groups.firsts(leaves)
        for process, leaf, samples, ns in zip(*firsts, *sums, strict=True):
            place = self.functions.place(rows.stacks.as_recorded.frame(leaf))
            if place and (id := place.function.binary):
                code = known.get(id, {}).get(place.offset), problems.get(id)
                name = place.function.frame.function
                yield Sampled(process, name, rows.stacks.frame(leaf), samples, ns, *code)
