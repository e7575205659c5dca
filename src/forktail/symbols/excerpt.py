"""A copy of a file's DWARF, cut down to the compilation units that hold some addresses.

symbolic converts every unit that it is given, and a recording touches few of them. Each run of
unwanted units becomes one empty unit of the same length, so no offset changes, and its body is a
hole in the file. Only units that `.debug_aranges` places elsewhere are left out: those it does
not list include the ones that others refer to (from dwz and GCC's LTO).
"""

from __future__ import annotations

import struct
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import BinaryIO

from forktail.symbols.elf import PT_LOAD, SHF_COMPRESSED, Elf, ElfError, Section

_COPIED = ("line", "line_str", "str", "str_offsets", "addr", "ranges", "rnglists")
_SHT_PROGBITS = 1
_SHT_STRTAB = 3
_ET_DYN = 3
_HEADERS_SIZE = 128
_DWARF64 = 0xFFFFFFF0

# Abbreviation 1: a childless DW_TAG_compile_unit whose DW_AT_location, a DW_FORM_block4, spans the
# rest of the unit, so that a reader steps over it at once.
_FILLER_ABBREVIATION = bytes((1, 0x11, 0, 0x02, 0x04, 0, 0, 0))
_FILLER_FORMAT = "IHIBBI"
_FILLER_SIZE = struct.calcsize("<" + _FILLER_FORMAT)

_WORTHWHILE = 0.3
"""Below this share left out, a whole conversion is better, since it can be kept for next time."""


def write_excerpt(elf: Elf, addresses: Sequence[int], out: BinaryIO) -> bool:
    """Write an ELF file that answers for the sorted `addresses`. False if it would not help."""
    names = (".debug_info", ".debug_abbrev", ".debug_aranges")
    info, abbreviations, aranges = (elf.section(name) for name in names)
    if info is None or abbreviations is None or aranges is None:
        return False
    try:
        unwanted = _unwanted_units(elf, elf.contents(aranges), addresses)
        if not unwanted:
            return False
        units = elf.contents(info)
        gaps = _gaps(elf, units, unwanted)
        if sum(end - start for start, end in gaps) < _WORTHWHILE * len(units):
            return False
        _write(elf, units, gaps, elf.contents(abbreviations), out)
    except (ElfError, OSError, struct.error):
        return False
    return True


def _unwanted_units(elf: Elf, aranges: bytes, addresses: Sequence[int]) -> set[int]:
    pair = struct.Struct(elf.order + ("QQ" if elf.is_64 else "II"))
    listed, wanted = set(), set()
    for start, end in _records(elf, aranges):
        version, unit, width, segment = struct.unpack_from(elf.order + "HIBB", aranges, start + 4)
        if (version, 2 * width, segment) != (2, pair.size, 0):
            raise ElfError("unsupported address ranges")
        listed.add(unit)
        for low, size in pair.iter_unpack(aranges[start + 16 : end]):
            first = bisect_left(addresses, low)
            if first < len(addresses) and addresses[first] < low + size:
                wanted.add(unit)
    return listed - wanted


def _records(elf: Elf, data: bytes) -> Iterator[tuple[int, int]]:
    """The start and end of each length-prefixed record in a section."""
    start = 0
    while start < len(data):
        (length,) = struct.unpack_from(elf.order + "I", data, start)
        end = start + 4 + length
        if not 0 < length < _DWARF64 or end > len(data):
            raise ElfError("unsupported unit length")
        yield start, end
        start = end


def _gaps(elf: Elf, units: bytes, unwanted: set[int]) -> list[tuple[int, int]]:
    gaps: list[tuple[int, int]] = []
    for start, end in _records(elf, units):
        if start in unwanted and end - start >= _FILLER_SIZE:
            gaps.append((gaps.pop()[0] if gaps and gaps[-1][1] == start else start, end))
    return gaps


def _write(
    elf: Elf, units: bytes, gaps: list[tuple[int, int]], abbreviations: bytes, out: BinaryIO
) -> None:
    names = bytearray(b"\0")
    sections = [Section(*[0] * 10)]

    def begin(name: str) -> tuple[int, int]:
        names.extend(name.encode() + b"\0")
        return len(names) - len(name) - 1, out.tell()

    def finish(begun: tuple[int, int], kind: int = _SHT_PROGBITS, flags: int = 0) -> None:
        name, start = begun
        sections.append(Section(name, kind, flags, 0, start, out.tell() - start, 0, 0, 1, 0))
        out.seek(-out.tell() % 8, 1)

    out.seek(_HEADERS_SIZE)
    begun = begin(".debug_info")
    view, at = memoryview(units), 0
    for start, end in gaps:
        out.write(view[at:start])
        body = end - start - _FILLER_SIZE
        filler = end - start - 4, 4, len(abbreviations), 8 if elf.is_64 else 4, 1, body
        out.write(struct.pack(elf.order + _FILLER_FORMAT, *filler))
        out.seek(body, 1)
        at = end
    out.write(view[at:])
    finish(begun)

    begun = begin(".debug_abbrev")
    out.writelines((abbreviations, _FILLER_ABBREVIATION))
    finish(begun)

    for name in (f".debug_{suffix}" for suffix in _COPIED):
        if section := elf.section(name):
            begun = begin(name)
            out.writelines(elf.chunks(section.offset, section.size))
            finish(begun, flags=section.flags & SHF_COMPRESSED)

    begun = begin(".shstrtab")
    out.write(names)
    finish(begun, _SHT_STRTAB)
    _write_headers(elf, sections, out)


def _write_headers(elf: Elf, sections: list[Section], out: BinaryIO) -> None:
    header, section, segment = (struct.Struct(elf.order + form) for form in elf.layout[:3])
    table = out.tell()
    out.writelines(section.pack(*row) for row in sections)
    out.seek(0)
    identity = elf.ident, _ET_DYN, elf.machine, 1
    places = 0, header.size, table, 0
    sizes = header.size, segment.size, 1, section.size, len(sections), len(sections) - 1
    out.write(header.pack(*identity, *places, *sizes))
    # symbolic's addresses count from the first segment, so the excerpt needs the same one.
    out.write(segment.pack(PT_LOAD, 0, elf.load_address, 0, 1))
    out.flush()
