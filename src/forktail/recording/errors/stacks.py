"""The stacks of an incident, as stacks of the table."""

from __future__ import annotations

from typing import NamedTuple

from forktail.bulk import column
from forktail.recording.errors.incidents import Incident
from forktail.recording.heap.image import ImageHeap
from forktail.recording.heap.images import ImageHeaps
from forktail.recording.heap.origins import Origins
from forktail.recording.load.errors import OtherThread, Report
from forktail.recording.stacks.assembly import Assembler
from forktail.recording.tree.nodes import Node


class ErrorStacks(NamedTuple):
    own: int
    allocated: int | None
    freed: int | None
    allocator: str | None


class StackFinder:
    def __init__(self, images: ImageHeaps, assembler: Assembler) -> None:
        self._images = images
        self._assembler = assembler
        self._heaps: dict[int, ImageHeap] = {}
        self._sites: dict[int, set[int]] = {}
        """Both are by image, since an ancestor need not be among the processes that are judged."""
        self._origins = Origins(assembler, self._heaps)

    def of_thread(self, it: Report | OtherThread) -> int:
        return self._assembler.stack(list(it.frames), is_cut=it.ending != "root")

    def of(self, it: Incident) -> ErrorStacks:
        allocated, allocator = self.site(it.node, it.report.allocated_site)
        freed, _ = self.site(it.node, it.report.freed_site)
        return ErrorStacks(self.of_thread(it.report), allocated, freed, allocator)

    def _has(self, image: int, site: int) -> bool:
        if image not in self._heaps:
            heap = self._heaps[image] = self._images[image]
            self._sites[image] = {each for batch in heap.stacks for each in batch.site}
        return site in self._sites[image]

    def site(self, node: Node | None, site: int) -> tuple[int | None, str | None]:
        """That of an inherited block is the nearest ancestor's by fork."""
        if not site:
            return None, None
        while node:
            if node.image and self._has(node.image, site):
                stacks, allocators = self._origins.of(column([node.image]), column([site]))
                return stacks[0], self._origins.allocators[allocators[0]]
            node = node.parent if node.origin == "fork" else None
        return self._assembler.table.cut, None  # it was in a damaged packet
