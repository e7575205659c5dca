"""An empty shared library for a 32-bit ABI, made without a compiler for it.

A loader that cannot find what LD_PRELOAD names says so on the program's stderr. This quiets it.
"""

from __future__ import annotations

import struct

_PT_LOAD, _PT_DYNAMIC, _PT_GNU_STACK = 1, 2, 0x6474E551
_DT_HASH, _DT_STRTAB, _DT_SYMTAB, _DT_STRSZ, _DT_SYMENT = 4, 5, 6, 10, 11
_READ_WRITE = 6


def empty_library(machine: int, flags: int = 0) -> bytes:
    """A little-endian ELF32 file with one segment, and a symbol table with no symbols."""
    dynamic_at = 52 + 3 * 32
    hash_at = dynamic_at + 6 * 8
    symbols_at = hash_at + 16
    strings_at = symbols_at + 16
    size = strings_at + 4

    header = struct.pack(
        "<16sHHIIIIIHHHHHH", b"\x7fELF\1\1\1", 3, machine, 1, 0, 52, 0, flags, 52, 32, 3, 40, 0, 0
    )
    segments = b"".join(
        struct.pack("<8I", kind, at, at, at, length, length, _READ_WRITE, alignment)
        for kind, at, length, alignment in [
            (_PT_LOAD, 0, size, 0x10000),
            (_PT_DYNAMIC, dynamic_at, 6 * 8, 4),
            (_PT_GNU_STACK, 0, 0, 16),  # or the program's stack would be made executable
        ]
    )
    tags = {
        _DT_HASH: hash_at,
        _DT_STRTAB: strings_at,
        _DT_SYMTAB: symbols_at,
        _DT_STRSZ: 1,
        _DT_SYMENT: 16,
        0: 0,
    }
    dynamic = b"".join(struct.pack("<II", *entry) for entry in tags.items())
    one_empty_bucket = struct.pack("<4I", 1, 1, 0, 0)
    return (header + segments + dynamic + one_empty_bucket).ljust(size, b"\0")
