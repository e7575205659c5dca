"""Joins symbol tables, DWARF and the cache into frames."""

from __future__ import annotations

import marshal
import os
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import cache

from forktail.model.frames import GENERATED, KERNEL, Frame
from forktail.symbols import dwarf
from forktail.symbols.binary import Binary, Resolution
from forktail.symbols.cache import Entry
from forktail.symbols.demangle import function_name
from forktail.symbols.elf import file_identity
from forktail.symbols.generated import resolve_generated
from forktail.symbols.golang import go_calls_at
from forktail.symbols.kernel import resolve_kernel
from forktail.symbols.linkage import stub_names
from forktail.symbols.search import Sources
from forktail.symbols.symtab import names_at

_CACHE_VERSION = 6
"""Raise it whenever the same files would give different rows."""
_MAX_CACHED_ADDRESSES = 200_000

# A frame without its place in a process: function, file, line, inlined, symbol.
_Row = tuple[str | None, str | None, int | None, bool, str | None]
_Rows = dict[int, tuple[_Row, ...]]
_UNKNOWN: tuple[_Row, ...] = ((None, None, None, False, None),)


def resolve(
    binary: Binary,
    offsets: Iterable[int],
    *,
    debug_dirs: Sequence[str] = (),
    sysroot: str | None = None,
    debuginfod: bool = False,
) -> Resolution:
    """The frames at `offsets`, which are link-time addresses inside call instructions.

    Safe to call from several threads. No state of the files or of the cache makes it raise.
    """
    addresses = sorted(set(offsets))
    if binary.path in (KERNEL, GENERATED):
        return (resolve_kernel if binary.path == KERNEL else resolve_generated)(binary, addresses)
    with closing(Sources(binary, debug_dirs, sysroot)) as sources:
        problem = sources.problem
        rows, is_whole = ({}, True) if problem else _cached_rows(sources, addresses)
    frames = {
        address: tuple(
            [
                Frame(function, file, line, binary.path, address, inlined, symbol)
                for function, file, line, inlined, symbol in rows.get(address, _UNKNOWN)
            ]
        )
        for address in addresses
    }
    has_lines = any(frame.line for chain in frames.values() for frame in chain)
    return Resolution(frames, problem if is_whole else "no-lines", has_lines)


def _cached_rows(sources: Sources, addresses: list[int]) -> tuple[_Rows, bool]:
    """Also whether the DWARF, if there is any, could be read."""
    # The search always runs and the key names what it found, so a debug file that turns up later
    # is never hidden by an older, poorer answer.
    symbolic = dwarf.symbolic_folder() if sources.dwarf else None
    identities = [file_identity(elf.status) for elf in sources.files]
    key = repr((_CACHE_VERSION, marshal.version, symbolic, identities))
    label = sources.files[0].build_id[:64] or "no-id"
    entry = Entry(f"{label}-frames", key)
    stored = entry.load()
    known: _Rows = marshal.loads(stored) if stored else {}
    new = [address for address in addresses if address not in known]
    if not new:
        return known, True

    calls: dwarf.Calls | None = None if sources.dwarf else {}
    if symbolic and sources.dwarf:
        calls = dwarf.calls_at(sources.dwarf, new, Entry(f"{label}-table", key))
    names = stub_names(sources.files[0], new) | names_at(sources.files, new)
    known |= _rows(new, names, calls or dict(go_calls_at(sources.files[0], new)))
    if len(known) > _MAX_CACHED_ADDRESSES:
        known = {address: known[address] for address in addresses}
    if calls is not None:  # A worker that failed may succeed next time.
        entry.store(marshal.dumps(known))
    return known, calls is not None


def _rows(addresses: list[int], names: dict[int, str], calls: dwarf.Calls) -> _Rows:
    readable = cache(function_name)
    normalised = cache(os.path.normpath)

    @cache
    def row(symbol: str, file: str, line: int, inlined: bool) -> _Row:
        function = readable(symbol) if symbol else None
        raw = symbol if symbol and symbol != function else None
        return function, normalised(file) if file else None, line or None, inlined, raw

    rows: _Rows = {}
    for address in addresses:
        *inlined, (name, file, line) = calls.get(address) or [("", "", 0)]
        # The symbol table knows the public alias, and C++ parameters even for static functions.
        outer = row(names.get(address, name), file, line, False)
        rows[address] = (*[row(*call, True) for call in inlined], outer)
    return rows
