"""Names of variables. They come from symbol tables alone, so no DWARF is read or inflated."""

from __future__ import annotations

import marshal
from collections.abc import Iterable, Sequence
from contextlib import closing

from forktail.symbols.binary import Binary
from forktail.symbols.cache import Entry
from forktail.symbols.demangle import variable_name
from forktail.symbols.elf import Elf
from forktail.symbols.search import Sources
from forktail.symbols.symtab import DATA, THREAD_LOCAL, symbols_at

_CACHE_VERSION = 1
_MAX_CACHED_PLACES = 50_000

Place = tuple[int, bool]
"""A link-time address; or with True, an offset in the binary's block of TLS."""
Extents = dict[Place, tuple[str, int, int] | None]
"""The name, start and size of the variable that covers each place."""


def _read(files: Sequence[Elf], places: set[Place]) -> Extents:
    extents: Extents = dict.fromkeys(places)
    for is_tls in {is_tls for _, is_tls in places}:
        offsets = sorted(offset for offset, kind in places if kind == is_tls)
        for offset, it in symbols_at(files, offsets, THREAD_LOCAL if is_tls else DATA).items():
            extents[offset, is_tls] = variable_name(it.names[0]), it.start, it.size
    return extents


def resolve_variables(
    binary: Binary,
    places: Iterable[Place],
    *,
    debug_dirs: Sequence[str] = (),
    sysroot: str | None = None,
    debuginfod: bool = False,
) -> Extents | None:
    """None if no file of that binary was found."""
    wanted = set(places)
    with closing(Sources(binary, debug_dirs, sysroot, debuginfod)) as sources:
        if not sources.files:
            return None
        label = sources.files[0].build_id[:64] or "no-id"
        key = repr((_CACHE_VERSION, marshal.version, sources.identities))
        stored = (entry := Entry(f"{label}-variables", key)).load()
        known: Extents = marshal.loads(stored) if stored else {}
        new = _read(sources.files, wanted - known.keys())
    known |= new
    found = {place: known[place] for place in wanted}
    if new:
        entry.store(marshal.dumps(known if len(known) <= _MAX_CACHED_PLACES else found))
    return found
