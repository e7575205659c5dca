"""Protocol buffers' wire format, as far as writing pprof and Perfetto needs it.

pprof has no schema package for Python, and Perfetto's takes longer to import than most exports
take to write. Tests read the results with both projects' own tools.
"""

from __future__ import annotations

import struct

from forktail.wording.text import valid

_SMALL = [bytes([value]) for value in range(0x80)]
_MASK = (1 << 64) - 1


def varint(value: int) -> bytes:
    if 0 <= value < 0x80:
        return _SMALL[value]
    value &= _MASK
    digits = bytearray()
    while value >= 0x80:
        digits.append(value & 0x7F | 0x80)
        value >>= 7
    digits.append(value)
    return bytes(digits)


_NUMBER_TAGS = [varint(field << 3) for field in range(128)]
_LENGTH_TAGS = [varint(field << 3 | 2) for field in range(128)]


def number(field: int, value: int) -> bytes:
    return _NUMBER_TAGS[field] + varint(value)


def double(field: int, value: float) -> bytes:
    return varint(field << 3 | 1) + struct.pack("<d", value)


def fixed(field: int, value: int) -> bytes:
    return varint(field << 3 | 1) + struct.pack("<Q", value)


def message(field: int, *parts: bytes) -> bytes:
    content = b"".join(parts)
    return _LENGTH_TAGS[field] + varint(len(content)) + content


def text(field: int, value: str) -> bytes:
    return message(field, valid(value).encode())
