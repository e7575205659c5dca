"""The heaps of all of a recording's images, kept up with its contents."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from forktail.recording.heap.image import ImageHeap
from forktail.recording.load.contents import Contents


class ImageHeaps:
    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self._by_image: defaultdict[int, ImageHeap] = defaultdict(ImageHeap)

    def __getitem__(self, image: int) -> ImageHeap:
        """It is empty if nothing has been told of it."""
        return self._by_image[image]

    def __iter__(self) -> Iterator[ImageHeap]:
        return iter(self._by_image.values())

    def catch_up(self) -> None:
        """To be called once after each pass of the contents."""
        for image, events in self._contents.new_heap_events.items():
            heap = self._by_image[image]
            for event in events:
                heap.add(event)

    def known_until(self, heap: ImageHeap) -> int | None:
        """Up to when the sizes of a heap hold, if its end is not in the recording."""
        if heap.end:
            return None
        if not self._contents.tells_of_moves:
            return heap.totals_at or self._contents.began
        if heap.behind_since:
            return max(heap.behind_since, heap.totals_at or 0)
        return self._contents.last_ns
