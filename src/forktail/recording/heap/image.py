"""One image's heap events. They stay as columns until asked for: there may be a million sites."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import compress
from typing import NamedTuple

from forktail.model.heap import LeakKind
from forktail.recording.load.heap import (
    Behind,
    HeapEvent,
    ImageEnd,
    LargeMove,
    Levels,
    LiveScan,
    Memory,
    ProgramRules,
    Reading,
    StackBatch,
    TotalsBatch,
    Unknown,
    VerdictBatch,
)

_VERDICTS: tuple[LeakKind, ...] = ("lost", "possible", "reachable", "indirect")
_MAPPERS = frozenset({"mmap", "mremap", "sbrk", "reserve", "pool"})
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


def _sites_where(
    stacks: StackBatch, by_kind: Sequence[str], wanted: frozenset[str], present: bool
) -> Iterable[int]:
    chosen = [(value in wanted) == present for value in by_kind]
    return compress(stacks.site, map(chosen.__getitem__, stacks.kind)) if any(chosen) else ()


def _rows(batch: VerdictBatch) -> Iterator[tuple[int, int, int, int]]:
    return zip(batch.site, batch.kind, batch.bytes, batch.blocks, strict=True)


def _less(later: list[VerdictBatch], earlier: list[VerdictBatch]) -> list[VerdictBatch]:
    """The verdicts' gain, by site and kind."""
    known = {
        (site, kind): (size, blocks)
        for batch in earlier
        for site, kind, size, blocks in _rows(batch)
    }
    gains = []
    for batch in later:
        rows = []
        for site, kind, size, blocks in _rows(batch):
            old_size, old_blocks = known.get((site, kind), (0, 0))
            if size > old_size or blocks > old_blocks:
                rows.append((site, kind, max(size - old_size, 0), max(blocks - old_blocks, 0)))
        sites, kinds, sizes, counts = zip(*rows, strict=True) if rows else [()] * 4
        gains.append(VerdictBatch(sites, kinds, sizes, counts, batch.held, batch.holder))
    return gains


