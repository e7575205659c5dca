"""What one scan found, by site."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from forktail import bulk
from forktail.bulk import Column, Rows, column
from forktail.model.heap import LeakKind
from forktail.recording.load.heap import VerdictBatch

_KINDS: tuple[LeakKind, ...] = ("lost", "possible", "reachable", "indirect")
_TOO_MANY_HOLDERS = 0xFFFFFFFF


@dataclass(eq=False, repr=False)
class Held(Rows):
    site: Column
    bytes: Column
    blocks: Column


NOTHING_HELD = Held(column(), column(), column())


class Verdicts:
    """With `earlier`, only what has been gained since that scan."""

    def __init__(self, batches: Sequence[VerdictBatch], earlier: Verdicts | None = None) -> None:
        self.batches = batches
        self._earlier = earlier

    def _joined(self, name: str) -> Column:
        return bulk.joined(getattr(batch, name) for batch in self.batches)

    @cached_property
    def _rows(self) -> tuple[Column, Held]:
        kind, held = self._joined("kind"), Held(*map(self._joined, ("site", "bytes", "blocks")))
        return self._gain(kind, held, self._earlier) if self._earlier else (kind, held)

    @staticmethod
    def _gain(kind: Column, held: Held, earlier: Verdicts) -> tuple[Column, Held]:
        old_kind, old = earlier._rows
        old_rows = {key: row for row, key in enumerate(zip(old.site, old_kind, strict=True))}
        gain = replace(held, bytes=bulk.wide(held.bytes), blocks=bulk.wide(held.blocks))
        for row, key in enumerate(zip(held.site, kind, strict=True)):
            if (before := old_rows.get(key)) is not None:
                gain.bytes[row] = max(held.bytes[row] - old.bytes[before], 0)
                gain.blocks[row] = max(held.blocks[row] - old.blocks[before], 0)
        rows = bulk.nonzero(gain.bytes, gain.blocks)
        return bulk.take(kind, rows), gain.where(rows)

    def held(self, kinds: Collection[LeakKind]) -> Held:
        kind, held = self._rows
        rows = bulk.among(kind, [n for n, name in enumerate(_KINDS) if name in kinds])
        return held.where(rows) if rows else NOTHING_HELD

    @cached_property
    def _holders(self) -> dict[int, list[int]]:
        holders: dict[int, list[int]] = {}
        for batch in self.batches:
            for site, holder in zip(batch.held, batch.holder, strict=True):
                holders.setdefault(site, []).append(holder)
        return holders

    def holders(self, site: int) -> set[int]:
        """The sites that a site's indirect blocks hang off, at any remove; empty if not known."""
        found: set[int] = set()
        pending = [site]
        while pending:
            fresh = set(self._holders.get(pending.pop(), ())) - found
            found |= fresh
            pending += fresh
        return set() if _TOO_MANY_HOLDERS in found else found
