"""Joins symbol tables, DWARF and the cache into frames."""

from __future__ import annotations

import marshal
from collections.abc import Iterable, Sequence
from contextlib import closing

from forktail.model.frames import GENERATED, KERNEL, Frame
from forktail.symbols.binary import Binary, Problem, Resolution, Row, Rows
from forktail.symbols.cache import Entry
from forktail.symbols.generated import resolve_generated
from forktail.symbols.kernel import resolve_kernel
from forktail.symbols.search import Sources

_CACHE_VERSION = 11
"""Raise it whenever the same files would give different rows."""
_MAX_CACHED_ADDRESSES = 200_000

_UNKNOWN: tuple[Row, ...] = ((None, None, None, False, None, False),)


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
    with closing(Sources(binary, debug_dirs, sysroot, debuginfod)) as sources:
        rows, problem = _cached_rows(sources, addresses) if sources.files else ({}, sources.problem)
    frames = {
        address: tuple(
            [
                Frame(
                    function, file, line, binary.path, address, inlined, symbol, keeps_blocks=keeps
                )
                for function, file, line, inlined, symbol, keeps in rows.get(address, _UNKNOWN)
            ]
        )
        for address in addresses
    }
    has_lines = any(frame.line for chain in frames.values() for frame in chain)
    return Resolution(frames, problem, has_lines, sources.refusal)


def _cached_rows(sources: Sources, addresses: list[int]) -> tuple[Rows, Problem | None]:
    # The search always runs and the key names what it found, so a debug file that turns up later
    # is never hidden by an older, poorer answer.
    label = sources.files[0].build_id[:64] or "no-id"
    entry = Entry(f"{label}-frames", repr((_CACHE_VERSION, marshal.version, sources.identities)))
    stored = entry.load()
    known: Rows = marshal.loads(stored) if stored else {}
    new = [address for address in addresses if address not in known]
    if not new:
        return known, None

    from forktail.symbols.workers import read_shared  # not needed when everything is cached

    rows, problems = read_shared(sources, new)
    known |= rows
    if len(known) > _MAX_CACHED_ADDRESSES:
        known = {address: known[address] for address in addresses}
    if len(problems) < len(new):
        entry.store(marshal.dumps({at: it for at, it in known.items() if at not in problems}))
    return known, min(problems.values(), default=None)
