"""Where the function at an address starts and ends."""

from __future__ import annotations

import struct
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress

from forktail.symbols.elf import Elf, ElfError
from forktail.symbols.golang import go_extents
from forktail.symbols.symtab import CODE, Extent, symbols_at

_PT_GNU_EH_FRAME = 0x6474E550
_USUAL_HEADER = b"\x01\x1b\x03\x3b"
"""The version, and the encodings that all linkers choose: four bytes for everything."""
_STUB_SECTIONS = ".plt", ".plt.sec", ".plt.got"
_STUB_BYTES = 16
_EM_ARM = 40


def _stubs(elf: Elf, addresses: Sequence[int]) -> dict[int, range]:
    """The unwind tables have one entry for them all."""
    found = {}
    for section in filter(None, map(elf.section, _STUB_SECTIONS)):
        # ARM's vary in size, so it has only the instruction itself.
        size = 4 if elf.machine == _EM_ARM else 8 if section.entry_size == 8 else _STUB_BYTES
        for at in addresses:
            if 0 <= (into := at - section.address) < section.size:
                found[at] = range(at - into % size, at - into % size + size)
    return found


def _unwound(elf: Elf, addresses: Sequence[int]) -> dict[int, range]:
    """From `.eh_frame`, which stripping leaves."""
    found: dict[int, range] = {}
    index = next((each for each in elf.segments if each.type == _PT_GNU_EH_FRAME), None)
    with suppress(ElfError, struct.error):
        if not index or not (data := elf.read(index.offset, index.size)).startswith(_USUAL_HEADER):
            return found
        (count,) = struct.unpack_from(elf.order + "I", data, 8)
        rows = struct.unpack_from(f"{elf.order}{2 * count}i", data, 12)
        starts = rows[::2]
        for at in addresses:
            if row := bisect_right(starts, at - index.address):
                start, entry = (index.address + it for it in rows[2 * row - 2 : 2 * row])
                fields = elf.read(elf.file_offset(entry) + 8, 8)
                relative, size = struct.unpack(elf.order + "iI", fields)
                # That the entry agrees with the index shows that it has the usual encoding.
                if entry + 8 + relative == start and at < start + size:
                    found[at] = range(start, start + size)
    return found


def extents_at(files: Sequence[Elf], code: Elf, addresses: Sequence[int]) -> dict[int, Extent]:
    """For those of the sorted `addresses` of which any table tells."""
    extents = symbols_at(files, addresses, CODE)
    for find in (_stubs, _unwound, go_extents):
        if rest := [at for at in addresses if at not in extents]:
            extents |= {at: Extent(it.start, len(it), ()) for at, it in find(code, rest).items()}
    return extents
