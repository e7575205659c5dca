"""Samples by real function and by address. Inlined code counts for the function that it is in."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from forktail import bulk
from forktail.model.frames import Frame
from forktail.model.spellings import by_address, spellings
from forktail.recording.cpu.samples import HotspotRows
from forktail.recording.load.contents import Contents
from forktail.recording.stacks.names import Names
from forktail.recording.stacks.narrowing import fits
from forktail.recording.stacks.tree import Keyed

Key = TypeVar("Key", bound=Hashable)


@dataclass(eq=False)
class Function:
    frame: Frame
    """Any that is in it, and is not inlined."""
    binary: int
    """0 if its code is in none."""
    samples: Counter[int] = field(default_factory=Counter)
    own: Counter[int] = field(default_factory=Counter)
    total: Counter[int] = field(default_factory=Counter)
    """These three are by address. That of a call is somewhere inside its instruction."""
    total_ns: int = 0
    inlined: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.frame.function or by_address(self.frame) or "?"


class Place(NamedTuple):
    function: Function
    offset: int


class Functions:
    def __init__(self, rows: HotspotRows, contents: Contents, names: Names) -> None:
        self._rows, self._table, self._names = rows, rows.stacks.as_recorded, names
        self._locations: dict[tuple[str, int], list[tuple[int, int]]] = {}
        for location, (binary, offset) in contents.locations.items():
            if file := contents.binaries.get(binary):
                self._locations.setdefault((file.path, offset), []).append((location, binary))
        self._functions: dict[Hashable, Function] = {}
        leaves = self._table.innermost(rows.stack)
        samples = bulk.sums_by(leaves, rows.samples)
        for number, ns in bulk.sums_by(leaves, rows.cpu_ns).items():
            if place := self.place(self._table.frame(number)):
                place.function.own[place.offset] += ns
                place.function.samples[place.offset] += samples[number]

    def _real(self, frame: Frame) -> tuple[Frame, int]:
        """One path may have had two builds. Their frames may be equal, but are not the same."""
        found = self._locations.get((frame.module or "", frame.offset or 0), [])
        for location, binary in found if frame.kind == "native" else ():
            frames = self._names.frames(location)
            if len(found) == 1 or any(each is frame for each in frames):
                return frames[-1], binary
        return frame, 0

    def place(self, frame: Frame) -> Place | None:
        if frame.kind in ("marker", "syscall"):
            return None
        real, binary = self._real(frame)
        key = binary, real.module, real.function or by_address(real)
        if key not in self._functions:
            self._functions[key] = Function(real, binary)
        return Place(self._functions[key], real.offset or 0)

    def _totals(self, key: Callable[[Frame], Key | None]) -> dict[Key, int]:
        """A stack counts once for each key that it has."""
        tree: Keyed[Key] = Keyed()
        totals = tree.weigh(self._table.keyed(tree, key)(self._rows.stack), self._rows.cpu_ns)[1]
        return dict(zip(tree.keys, totals, strict=False))

    def add_totals(self, functions: list[Function]) -> None:
        chosen, modules = set(functions), {each.frame.module for each in functions}

        def place(frame: Frame) -> Place | None:
            found = self.place(frame) if frame.module in modules else None
            return found if found and found.function in chosen else None

        for (function, offset), ns in self._totals(place).items():
            function.total[offset] = ns
        for function, ns in self._totals(lambda it: (at := place(it)) and at.function).items():
            function.total_ns = ns

    def hottest(self) -> list[Function]:
        found = (each for each in self._functions.values() if each.own)
        return sorted(found, key=lambda each: -each.own.total())

    def matching(self, pattern: str) -> list[Function]:
        """Those of that name and those that it is inlined into, by the time that it took there."""
        verdicts: dict[Hashable, bool] = {}
        inlined: dict[Function, set[str]] = {}
        real: set[Function] = set()

        def host(frame: Frame) -> Function | None:
            key = frame.function or by_address(frame), frame.symbol
            if key not in verdicts:
                verdicts[key] = fits(pattern, spellings(frame))
            if not verdicts[key] or not (place := self.place(frame)):
                return None
            if frame.inlined:
                inlined.setdefault(place.function, set()).add(frame.function or "")
            else:
                real.add(place.function)
            return place.function

        totals = self._totals(host)
        for function in inlined.keys() - real:
            function.inlined = tuple(sorted(inlined[function]))
        return sorted(totals, key=lambda each: -totals[each])
