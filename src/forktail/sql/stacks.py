"""The stacks that a recording's tables refer to, and the places that those are made of."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Iterator
from hashlib import blake2b, blake2s

from forktail import bulk
from forktail.analysis.names import function_name, stable_name
from forktail.bulk import ABSENT, Column, Numbering, column
from forktail.model.frames import TRUNCATED, Frame
from forktail.output.sources import Source
from forktail.recording.stacks.table import StackTable
from forktail.sql.rows import Rows


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _digest(text: str) -> bytes:
    return blake2s(_encoded(text), digest_size=8).digest()


def signed(address: int | None) -> int | None:
    return address - (1 << 64) if address and address >> 63 else address


class Stacks:
    """`ids` comes first, then `lines`, and then `places`."""

    def __init__(self, source: Source, table: StackTable, first_place: int) -> None:
        self._first_place = first_place
        self._table = table
        self._salt = _digest(f"{source.host}/{source.name}/{source.uuid}")
        self._digests = table.by_frame(lambda frame: _digest(ascii(frame)))
        self._stacks, self._ids = column(), column()
        self._places: Numbering[Frame] = Numbering()

    @property
    def count(self) -> int:
        return len(self._stacks)

    def ids(self, stacks: Column) -> Column:
        """From its frames, so that an id does not depend on which tables are read, and from the
        recording, so that a join on it alone is right across many."""
        unknown = bulk.among(bulk.find(self._stacks, stacks), [ABSENT])
        new, salt = bulk.distinct(bulk.take(stacks, unknown)), self._salt
        contents = self._table.spelled(new, self._digests)
        digests = (blake2b(salt + each, digest_size=8).digest() for each in contents)
        self._stacks += bulk.wide(new)
        self._ids += column(each >> 1 for each in array("Q", b"".join(digests)))
        return bulk.take(self._ids, bulk.find(self._stacks, stacks))

    def ids_by_number(self, numbers: Iterable[int | None]) -> dict[int | None, int | None]:
        known = column({each for each in numbers if each is not None})
        return {None: None, **dict(zip(known, self.ids(known), strict=True))}

    def _keys(self, stacks: Column, complete: Column) -> Iterator[bytes]:
        table, marker = self._table, _encoded(stable_name(TRUNCATED))
        names = table.by_frame(lambda frame: _encoded(f"\n{stable_name(frame)}"))
        for path, is_whole in zip(table.spelled(table.shown(stacks), names), complete, strict=True):
            if (path := path[1:]) == marker:  # it has no frames
                path = b"" if is_whole else b"%b\n%b" % (marker, marker)
            yield blake2s(path, digest_size=8).hexdigest().encode()

    def lines(self, pattern: bytes) -> Iterator[bytes]:
        """Of each stack its id, its key, the numbers of its places, and whether it is complete."""
        table, same = self._table, bulk.grouped(self._ids)
        stacks, ids = same.firsts(self._stacks), same.firsts(self._ids)
        complete, words = table.complete(stacks), (b"false", b"true")
        numbers = table.by_frame(lambda frame: b"" if frame is TRUNCATED else self._place(frame))
        rows = zip(
            ids, self._keys(stacks, complete), table.spelled(stacks, numbers), complete, strict=True
        )
        for id, key, places, is_whole in rows:
            yield pattern % (id, key, (places or self._place(TRUNCATED))[1:], words[is_whole])

    def _place(self, frame: Frame) -> bytes:
        return b",%d" % (self._places[frame] + self._first_place)

    @property
    def place_count(self) -> int:
        return len(self._places)

    def places(self) -> Rows:
        for number, f in enumerate(self._places, self._first_place):
            where = f.file, f.line, f.module, signed(f.offset)
            yield number, function_name(f), *where, f.inlined, f.symbol, f.kind
