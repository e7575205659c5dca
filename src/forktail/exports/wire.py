"""Protocol buffers' wire format, as far as writing pprof and Perfetto needs it.

pprof has no schema package for Python, and Perfetto's takes longer to import than most exports
take to write. Tests read the results with both projects' own tools.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import repeat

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


_low_digits = cache(lambda pair: varint(pair | 1 << 14)[:2])
_high_digits = lru_cache(1 << 14)(varint)


def varints(values: Iterable[int]) -> Iterator[bytes]:
    """Of many that are not negative."""
    low, high = _low_digits, _high_digits
    return (low(each & 0x3FFF) + high(each >> 14) if each >> 14 else high(each) for each in values)


def messages(field: int, *parts: bytes | Iterable[bytes]) -> Iterator[bytes]:
    """Many of one shape. A part is the same in all, or else gives its bytes for each in turn."""
    head = cache(lambda size: _LENGTH_TAGS[field] + varint(size))
    columns = [repeat(part) if isinstance(part, bytes) else part for part in parts]
    contents = map(b"".join, zip(*columns, strict=False)) if parts[1:] else columns[0]
    return (head(len(each)) + each for each in contents)


def tag(field: int) -> bytes:
    """What comes before one of `varints`."""
    return _NUMBER_TAGS[field]
