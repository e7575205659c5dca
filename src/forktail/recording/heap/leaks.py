"""Verdicts as leaks: one for each stack, process and kind, with its id and its holders."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import chain

from forktail.errors import InputError
from forktail.model.frames import Stack
from forktail.model.heap import LEAK_KINDS, Leak, LeakKind
from forktail.recording.heap.identity import leak_ids
from forktail.recording.heap.image import ImageHeap, Origin


class Leaks:
    def __init__(
        self, heaps: Mapping[str, ImageHeap], stack: Callable[[Origin], tuple[Stack, str]]
    ) -> None:
        self._heaps = heaps
        self._stack = stack
        self._found: dict[LeakKind, list[Leak]] = {}

    def of(self, kind: LeakKind) -> list[Leak]:
        if kind not in LEAK_KINDS:
            raise InputError(f"{kind!r} is no kind of leak; choose from {', '.join(LEAK_KINDS)}")
        if kind in self._found:
            return self._found[kind]
        rows: dict[tuple[str, Origin], tuple[int, int, list[int]]] = {}
        for id, heap in self._heaps.items():
            for site, size, blocks in heap.held(kind):
                key = id, heap.origin(site)
                before = rows.get(key, (0, 0, []))
                rows[key] = before[0] + size, before[1] + blocks, [*before[2], site]
        ids = self._ids(kind)
        leaks = self._found[kind] = []
        for (id, origin), (size, blocks, sites) in rows.items():
            stack, allocator = self._stack(origin)
            held_by = self._held_by(id, sites) if kind == "indirect" else ()
            leaks.append(
                Leak(
                    ids[origin], id, kind, size, blocks, stack, allocator, origin.complete, held_by
                )
            )
        return leaks

    def _ids(self, kind: LeakKind) -> dict[Origin, str]:
        heaps = self._heaps.values()
        origins = list({heap.origin(row[0]): None for heap in heaps for row in heap.held(kind)})
        ids = leak_ids(kind, [self._stack(origin)[0] for origin in origins])
        return dict(zip(origins, ids, strict=True))

    @cached_property
    def _lost_ids(self) -> dict[tuple[str, int], str]:
        ids = self._ids("lost")
        return {
            (id, site): ids[heap.origin(site)]
            for id, heap in self._heaps.items()
            for site, _, _ in heap.held("lost")
        }

    def _held_by(self, id: str, sites: list[int]) -> tuple[str, ...]:
        holders = [self._heaps[id].holders(site) for site in sites]
        if not all(holders):
            return ()
        found = {self._lost_ids.get((id, site)) for site in chain.from_iterable(holders)}
        return tuple(sorted(filter(None, found)))
