"""ELF headers, sections and notes, of either class and byte order.

Files are read with `pread`, not mapped: a binary that is rewritten while we look at it then gives
an error instead of SIGBUS.
"""

from __future__ import annotations

import errno
import os
import stat
import struct
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

PT_LOAD = 1
PT_NOTE = 4
SHT_NOTE = 7
SHT_NOBITS = 8
SHF_COMPRESSED = 0x800
_SHN_XINDEX = 0xFFFF
_NT_GNU_BUILD_ID = 3
_ELFCOMPRESS_ZLIB, _ELFCOMPRESS_ZSTD = 1, 2
MAX_SECTION = 2 << 30
"""Of one that has to be in memory as a whole."""
_MAX_NOTES = 1 << 16
_CHUNK = 1 << 24


class ElfError(Exception):
    """The file is not ELF, or the part that was asked for is damaged."""


def _inflate_zlib(data: bytes, size: int) -> bytes:
    stream = zlib.decompressobj()
    with suppress(zlib.error):
        whole = stream.decompress(data, size + 1)
        if stream.eof:  # only then has the checksum been compared
            return whole
    return b""


def _inflate_zstd(data: bytes, size: int) -> bytes:
    import zstandard

    with suppress(zstandard.ZstdError):
        stream = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True)
        return stream.read(size + 1)
    return b""


_INFLATERS = {_ELFCOMPRESS_ZLIB: _inflate_zlib, _ELFCOMPRESS_ZSTD: _inflate_zstd}


class Layout(NamedTuple):
    """The formats of one ELF class, without byte order."""

    header: str
    section: str
    segment: str
    compression: str


_LAYOUT_32 = Layout("16sHHIIIIIHHHHHH", "IIIIIIIIII", "III4xI8xI", "II4x")
_LAYOUT_64 = Layout("16sHHIQQQIHHHHHH", "IIQQQQIIQQ", "I4xQQ8xQ8xQ", "I4xQ8x")


class Section(NamedTuple):
    name_offset: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


class Segment(NamedTuple):
    type: int
    offset: int
    address: int
    size: int
    alignment: int


