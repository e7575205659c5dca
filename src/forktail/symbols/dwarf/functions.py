"""The functions of one unit, and the calls that were inlined into them."""

from __future__ import annotations

import os
from bisect import bisect_left
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from forktail.model.frames import WRAPPER
from forktail.symbols.dwarf import naming
from forktail.symbols.dwarf.codes import C_PLUS_PLUS, RUST, Attribute, Tag
from forktail.symbols.dwarf.ranges import Range, ranges_of
from forktail.symbols.dwarf.units import Entry, Unit

_MODULES = (Tag.NAMESPACE, Tag.MODULE)
_CLASSES = (Tag.CLASS, Tag.STRUCTURE, Tag.UNION)
_BLOCKS = (Tag.BLOCK, Tag.TRY, Tag.CATCH)
_SCOPES = frozenset({*_MODULES, *_CLASSES, *_BLOCKS, Tag.FUNCTION, Tag.INLINED})


class Function(NamedTuple):
    symbol: str = ""
    """The linker's name, if DWARF has it."""
    name: str = ""
    """From its scopes. It is there if `symbol` is not, and always in Rust."""
    own_name: str = ""
    """Without scopes or arguments."""
    copy: int = 0
    """The address of a copy that is not inlined. Its symbol names a C++ function best."""
    keeps_blocks: bool = False


def covered(addresses: Sequence[int], ranges: list[Range], floor: int) -> list[int]:
    """Those of the sorted `addresses` that are in a range. Code below `floor` was left out."""
    found: list[int] = []
    for low, high in sorted(ranges):
        if low >= floor:
            low = max(low, found[-1] + 1) if found else low
            found += addresses[bisect_left(addresses, low) : bisect_left(addresses, high)]
    return found


def _origin(entry: Entry) -> tuple[int, int] | None:
    return entry.values.get(Attribute.ABSTRACT_ORIGIN)


class Functions:
    def __init__(self, unit: Unit, floor: int) -> None:
        self._unit, self._floor = unit, floor
        self._copies: dict[tuple[int, int] | None, int] = {}
        self._namesakes: dict[int, dict[str, list[int]]] = {}
        """By unit and name, the offsets of entries."""
        self._known: dict[tuple[int, int] | int, Function] = {}

    def _definitions(self) -> Iterator[Entry | None]:
        """Those in namespaces, then None, and then those that are nested, as GCC's lambdas are."""
        unit = self._unit
        modules, bodies, classes = deque([unit.root_offset]), deque[int](), deque[int]()
        for queue in (modules, bodies, classes):
            while queue:
                for child, it in unit.children(queue.popleft()).items():
                    if it.has_code and it.tag == Tag.FUNCTION:
                        yield unit.entry(child)
                    if not it.has_children or it.tag not in _SCOPES:
                        continue
                    if queue is not modules or it.tag in _MODULES:
                        queue.append(child)
                    else:
                        (classes if it.tag in _CLASSES else bodies).append(child)
            yield None

    def chains(self, addresses: Sequence[int]) -> dict[int, list[Entry]]:
        """For each of the sorted `addresses`: its function, then the calls inlined there."""
        found: dict[int, list[Entry]] = {}
        for function in self._definitions():
            if function is None:
                if len(found) == len(addresses):
                    break
                continue
            ranges = ranges_of(function)
            if ranges and ranges[0][0] >= self._floor:
                self._copies.setdefault(_origin(function), ranges[0][0])
            if own := [at for at in covered(addresses, ranges, self._floor) if at not in found]:
                self._descend([function], function.offset, own, found)
                found.update({at: [function] for at in own if at not in found})
        return found

    def _descend(
        self, chain: list[Entry], parent: int, addresses: list[int], found: dict[int, list[Entry]]
    ) -> None:
        unit = self._unit
        for child, it in unit.children(parent).items():
            if it.tag in _BLOCKS:
                self._descend(chain, child, addresses, found)
            elif it.tag == Tag.INLINED and it.has_code:
                call = unit.entry(child)
                if inside := covered(addresses, ranges_of(call), self._floor):
                    found.update(dict.fromkeys(inside, longer := [*chain, call]))
                    self._descend(longer, child, inside, found)

    def function(self, entry: Entry) -> Function:
        """That of a definition or of an inlined call."""
        key = (entry.tag == Tag.INLINED and _origin(entry)) or entry.offset
        if key not in self._known:
            self._known[key] = self._describe(entry.lineage())
        return self._known[key]

    def _describe(self, lineage: list[Entry]) -> Function:
        symbol, name = naming.symbol_of(lineage), naming.own_name(lineage)
        # With link-time optimisation, the unit that declares a function tells its language.
        units = (each.unit for each in reversed(lineage))
        language = next(filter(None, (it.setting(Attribute.LANGUAGE) for it in units)), 0)
        is_rust = language == RUST
        if not name or not (is_rust or (language in C_PLUS_PLUS and not symbol)):
            keeps = bool(WRAPPER.search(name)) and naming.keeps_blocks(lineage)
            return Function(symbol, name, keeps_blocks=keeps)
        if symbol:
            return Function(symbol, naming.qualified(lineage))
        if lineage[-1].unit.has_types:
            whole = naming.qualified(lineage) if is_rust else naming.signature(lineage)
        else:
            whole = naming.qualified(lineage) + self._mark(lineage[-1])
        copy = self._copies.get(origin, 0) if (origin := _origin(lineage[0])) else 0
        return Function("", whole, name.partition("<")[0], copy)

    def _mark(self, declaration: Entry) -> str:
        """What tells namesakes apart in a build that has lines, but no scopes or parameters."""
        if declaration.number(Attribute.EXTERNAL) and declaration.name.isidentifier():
            return ""  # main, or extern "C"
        if line := declaration.number(Attribute.LINE):
            return f" {{at {line}:{declaration.number(Attribute.COLUMN)}}}"
        unit = declaration.unit
        if unit.offset not in self._namesakes:
            by_name: dict[str, list[int]] = {}
            for each in unit.root.children():
                by_name.setdefault(each.name, []).append(each.offset)
            self._namesakes[unit.offset] = by_name
        offsets = self._namesakes[unit.offset].get(declaration.name, [])
        if len(offsets) < 2:
            return ""
        source = os.path.basename(unit.root.name.partition("/@/")[0])
        return f" {{{bisect_left(offsets, declaration.offset) + 1} in {source}}}"
