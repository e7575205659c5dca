"""The two files in which a JIT lists its code: perf-PID.map, and jitdump."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO, NamedTuple

_LONGEST_LINE = 1 << 16
_LONGEST_NAME = 4096
_DUMP_ORDERS = {b"DTiJ": "<", b"JiTD": ">"}
_LOAD, _MOVE = 0, 1
_OWN_CLOCK = 1
_X86, _AARCH64 = (3, 62), 183
_SLACK_NS = 1_000_000_000

Growth = Sequence[tuple[int, int, int]]
"""In order: between the first time and the second, the file grew to the size that follows."""


class Damaged(Exception):
    """The rest of the file cannot be read."""


class Entry(NamedTuple):
    start: int
    size: int
    name: str
    written: tuple[int, int] | None
    """The earliest and the latest time at which the code can have come there, if that is known."""
    may_call_at: Callable[[int], bool] = lambda _: True
    """Whether a call can end with the byte at this address."""


def entries(
    file: BinaryIO, growth: Growth, is_wanted: Callable[[int, int], bool]
) -> Iterator[Entry]:
    """In the order of the file. `is_wanted` is given a start and a size."""
    order = _DUMP_ORDERS.get(file.read(4))
    file.seek(0)
    if order:
        return _Dump(file, order, growth).entries(is_wanted)
    return _map_entries(file, growth if _grew_by_lines(file, growth) else (), is_wanted)


def _text(name: bytes) -> str:
    return name[:_LONGEST_NAME].decode(errors="replace").strip()


def _grew_by_lines(file: BinaryIO, growth: Growth) -> bool:
    """If not, its lines waited in a buffer, or it was written anew, and its growth says nothing."""
    ends = [size for _, _, size in growth]
    for size in filter(None, ends[:-1]):
        file.seek(size - 1)
        if size != ends[-1] and file.read(1) != b"\n":
            return False
    return ends == sorted(ends)


def _map_entries(
    file: BinaryIO, growth: Growth, is_wanted: Callable[[int, int], bool]
) -> Iterator[Entry]:
    """Each line is a start and a size in hexadecimal, and a name."""
    file.seek(0)
    end = step = 0
    is_rest = False
    while line := file.readline(_LONGEST_LINE):
        end += len(line)
        was_rest, is_rest = is_rest, not line.endswith(b"\n")
        try:
            first, second, name = line.removeprefix(b"\xef\xbb\xbf").split(None, 2)
            start, size = int(first, 16), int(second, 16)
        except ValueError:
            continue
        if not was_rest and is_wanted(start, size):
            while step < len(growth) and growth[step][2] < end:
                step += 1
            yield Entry(start, size, _text(name), growth[step][:2] if step < len(growth) else None)


class _Dump:
    """As in Linux's tools/perf/Documentation/jitdump-specification.txt."""

    def __init__(self, file: BinaryIO, order: str, growth: Growth) -> None:
        self._file, self._order = file, order
        self._size = file.seek(0, 2)
        self._first, self._machine, flags = self._read("8xII16xQ", 0)
        has_our_clock = growth and not flags & _OWN_CLOCK
        self._life = range(growth[0][0] - _SLACK_NS, growth[-1][1] + 1) if has_our_clock else ()

    def _bytes(self, offset: int, size: int) -> bytes:
        self._file.seek(offset)
        return self._file.read(size)

    def _read(self, layout: str, offset: int) -> tuple[int, ...]:
        try:
            layout = self._order + layout
            return struct.unpack(layout, self._bytes(offset, struct.calcsize(layout)))
        except struct.error:
            raise Damaged from None

    def _calls(self, start: int, size: int, end: int) -> Callable[[int], bool]:
        """`end` is where the record's copy of the code ends."""

        def may_call_at(address: int) -> bool:
            before = min(address + 1 - start, 7)
            code = self._bytes(end - size + address + 1 - start - before, before).rjust(7, b"\0")
            if self._machine == _AARCH64:
                return code[6] >> 2 == 0x25 or code[6] >> 1 == 0x6B
            return (
                self._machine not in _X86
                or code[2] == 0xE8
                or any(code[i] == 0xFF and code[i + 1] & 0x38 == 0x10 for i in range(6))
            )

        return may_call_at

    def entries(self, is_wanted: Callable[[int, int], bool]) -> Iterator[Entry]:
        loads: dict[int, tuple[int, int]] = {}
        at = self._first
        while at < self._size:
            kind, length, time = self._read("IIQ", at)
            if length < (56 if kind == _LOAD else 64 if kind == _MOVE else 16):
                raise Damaged
            if at + length > self._size:
                raise Damaged
            size = 0
            if kind == _LOAD:
                start, size, index = self._read("QQQ", at + 32)
                loads[index] = at + 56, at + length
            elif kind == _MOVE:
                start, size, index = self._read("QQQ", at + 40)
            if size and is_wanted(start, size):
                begin, end = loads.get(index, (0, 0))
                name = self._bytes(begin, min(end - begin, _LONGEST_NAME)).partition(b"\0")[0]
                entry = Entry(
                    start, size, _text(name), (time, time) if time in self._life else None
                )
                code_end = begin + len(name) + 1 + size
                if code_end <= end and len(name) < _LONGEST_NAME:
                    entry = entry._replace(may_call_at=self._calls(start, size, code_end))
                yield entry
            at += length