class ImageHeap:
    def __init__(self) -> None:
        self.end: ImageEnd | None = None
        self.samples: list[Memory] = []
        self._stacks: list[StackBatch] = []
        self._readings: list[Reading] = []
        self._latest_moves: list[Reading] = []
        self.totals_at: int | None = None
        """When the last totals of all its sites were written."""
        self.behind_since: int | None = None
        """From when a large move is known to be unwritten."""
        self._new_totals: list[TotalsBatch] = []
        self._totals: tuple[Totals, Totals] = {}, {}
        self._mappers: set[int] = set()
        self._batch_of_site: dict[int, StackBatch] = {}
        self._indexed_stacks = 0
        self.scans: list[LiveScan] = []
        """Of the live process, failed ones too."""
        self.standing_scan: LiveScan | None = None
        """The one of `scans` that the verdicts are from."""
        self.scanned = False
        """Whether there are verdicts, and all of them survived."""
        self._verdicts: list[VerdictBatch] = []
        self._unclaimed_verdicts: list[VerdictBatch] = []
        self._judgements: list[tuple[LiveScan | ImageEnd, list[VerdictBatch]]] = []
        """Each whole scan, the one at the end too, with its verdicts."""
        self._origins: dict[int, Origin] = {}
        self.program_rules: dict[str, ProgramRules] = {}
        """By the function or the file that they are from."""
        self.unknown: dict[str, str] = {}
        """The names of what allocates or frees without being recorded, each with its kind."""

    def add(self, event: HeapEvent) -> None:
        match event:
            case Memory():
                self.samples.append(event)
            case Levels():
                self._latest_moves = []
                self._readings.append(event)
            case LargeMove():
                self.behind_since = None
                self._latest_moves.append(event)
                self._new_totals.append(event)
            case TotalsBatch():
                self._latest_moves, self.totals_at = [], event.at
                self._readings.append(event)
                self._new_totals.append(event)
            case Behind():
                self.behind_since = event.at
            case StackBatch():
                self._stacks.append(event)
                self._mappers.update(_sites_where(event, event.allocator, _MAPPERS, True))
            case VerdictBatch():
                self._unclaimed_verdicts.append(event)
            case LiveScan():
                self.scans.append(event)
                if event.cause:
                    self._unclaimed_verdicts = []
                elif self._claim_verdicts(event):
                    self.scanned, self.standing_scan = True, event
            case ImageEnd():
                self.end = event
                if event.scanned:  # if these are damaged, older ones must not pass for them
                    self.scanned, self.standing_scan = self._claim_verdicts(event), None
            case Unknown():
                self.unknown[event.name] = event.kind
            case ProgramRules():
                self.program_rules[event.source] = event

    @property
    def readings(self) -> list[Reading]:
        """Levels and totals, in order. Each gives the live bytes of some sites at one moment.

        Large moves count only after the last of the others. They are written when the program
        chooses, and of few sites, so they would bend a trend.
        """
        return self._readings + self._latest_moves

    def _claim_verdicts(self, scan: LiveScan | ImageEnd) -> bool:
        """Those since the scan before replace the older ones, if none of them is missing."""
        batches, self._unclaimed_verdicts = self._unclaimed_verdicts, []
        if sum(len(batch.site) for batch in batches) != scan.verdict_count:
            return False
        self._verdicts = batches
        self._judgements.append((scan, batches))
        self.__dict__.pop("_holders", None)
        return True

    def between(self, begin: float, end: float) -> ImageHeap | None:
        """With the verdicts of the last scan in a span, less those of the last scan before it.

        None if the span has neither a scan nor the image's end.
        """
        inside = [each for each in self._judgements if begin <= each[0].at <= end]
        ends_inside = self.end and begin <= self.end.at <= end
        if not inside and (self.scanned or not ends_inside):
            return None
        view = copy.copy(self)
        view.__dict__.pop("_holders", None)
        view.scans = [scan for scan in self.scans if scan.at <= end]
        if inside:
            scan, view._verdicts = inside[-1]
            view.scanned, view.standing_scan = True, scan if isinstance(scan, LiveScan) else None
            earlier = [batches for scan, batches in self._judgements if scan.at < begin]
            view._verdicts = _less(view._verdicts, earlier[-1]) if earlier else view._verdicts
        return view

    @property
    def site_count(self) -> int:
        return sum(len(batch.site) for batch in self._stacks)

    @property
    def has_mappings(self) -> bool:
        return bool(self._mappers)

    def is_mapping(self, site: int) -> bool:
        return site in self._mappers

    def row(self, site: int) -> tuple[int, ...]:
        """A site's totals, which are zero until the first are written."""
        heap, mappings = self._split_totals()
        return heap.get(site) or mappings.get(site) or (0,) * len(COLUMNS)

    def _split_totals(self) -> tuple[Totals, Totals]:
        heap, mappings = self._totals
        if self._new_totals:
            for batch in self._new_totals:  # running totals: the last word on a site stands
                rows = zip(*(getattr(batch, column) for column in COLUMNS), strict=True)
                heap.update(zip(batch.site, rows, strict=True))
            self._new_totals.clear()
            mappings.update((site, heap.pop(site)) for site in sorted(self._mappers & heap.keys()))
        return self._totals

    @property
    def totals(self) -> Totals:
        return self._split_totals()[0]

    @property
    def mapping_totals(self) -> Totals:
        return self._split_totals()[1]

    def has_allocator(self, name: str) -> bool:
        return any(name in batch.allocator for batch in self._stacks)

    def truncated_allocations(self) -> int:
        totals, whole = self.totals, frozenset({"root"})
        cut = {
            site for each in self._stacks for site in _sites_where(each, each.ending, whole, False)
        }
        return sum(totals[site][0] for site in cut if site in totals)

    def origin(self, site: int) -> Origin:
        while self._indexed_stacks < len(self._stacks):
            new = self._stacks[self._indexed_stacks]
            self._batch_of_site.update(dict.fromkeys(new.site, new))
            self._indexed_stacks += 1
        if site not in self._origins and (batch := self._batch_of_site.get(site)):
            frames, at = tuple(batch.frames), 0
            stack: tuple[int, ...] = ()
            rows = zip(batch.site, batch.kind, batch.kept, batch.fresh, strict=True)
            for number, kind, kept, fresh in rows:
                stack = stack[:kept] + frames[at : at + fresh]
                at += fresh
                complete = batch.ending[kind] == "root"
                self._origins[number] = Origin(stack, batch.allocator[kind], complete)
        return self._origins.get(site) or Origin((), "malloc", False, site)

    def held(self, kind: LeakKind) -> Iterator[tuple[int, int, int]]:
        """Site, bytes and blocks of what the image held at its end, or at its standing scan."""
        if kind == "unfreed" and not self.scanned:
            for site, (_, _, _, blocks, size, _) in self.totals.items():
                if blocks:
                    yield site, size, blocks
        elif kind != "unfreed" and self.scanned:
            wanted = self._verdicts_for(kind)
            for batch in self._verdicts:
                rows = zip(batch.site, batch.bytes, batch.blocks, strict=True)
                yield from compress(rows, map(wanted.__contains__, batch.kind))

    def _verdicts_for(self, kind: LeakKind) -> set[int]:
        """An unknown function may have freed any block, or made the one that holds it."""
        doubted: tuple[LeakKind, ...] = ()
        if "function" in self.unknown.values():
            doubted = ("lost", "indirect")
        return {
            number
            for number, verdict in enumerate(_VERDICTS)
            if kind == ("possible" if verdict in doubted else verdict)
        }

    @cached_property
    def _holders(self) -> dict[int, list[int]]:
        holders: dict[int, list[int]] = {}
        for batch in self._verdicts:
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
