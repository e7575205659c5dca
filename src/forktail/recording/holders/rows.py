"""The holders of all processes, at one scan or between two."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache

from forktail import bulk
from forktail.bulk import ABSENT
from forktail.model.frames import Stack
from forktail.model.holders import HeldSite, Holder, Root
from forktail.model.processes import process_id
from forktail.recording.heap.holdings import Holdings
from forktail.recording.heap.image import ImageHeap
from forktail.recording.heap.origins import Origins
from forktail.recording.holders.by_site import BySite
from forktail.recording.holders.shares import Shares, SiteShare, StackKey
from forktail.recording.stacks.names import Names
from forktail.recording.stacks.narrowing import Narrowing
from forktail.recording.stacks.table import StackTable

_MOST_SHARERS = 8
_GONE = SiteShare(0, 0, ABSENT)


def chosen_scans(heap: ImageHeap, begin: int | None, end: int | None) -> list[Holdings]:
    """The scan nearest to `end`, or the last; and before it, if asked for, that nearest to `begin`.

    A scan whose holders are not known is chosen only if there is no other.
    """
    scans = [each for each in heap.holdings if not each.cause] or heap.holdings[-1:]
    if not scans:
        return []
    last = scans[-1] if end is None else min(scans, key=lambda each: abs(each.at - end))
    earlier = [each for each in scans if each.at < last.at]
    if begin is None or not earlier:
        return [last]
    return [min(earlier, key=lambda each: abs(each.at - begin)), last]


@dataclass(frozen=True)
class HolderRow:
    """A holder whose sites have not been worked out yet."""

    holder: Holder
    root: Root
    """With nothing masked."""
    now: Shares
    before: Shares | None
    table: StackTable

    @property
    def weight(self) -> int:
        return self.holder.bytes - (self.holder.begin_bytes or 0)

    def sites(self) -> Iterator[tuple[int, int, int, int | None]]:
        """Each has its bytes, its blocks, its stack and the stack before that on its chain."""
        for stack, it in self.now.sites(self.root).items():
            row = self.now.before(it.row)
            yield it.bytes, it.blocks, stack, None if row == ABSENT else self.now.stacks[row]

    def with_sites(self, top: int | None, key: StackKey | None = None) -> Holder:
        """`key` may shorten the sites' stacks, and those that are then alike become one."""
        now = self.now.sites(self.root, key)
        before = self.before.sites(self.root, key) if self.before else {}

        def gain(stack: int) -> int:
            return now.get(stack, _GONE).bytes - before.get(stack, _GONE).bytes

        def site(stack: int) -> HeldSite:
            it = now.get(stack, _GONE)
            path = [] if it is _GONE else self.now.path(it.row)
            begin = before.get(stack, _GONE).bytes if self.before else None
            stacks = tuple(each.stack for each in self.table.traced(bulk.column(path)))
            return HeldSite(it.bytes, it.blocks, begin, *self.table.trace(stack), stacks)

        stacks = sorted(now | before, key=gain, reverse=True)
        return replace(self.holder, sites=tuple(map(site, stacks[:top])), site_count=len(stacks))


class Holders:
    """`heaps` are by the index of their process."""

    def __init__(
        self, heaps: Mapping[int, ImageHeap], names: Names, origins: Origins, epoch_ns: int
    ) -> None:
        self._heaps = heaps
        self._epoch_ns = epoch_ns
        self._by_site = cache(BySite)
        self._shares: Callable[[int, Holdings], Shares] = cache(
            lambda process, holdings: Shares(process, holdings, names, origins)
        )

    def _scans(self, process: int, begin: int | None, end: int | None) -> list[Shares]:
        scans = chosen_scans(self._heaps[process], begin, end)
        return [self._shares(process, each) for each in scans if not each.cause]

    def _holder(self, process: int, root: Root, now: Shares, before: Shares | None) -> Holder:
        new, old = now.by_root.get(root), before and before.by_root.get(root)
        share = new or old
        assert share
        others = (each for each, _ in share.others.most_common(_MOST_SHARERS))
        return Holder(
            process=process_id(process),
            root=root,
            shared_by=tuple(dict.fromkeys([share.nearest, *others])) if share.others else (),
            bytes=new.bytes if new else 0,
            blocks=new.blocks if new else 0,
            time_ns=now.at + self._epoch_ns,
            begin_bytes=(old.bytes if old else 0) if before else None,
            begin_ns=before.at + self._epoch_ns if before else None,
            sites=(),
            site_count=0,
        )

    def rows(
        self, processes: Iterable[int], begin: int | None, end: int | None, table: StackTable
    ) -> list[HolderRow]:
        """The largest first. With `begin`, only of processes that were scanned twice."""
        rows = []
        for process in processes:
            scans = self._scans(process, begin, end)
            if len(scans) <= (begin is not None):
                continue
            now, before = scans[-1], scans[0] if scans[1:] else None
            for root in now.by_root | (before.by_root if before else {}):
                holder = self._holder(process, root, now, before)
                rows.append(HolderRow(holder, root, now, before, table))
        return sorted(rows, key=lambda row: -row.weight)

    def holder_of(
        self, process: int, stack: Stack, table: StackTable, narrowing: Narrowing | None
    ) -> Root | None:
        """The root whose share of a site grew most since the first scan, or else is the largest."""
        scans = [
            self._by_site(each, table, narrowing).bytes_by_root(stack)
            for each in self._scans(process, 0, None)
        ]
        ranked = (scans[-1] - scans[0]) or scans[-1] if scans else Counter()
        return next((root for root, _ in ranked.most_common(1)), None)