class Elf:
    """The parsed headers of an ELF image, whose bytes come from `fetch(offset, length)`."""

    def __init__(self, size: int, fetch: Callable[[int, int], bytes]) -> None:
        self.size = size
        self._fetch = fetch
        self.ident = self.read(0, 16)
        if self.ident[:4] != b"\x7fELF" or not {self.ident[4], self.ident[5]} <= {1, 2}:
            raise ElfError("not an ELF file")
        self.is_64 = self.ident[4] == 2
        self.order = "<" if self.ident[5] == 1 else ">"
        self.layout = _LAYOUT_64 if self.is_64 else _LAYOUT_32

        header_format = struct.Struct(self.order + self.layout.header)
        header = header_format.unpack(self.read(0, header_format.size))
        self.machine: int = header[2]
        self.segments = [
            Segment(*row) for row in self._rows(self.layout.segment, header[5], header[10])
        ]
        self.sections: list[Section] = []
        self._by_name: dict[bytes, list[Section]] = {}
        self._compressed_by_name: set[Section] = set()
        if header[6]:
            self._read_sections(table=header[6], count=header[12], names_index=header[13])
        # In a separate debug file only the section headers point at the right bytes.
        notes = [section for section in self.sections if section.type == SHT_NOTE]
        self.build_id = self._find_build_id(notes) if notes else self.loaded_build_id

    @staticmethod
    def from_bytes(image: bytes) -> Elf:
        return Elf(len(image), lambda offset, length: image[offset : offset + length])

    def in_memory(self) -> Elf:
        if self.size > MAX_SECTION:
            raise ElfError("too large")
        return Elf.from_bytes(self.read(0, self.size))

    @property
    def loaded_build_id(self) -> str:
        """As a process shows it. Go's linker leaves its build id out of the segment of notes."""
        return self._find_build_id([each for each in self.segments if each.type == PT_NOTE])

    @property
    def has_dwarf(self) -> bool:
        return self.section(".debug_info") is not None or self.section(".zdebug_info") is not None

    def section(self, name: str) -> Section | None:
        """The section of that name, if it has contents in this file."""
        return next(iter(self.sections_named(name)), None)

    def sections_named(self, name: str) -> list[Section]:
        return self._by_name.get(name.encode(), [])

    def file_offset(self, address: int) -> int:
        """Where the byte at a link-time address is in the file."""
        for segment in self.segments:
            if segment.type == PT_LOAD and 0 <= address - segment.address < segment.size:
                return address - segment.address + segment.offset
        raise ElfError(f"address {address:#x} is outside the file")

    def read(self, offset: int, length: int) -> bytes:
        if offset + length > self.size:
            raise ElfError("truncated")
        data = self._fetch(offset, length)
        if len(data) != length:
            raise ElfError("truncated while being read")
        return data

    def chunks(self, offset: int, length: int) -> Iterator[bytes]:
        """A range that may be too large to hold at once."""
        end = offset + length
        for start in range(offset, end, _CHUNK):
            yield self.read(start, min(_CHUNK, end - start))

    def is_compressed(self, section: Section) -> bool:
        return bool(section.flags & SHF_COMPRESSED) or section in self._compressed_by_name

    def contents(self, section: Section) -> bytes:
        """The bytes of a section, inflated if need be."""
        if section.size > MAX_SECTION:
            raise ElfError("too large")
        data = self.read(section.offset, section.size)
        if not self.is_compressed(section):
            return data
        has_header = section.flags & SHF_COMPRESSED
        header = struct.Struct(self.order + self.layout.compression if has_header else ">IQ")
        if len(data) < header.size:
            raise ElfError("truncated")
        method, size = header.unpack_from(data)
        if size > MAX_SECTION:
            raise ElfError("too large")
        inflate = _INFLATERS.get(method if has_header else _ELFCOMPRESS_ZLIB)
        if not inflate or len(whole := inflate(data[header.size :], size)) != size:
            raise ElfError("damaged compressed section")
        return whole

    def debug_link(self) -> tuple[str, int] | None:
        """The file name and CRC-32 in `.gnu_debuglink`."""
        section = self.section(".gnu_debuglink")
        if section is None or not 8 <= section.size <= 4096:
            return None
        try:
            data = self.read(section.offset, section.size)
        except ElfError:
            return None
        name = os.path.basename(os.fsdecode(data.partition(b"\0")[0]))
        return name, struct.unpack(self.order + "I", data[-4:])[0]

    def shared_link(self) -> tuple[str, str] | None:
        """The path and the id of the file that dwz has moved part of the DWARF to."""
        old, new = self.section(".gnu_debugaltlink"), self.section(".debug_sup")
        if not (section := old or new) or section.size > 1 << 16:
            return None
        # The standard's section starts with a version and a flag, and gives the id a length.
        path, _, id = self.contents(section)[0 if old else 3 :].partition(b"\0")
        return os.fsdecode(path), id[0 if old else 1 :].hex()

    def split_notes(self, notes: bytes, alignment: int = 4) -> Iterator[tuple[bytes, int, bytes]]:
        """The owner, the type and the value of each."""
        padding = 7 if alignment == 8 else 3
        at = 0
        while at + 12 <= len(notes):
            name_size, size, kind = struct.unpack_from(self.order + "III", notes, at)
            start = (at + 12 + name_size + padding) & ~padding
            yield notes[at + 12 : at + 12 + name_size], kind, notes[start : start + size]
            at = (start + size + padding) & ~padding

    def crc32(self) -> int:
        crc = 0
        for chunk in self.chunks(0, self.size):
            crc = zlib.crc32(chunk, crc)
        return crc

    def _rows(self, row_format: str, offset: int, count: int) -> Iterator[tuple[int, ...]]:
        row = struct.Struct(self.order + row_format)
        return row.iter_unpack(self.read(offset, row.size * count))

    def _read_sections(self, table: int, count: int, names_index: int) -> None:
        # Values too large for the file header are kept in section 0.
        first = Section(*next(self._rows(self.layout.section, table, 1)))
        rows = self._rows(self.layout.section, table, count or first.size)
        self.sections = [Section(*row) for row in rows]
        if names_index == _SHN_XINDEX:
            names_index = first.link
        if names_index >= len(self.sections):
            raise ElfError("no section names")
        names = self.contents(self.sections[names_index])
        for section in self.sections:
            if section.type != SHT_NOBITS and section.size:
                name = string_at(names, section.name_offset)
                self._by_name.setdefault(name, []).append(section)
                if name.startswith(b".zdebug_"):
                    self._compressed_by_name.add(section)

    def _find_build_id(self, areas: Sequence[Section | Segment]) -> str:
        for area in areas:
            if area.offset + area.size > self.size:
                continue
            notes = self.read(area.offset, min(area.size, _MAX_NOTES))
            for owner, kind, value in self.split_notes(notes, area.alignment):
                if (owner, kind) == (b"GNU\0", _NT_GNU_BUILD_ID):
                    return value.hex()
        return ""


class ElfFile(Elf):
    """An ELF file, held open so that the file that was checked is the file that is read."""

    def __init__(self, path: str) -> None:
        if "\0" in path:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), path)
        # Opening a device can have effects, and opening a FIFO can block.
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise ElfError("not a regular file")
        self.path = path
        self.fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        try:
            self.status = os.fstat(self.fd)
            super().__init__(self.status.st_size, self._pread)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        os.close(self.fd)

    def _pread(self, offset: int, length: int) -> bytes:
        try:
            return os.pread(self.fd, length, offset)
        except OSError as error:
            raise ElfError(error.strerror) from error


def string_at(table: bytes, offset: int) -> bytes:
    """The string at `offset` in a string table; empty if it is not wholly inside."""
    end = table.find(b"\0", offset)
    return table[offset:end] if end >= 0 else b""


def file_identity(status: os.stat_result) -> tuple[int, ...]:
    """A value that changes when a file is replaced or written to."""
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
