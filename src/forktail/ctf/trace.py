"""A trace: the streams below one folder, as one sequence of events in time order."""

from __future__ import annotations

import os
from collections.abc import Iterator
from itertools import chain

from forktail.ctf import _decoder
from forktail.ctf._decoder import Event
from forktail.ctf.damage import Loss, Losses, OnLoss
from forktail.ctf.folders import Folders, Given
from forktail.ctf.opened import Globs, OpenedTrace
from forktail.ctf.request import Request

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from numpy.typing import NDArray

    from forktail.ctf.check import Verdict

# The objects made from this much of a stream stay in the processor's cache.
_BATCH_BYTES = 4096
_FOR_EVER = 1 << 100


class Trace(OpenedTrace):
    """Made by `open_trace`. Damage in the streams is never an exception: see `damage`.

    In each method, `name` is a glob on the event's type, or several. `begin` and `end` are times as
    in `Event.time_ns`, and both are included.
    """

    @property
    def start_ns(self) -> int | None:
        """The time of the first event that has one."""
        # Losses met on the way are no part of what the caller goes on to read.
        request = Request(Losses(), None, -_FOR_EVER, None)
        first = _decoder.take_events(_decoder.start_merge(self.sources(request)), 1, True)
        return first[0].time_ns if first else None

    def aside(self) -> Trace:
        """The same trace, for a pass whose losses are not to count in this one's."""
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__, _losses=Losses())
        return other

    def events(
        self,
        name: Globs = None,
        *,
        begin: int | None = None,
        end: int | None = None,
        packed: bool = False,
    ) -> Iterator[Event]:
        """The events, lazily and in time order.

        With `packed`, arrays of 8, 16, 32 and 64-bit integers are `array.array`, not lists.
        """
        merge = _decoder.start_merge(self.sources(self.request(name, begin, end)))
        return chain.from_iterable(_batches(merge, packed))

    def count(
        self,
        name: Globs = None,
        *,
        begin: int | None = None,
        end: int | None = None,
        on_loss: OnLoss | None = None,
    ) -> int:
        """How many events `events` would give."""
        request = self.request(name, begin, end)
        request.count_only()
        losses, readers = self.readers(request)
        # The order does not matter, so each stream has the processor's cache to itself.
        for item in chain(losses, *(reader.items() for reader in readers)):
            if on_loss and isinstance(item, Loss):
                on_loss(item)
        return request.selected

    def columns(
        self, name: Globs = None, *, begin: int | None = None, end: int | None = None
    ) -> dict[str, NDArray[Any]]:
        """The events as numpy arrays: "time_ns", each field, "context.vtid" and so on."""
        from forktail.ctf.columns import read_columns

        return read_columns(self, self.request(name, begin, end))

    def check(self, on_loss: OnLoss | None = None) -> Verdict:
        """Decodes everything, and sums up what is wrong."""
        from forktail.ctf.check import check

        return check(self, on_loss)

    def repair(self, output: str | os.PathLike[str], on_loss: OnLoss | None = None) -> Verdict:
        """Writes all that can be read as a CTF 1.8 trace, in the new folder `output`."""
        from forktail.ctf.repair import repair

        return repair(self, os.fspath(output), on_loss)


def _batches(merge: _decoder.Merge, packed: bool) -> Iterator[list[Event]]:
    # As a generator, this also refuses a second thread while the first is inside the merge.
    while batch := _decoder.take_events(merge, _BATCH_BYTES, packed):
        yield batch


def open_trace(
    path: str | os.PathLike[str], *more: str | os.PathLike[str], metadata: Given = None
) -> Trace:
    """Opens every CTF trace in or below the given folders, as one.

    `metadata` stands in for their metadata files; as a mapping, by the names of their folders.
    """
    return Trace(Folders([os.fspath(each) for each in (path, *more)], metadata))
