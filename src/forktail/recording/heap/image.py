"""One image's heap events. They stay as columns until asked for: there may be a million sites."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Sequence
from itertools import compress

from forktail import bulk
from forktail.model.heap import LeakKind
from forktail.recording.heap.holdings import Holdings
from forktail.recording.heap.totals import COUNTERS, NO_TOTALS, Totals
from forktail.recording.heap.verdicts import NOTHING_HELD, Held, Verdicts
from forktail.recording.load.heap import (
    Behind,
    Counts,
    HeapEvent,
    HolderBatch,
    ImageEnd,
    LargeMove,
    Levels,
    LiveScan,
    Memory,
    ProgramRules,
    Reading,
    SharedMemory,
    StackBatch,
    TotalsBatch,
    Unknown,
    VerdictBatch,
)

_MAPPERS = frozenset({"mmap", "mremap", "sbrk", "reserve", "pool"})


def _sites_where(
    stacks: StackBatch, by_kind: Sequence[str], test: Callable[[str], bool]
) -> list[int]:
    chosen = list(map(test, by_kind))
    return list(compress(stacks.site, map(chosen.__getitem__, stacks.kind))) if any(chosen) else []


class ImageHeap:
    def __init__(self) -> None:
        self.end: ImageEnd | None = None
        self.samples: list[Memory] = []
        self.stacks: list[StackBatch] = []
        self._readings: list[Reading] = []
        self._latest_moves: list[Reading] = []
        self.counted: list[Reading | Counts] = []
        """What tells when sites allocated, in order."""
        self._late_counts: list[Counts] = []
        self.shared: list[SharedMemory] = []
        self.totals_at: int | None = None
        """When the last totals of all its sites were written."""
        self.behind_since: int | None = None
        """From when a large move is known to be unwritten."""
        self._new_totals: list[TotalsBatch] = []
        self._totals = NO_TOTALS
        self._split: tuple[Totals, Totals] | None = None
        self._rows: dict[int, tuple[int, ...]] | None = None
        self._mappers: set[int] = set()
        self.scans: list[LiveScan] = []
        """Of the live process, failed ones too."""
        self.standing_scan: LiveScan | None = None
        """The one of `scans` that the verdicts are from."""
        self.scanned = False
        """Whether there are verdicts, and all of them survived."""
        self.verdicts = Verdicts([])
        self._unclaimed_verdicts: list[VerdictBatch] = []
        self._judgements: list[tuple[LiveScan | ImageEnd, Verdicts]] = []
        """Each whole scan, the one at the end too, with its verdicts."""
        self.holdings: list[Holdings] = []
        """Of each scan that did not fail."""
        self._unclaimed_holders: list[HolderBatch] = []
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
                self.counted.append(event)
            case Counts():
                self.counted.append(event)
                self._late_counts.append(event)
                self._split = None
            case LargeMove():
                self.behind_since = None
                self._latest_moves.append(event)
                self._new_totals.append(event)
            case TotalsBatch():
                self._latest_moves, self.totals_at = [], event.at
                self._late_counts = []
                self._readings.append(event)
                self.counted.append(event)
                self._new_totals.append(event)
            case SharedMemory():
                self.shared.append(event)
            case Behind():
                self.behind_since = event.at
            case StackBatch():
                self.stacks.append(event)
                self._mappers.update(_sites_where(event, event.allocator, _MAPPERS.__contains__))
            case VerdictBatch():
                self._unclaimed_verdicts.append(event)
            case HolderBatch():
                self._unclaimed_holders.append(event)
            case LiveScan():
                self.scans.append(event)
                if event.cause:
                    self._unclaimed_verdicts, self._unclaimed_holders = [], []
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
        holders, self._unclaimed_holders = self._unclaimed_holders, []
        self.holdings.append(Holdings(holders, scan.at, isinstance(scan, LiveScan)))
        batches, self._unclaimed_verdicts = self._unclaimed_verdicts, []
        if sum(len(batch.site) for batch in batches) != scan.verdict_count:
            return False
        self.verdicts = Verdicts(batches)
        self._judgements.append((scan, self.verdicts))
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
        view.scans = [scan for scan in self.scans if scan.at <= end]
        if inside:
            scan, verdicts = inside[-1]
            view.scanned, view.standing_scan = True, scan if isinstance(scan, LiveScan) else None
            earlier = [found for scan, found in self._judgements if scan.at < begin]
            view.verdicts = Verdicts(verdicts.batches, earlier[-1]) if earlier else verdicts
        return view

    @property
    def site_count(self) -> int:
        return sum(len(batch.site) for batch in self.stacks)

    @property
    def has_mappings(self) -> bool:
        return bool(self._mappers)

    def is_mapping(self, site: int) -> bool:
        return site in self._mappers

    @property
    def mapping_sites(self) -> Collection[int]:
        return self._mappers

    @property
    def peak_at(self) -> int | None:
        """The time of the first sample that knew of the heap's peak."""
        highest = max(self.samples, key=lambda it: max(it.peak_bytes, it.heap_bytes), default=None)
        return highest.at if highest else None

    def _take_new_totals(self) -> None:
        if self._new_totals:
            self._totals = self._totals.updated(self._new_totals)
            self._new_totals, self._rows, self._split = [], None, None

    def _split_totals(self) -> tuple[Totals, Totals]:
        self._take_new_totals()
        if self._split is None:
            totals = self._totals.counted_on(self._late_counts)
            rows = bulk.among(totals.site, self._mappers)
            mappings = totals.where(rows) if rows else NO_TOTALS
            self._split = totals.without(rows).with_true_peak(), mappings
        return self._split

    @property
    def totals(self) -> Totals:
        return self._split_totals()[0]

    @property
    def mapping_totals(self) -> Totals:
        return self._split_totals()[1]

    def totals_of_one_moment(self) -> Totals:
        """Of the heap's sites and the mappings."""
        self._take_new_totals()
        return self._totals if self._late_counts else Totals.followed_by(*self._split_totals())

    def row(self, site: int) -> tuple[int, ...]:
        """A site's COUNTERS, all of one moment. They are zero until the first are written."""
        self._take_new_totals()
        if self._rows is None:
            totals = self.totals_of_one_moment()
            self._rows = dict(zip(totals.site, zip(*totals.counters, strict=True), strict=True))
        return self._rows.get(site) or (0,) * len(COUNTERS)

    def has_allocator(self, name: str) -> bool:
        return any(name in batch.allocator for batch in self.stacks)

    def truncated_allocations(self) -> int:
        cut = [site for it in self.stacks for site in _sites_where(it, it.ending, "root".__ne__)]
        return sum(bulk.take(self.totals.allocations, bulk.among(self.totals.site, cut)))

    def held(self, kind: LeakKind) -> Held:
        """What the image held at its end, or at its standing scan."""
        if (kind == "unfreed") == self.scanned:
            return NOTHING_HELD
        if kind == "unfreed":
            held = Held(self.totals.site, self.totals.live_bytes, self.totals.live_blocks)
            return held.where(bulk.nonzero(held.blocks))
        if "function" not in self.unknown.values() or kind == "reachable":
            return self.verdicts.held([kind])
        # An unknown function may have freed any block, or made the one that holds it.
        return self.verdicts.held(["lost", "indirect", kind] if kind == "possible" else [])
