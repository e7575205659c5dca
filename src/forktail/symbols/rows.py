"""Gives each call the best name that the symbol tables and DWARF have between them."""

from __future__ import annotations

import re
from functools import cache

from forktail.symbols.binary import Problem, Row, Rows
from forktail.symbols.demangle import function_name, go_function_name
from forktail.symbols.dwarf.functions import Function
from forktail.symbols.dwarf.reader import Call, Reader
from forktail.symbols.golang import go_calls_at, is_go
from forktail.symbols.linkage import stub_names
from forktail.symbols.search import Sources
from forktail.symbols.symtab import names_at

Symbols = tuple[str, ...]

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


class _Namer:
    def __init__(self, has_go: bool) -> None:
        self._readable = cache(go_function_name if has_go else function_name)

    def _name(self, symbol: str, function: Function) -> str:
        name = self._readable(symbol) if symbol else function.name
        if name == symbol and symbol.startswith(("_Z", "_R")) and "::" in function.name:
            return function.name  # this machine has no demangler for it
        return _with_numbers(name, function.name) if _RUST_CLOSURE in name else name

    def _among(self, symbols: Symbols, function: Function) -> str:
        """Its own symbol, where the linker has folded functions that have the same code."""
        if function.symbol.startswith(("_Z", "_R")) and function.symbol in symbols:
            return function.symbol
        return next((each for each in symbols if self._readable(each) == function.name), "")

    def real(self, symbols: Symbols, call: Call) -> Row:
        """The symbol table knows the public alias, and the demangler's numbers of lambdas."""
        symbol = symbols[0] if symbols else call.function.symbol
        if symbols[1:] and symbol.startswith(("_Z", "_R")):
            own = self._among(symbols, call.function)
            symbol = own if own and self._readable(own) != self._readable(symbol) else symbol
        return self._row(symbol, call, False)

    def inlined(self, of_copy: Symbols, call: Call) -> Row:
        function, symbol = call.function, call.function.symbol
        if len(set(map(self._readable, of_copy))) > 1:
            symbol = self._among(of_copy, function)
        elif of_copy and function.own_name in self._readable(of_copy[0]):
            symbol = of_copy[0]
        return self._row(symbol, call, True)

    def _row(self, symbol: str, call: Call, inlined: bool) -> Row:
        name = self._name(symbol, call.function) or None
        raw = symbol if symbol and symbol != name else None
        return name, call.file or None, call.line or None, inlined, raw, call.function.keeps_blocks


def read_rows(sources: Sources, addresses: list[int]) -> tuple[Rows, dict[int, Problem]]:
    """For sorted addresses. Also those of them whose DWARF could not all be read."""
    elf = sources.dwarf
    # An object file has no addresses yet.
    reader = Reader(sources, elf, addresses) if elf and elf.segments else None
    calls = reader.calls if reader else {}
    has_go = is_go(sources.files)
    if has_go and (rest := [at for at in addresses if at not in calls]):
        for at, chain in go_calls_at(sources.files[0], rest).items():
            calls[at] = [Call(Function(name=name), file, line) for name, file, line in chain]
    copies = {call.function.copy for chain in calls.values() for call in chain[:-1]} - {0}
    symbols: dict[int, Symbols] = {
        at: (name,) for at, name in stub_names(sources.files[0], addresses).items()
    }
    symbols |= names_at(sources.files, sorted({*addresses, *copies}))
    namer = _Namer(has_go)
    real, inlined = cache(namer.real), cache(namer.inlined)

    rows: Rows = {}
    for address in addresses:
        *inner, outer = calls.get(address, _NO_CALLS)
        named = (inlined(symbols.get(it.function.copy or -1, ()), it) for it in inner)
        rows[address] = (*[row for row in named if row[0]], real(symbols.get(address, ()), outer))
    return rows, reader.problems if reader else {}
