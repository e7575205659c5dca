"""Which instruction set some code is in. On ARM, one function may have two, and data as well."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise

from forktail.symbols.code.decoding import Decoded, Mode, decode
from forktail.symbols.elf import Elf
from forktail.symbols.symtab import arm_marks

MACHINES: dict[int, Mode] = {3: "i386", 62: "x86-64", 183: "aarch64", 40: "arm"}
_MARKS: dict[str, Mode] = {"a": "arm", "t": "thumb", "x": "aarch64", "d": "data"}


def _guess(code: bytes, start: int) -> Mode:
    """Most ARM instructions have the condition "always" in their top four bits."""
    always = sum(byte >> 4 == 0xE for byte in code[3::4])
    return "thumb" if start % 4 or 5 * always < 2 * len(code[3::4]) else "arm"


def _around_literals(code: bytes, start: int, mode: Mode) -> Iterator[Decoded]:
    """With no symbols to mark them, constants among the code are known by the loads before them."""
    literals: set[int] = set()
    at = start
    while at < start + len(code):
        if at in literals:
            yield from decode(code[at - start :][:4], at, "data")
            at += 4
            continue
        for each in decode(code[at - start :], at, mode):
            yield each
            if each.datum is not None:
                is_double = each.mnemonic.startswith("ldrd") or each.operands.startswith("d")
                literals |= {each.datum, each.datum + 4 * is_double}
            if (at := at + len(each.code)) in literals:
                break


class Modes:
    def __init__(self, files: Sequence[Elf]) -> None:
        self._files = files
        self._usual = MACHINES[files[0].machine]

    @cached_property
    def _marks(self) -> tuple[list[int], dict[int, str], dict[int, str]]:
        regions, functions = arm_marks(self._files)
        return sorted(regions), regions, functions

    def decode(self, code: bytes, start: int) -> Iterator[Decoded]:
        if self._usual in ("i386", "x86-64"):
            yield from decode(code, start, self._usual)
            return
        places, regions, functions = self._marks
        end, first = start + len(code), bisect_right(places, start)
        mode = _MARKS[regions[places[first - 1]]] if first else "data"
        if mode == "data" and self._usual == "arm":  # no function starts so: it has no marks
            mode = _MARKS[functions[start]] if start in functions else _guess(code, start)
            yield from _around_literals(code, start, mode)
            return
        mode = self._usual if mode == "data" else mode
        for begin, until in pairwise([start, *places[first : bisect_left(places, end)], end]):
            mode = mode if begin == start else _MARKS[regions[begin]]
            yield from decode(code[begin - start : until - start], begin, mode)
