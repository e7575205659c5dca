"""Ids by which a leak can be recognised in another build.

An id is a hash of the kind, the names of the functions and the innermost file's name. It has no
addresses, lines or folders, which change with every edit and every checkout. Stacks that are alike
in all of that are twins, and are told apart by the order of their lines.
"""

from __future__ import annotations

import os
import struct
from _blake2 import blake2s  # as hashlib has it, without the time that loading OpenSSL takes
from functools import cached_property

from forktail import bulk
from forktail.bulk import Column, Numbering
from forktail.model.frames import TRUNCATED, Frame
from forktail.recording.stacks.table import StackTable


def _line(text: str) -> bytes:
    return text.encode(errors="backslashreplace") + b"\n"


def _function(frame: Frame) -> bytes:
    return _line(frame.function or os.path.basename(frame.module or ""))


def _file(frame: Frame) -> bytes:
    return b"" if frame is TRUNCATED else _line(os.path.basename(frame.file or frame.module or ""))


def _place(frame: Frame) -> bytes:
    """Sorts as the numbers do."""
    return b"" if frame is TRUNCATED else struct.pack(">QQ", frame.line or 0, frame.offset or 0)


class LeakIds:
    """Of all the leaks of one kind. Only those that are asked for are hashed."""

    def __init__(self, kind: str, table: StackTable, stacks: Column, allocators: Column) -> None:
        self._kind = _line(kind)
        self._table = table
        self._functions = table.by_frame(_function)
        self._origins = bulk.grouped(stacks, allocators)
        self._stacks = bulk.take(stacks, self._origins.first_rows)

        files: Numbering[bytes] = Numbering()
        self._file = bulk.mapped(
            table.innermost(self._stacks), lambda n: files[_file(table.frame(n))]
        )
        self._files = files.keys_in_order
        self._twins = bulk.grouped(table.keys(self._stacks, _function), self._file)

    @cached_property
    def _ranks(self) -> Column:
        """Among twins."""
        count = len(self._stacks)
        ranks, sizes = bulk.filled(0, count), self._twins.sums(bulk.filled(1, count))
        rows = bulk.among(bulk.take(sizes, self._twins.of_row), [1], invert=True)
        places = self._table.by_frame(_place)
        for members in bulk.partitioned(bulk.take(self._twins.of_row, rows)).values():
            twins = bulk.take(rows, members)
            keys = list(self._table.spelled(bulk.take(self._stacks, twins), places))
            for rank, member in enumerate(sorted(range(len(keys)), key=keys.__getitem__)):
                ranks[twins[member]] = rank
        return ranks

    def of(self, rows: Column) -> list[str]:
        origins = bulk.take(self._origins.of_row, rows)
        stacks = self._table.down_to_entry(bulk.take(self._stacks, origins))
        parts = zip(
            self._table.spelled(stacks, self._functions),
            map(self._files.__getitem__, bulk.take(self._file, origins)),
            bulk.take(self._ranks, origins),
            strict=True,
        )
        pattern = self._kind + b"%s%s%d"
        return [blake2s(pattern % each, digest_size=6).hexdigest() for each in parts]
