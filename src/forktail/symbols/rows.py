"""Gives each call the best name that the symbol tables and DWARF have between them."""

from __future__ import annotations

import re
from functools import cache

from forktail.symbols.binary import Problem, Row, Rows
from forktail.symbols.demangle import function_name
from forktail.symbols.dwarf.functions import Function
from forktail.symbols.dwarf.reader import Call, Reader
from forktail.symbols.linkage import stub_names
from forktail.symbols.search import Sources
from forktail.symbols.symtab import names_at

_NO_CALLS = [Call(Function(), "", 0)]
_RUST_CLOSURE = "{{closure}}"
_NUMBERED = re.compile(r"(?<=::)\{(?:closure|async_\w+|coroutine|generator|gen_\w+)#\d+\}")


def _with_numbers(name: str, scopes: str) -> str:
    """Rust's older mangling has one name for all the closures of a function."""
    *pieces, last = name.split(_RUST_CLOSURE)
    numbered = _NUMBERED.findall(scopes.partition("<")[0])
    if len(numbered) != len(pieces):
        return name
    return "".join(map(str.__add__, pieces, numbered)) + last


def _name(symbol: str, function: Function) -> str:
    name = function_name(symbol) if symbol else function.name
    if name == symbol and symbol.startswith(("_Z", "_R")) and "::" in function.name:
        return function.name  # this machine has no demangler for it
    return _with_numbers(name, function.name) if _RUST_CLOSURE in name else name


def read_rows(sources: Sources, addresses: list[int]) -> tuple[Rows, dict[int, Problem]]:
    """For sorted addresses. Also those of them whose DWARF could not all be read."""
    elf = sources.dwarf
    # An object file has no addresses yet.
    reader = Reader(sources, elf, addresses) if elf and elf.segments else None
    calls = reader.calls if reader else {}
    copies = {call.function.copy or 0 for chain in calls.values() for call in chain[:-1]}
    symbols = names_at(sources.files, sorted({*addresses, *copies}))
    symbols = stub_names(sources.files[0], addresses) | symbols
    name = cache(_name)

    @cache
    def inlined_symbol(function: Function) -> str:
        """The optimiser may have folded the copy into another function that has the same code."""
        symbol = symbols.get(function.copy, "").partition(".")[0] if function.copy else ""
        return symbol if symbol and function.own_name in name(symbol, function) else function.symbol

    @cache
    def row(symbol: str, call: Call, inlined: bool) -> Row:
        function = name(symbol, call.function) or None
        raw = symbol if symbol and symbol != function else None
        return (
            function,
            call.file or None,
            call.line or None,
            inlined,
            raw,
            call.function.keeps_blocks,
        )

    rows: Rows = {}
    for address in addresses:
        *inner, outer = calls.get(address, _NO_CALLS)
        inlined = [row(inlined_symbol(call.function), call, True) for call in inner]
        # The symbol table knows the public alias, and the demangler's numbers of lambdas.
        real = row(symbols.get(address, outer.function.symbol), outer, False)
        rows[address] = (*[each for each in inlined if each[0]], real)
    return rows, reader.problems if reader else {}
