"""One image's heap events. They stay as columns until asked for: there may be a million sites."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

from forktail.model.heap import LeakKind

_VERDICTS: tuple[LeakKind, ...] = ("lost", "possible", "reachable", "indirect")
_MAPPERS = frozenset({"mmap", "mremap", "sbrk", "reserve"})
_TOO_MANY_HOLDERS = 0xFFFFFFFF

COLUMNS = ("allocations", "allocated_bytes", "temporary", "live_blocks", "live_bytes", "peak_bytes")
Totals = dict[int, tuple[int, ...]]
"""By site, in the order of COLUMNS."""


class Origin(NamedTuple):
    locations: tuple[int, ...]
    """Outermost first."""
    allocator: str
    complete: bool
    lost_site: int = 0
    """Keeps apart the sites whose stacks were in a damaged packet."""


class ImageHeap:
    EVENTS = frozenset(
        {"stacks", "totals", "wide_totals", "verdicts", "heap_scan", "memory", "image_end"}
    )

    def __init__(self) -> None:
        self.end: dict[str, Any] | None = None
        self.samples: list[dict[str, Any]] = []
        self._stacks: list[dict[str, Any]] = []
        self._totals: list[dict[str, Any]] = []
        self.scans: list[dict[str, Any]] = []
        """Of the live process, failed ones too."""
        self.standing_scan: dict[str, Any] | None = None
        """The one of `scans` that the verdicts are from."""
        self.scanned = False
        """Whether there are verdicts, and all of them survived."""
        self._verdicts: list[dict[str, Any]] = []
        self._unclaimed_verdicts: list[dict[str, Any]] = []
        self._origins: dict[int, Origin] = {}

    def add(self, name: str, fields: dict[str, Any]) -> None:
        if name == "memory":
            self.samples.append(fields)
        elif name == "image_end":
            self.end = fields
            if fields["scanned"]:  # if these are damaged, older ones must not pass for them
                self.scanned, self.standing_scan = self._claim_verdicts(fields), None
        elif name == "heap_scan":
            self.scans.append(fields)
            if fields["cause"]:
                self._unclaimed_verdicts = []
            elif self._claim_verdicts(fields):
                self.scanned, self.standing_scan = True, fields
        elif name == "stacks":
            self._stacks.append(fields)
        elif name == "verdicts":
            self._unclaimed_verdicts.append(fields)
        else:
            self._totals.append(fields)

    def _claim_verdicts(self, scan: dict[str, Any]) -> bool:
        """Those since the scan before replace the older ones, if none of them is missing."""
        batches, self._unclaimed_verdicts = self._unclaimed_verdicts, []
        if sum(batch["count"] for batch in batches) != scan["verdict_count"]:
            return False
        self._verdicts = batches
        return True

    def _sites_where(self, field: str, wanted: frozenset[str], present: bool) -> set[int]:
        sites: set[int] = set()
        for batch in self._stacks:
            chosen = [(value in wanted) == present for value in batch[field]]
            if any(chosen):
                sites.update(compress(batch["site"], map(chosen.__getitem__, batch["kind"])))
        return sites

    @cached_property
    def _split_totals(self) -> tuple[Totals, Totals]:
        heap: Totals = {}
        for batch in self._totals:  # running totals: the last word on a site stands
            rows = zip(*(batch[column] for column in COLUMNS), strict=True)
            heap.update(zip(batch["site"], rows, strict=True))
        mappers = self._sites_where("allocator", _MAPPERS, True)
        return heap, {site: heap.pop(site) for site in sorted(mappers) if site in heap}

    @property
    def totals(self) -> Totals:
        return self._split_totals[0]

    @property
    def mapping_totals(self) -> Totals:
        return self._split_totals[1]

    def truncated_allocations(self) -> int:
        cut = self._sites_where("ending", frozenset({"root"}), False)
        return sum(self.totals[site][0] for site in cut if site in self.totals)

    @cached_property
    def _batch_of_site(self) -> dict[int, dict[str, Any]]:
        batches: dict[int, dict[str, Any]] = {}
        for batch in self._stacks:
            batches.update(dict.fromkeys(batch["site"], batch))
        return batches

    def origin(self, site: int) -> Origin:
        if site not in self._origins and (batch := self._batch_of_site.get(site)):
            frames, at = tuple(batch["frames"]), 0
            stack: tuple[int, ...] = ()
            rows = zip(batch["site"], batch["kind"], batch["kept"], batch["fresh"], strict=True)
            for number, kind, kept, fresh in rows:
                stack = stack[:kept] + frames[at : at + fresh]
                at += fresh
                complete = batch["ending"][kind] == "root"
                self._origins[number] = Origin(stack, batch["allocator"][kind], complete)
        return self._origins.get(site) or Origin((), "malloc", False, site)

    def held(self, kind: LeakKind) -> Iterator[tuple[int, int, int]]:
        """Site, bytes and blocks of what the image held at its end, or at its standing scan."""
        if kind == "unfreed" and not self.scanned:
            for site, (_, _, _, blocks, size, _) in self.totals.items():
                if blocks:
                    yield site, size, blocks
        elif kind != "unfreed" and self.scanned:
            wanted = _VERDICTS.index(kind)
            for batch in self._verdicts:
                rows = zip(batch["site"], batch["bytes"], batch["blocks"], strict=True)
                yield from compress(rows, map(wanted.__eq__, batch["kind"]))

    @cached_property
    def _holders(self) -> dict[int, list[int]]:
        holders: dict[int, list[int]] = {}
        for batch in self._verdicts:
            for site, holder in zip(batch["held"], batch["holder"], strict=True):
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
