"""A trace: the streams below one folder, as one sequence of events in time order."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from forktail.ctf import _decoder
from forktail.ctf._decoder import Event
from forktail.ctf.catalog import find_streams
from forktail.ctf.damage import Damage, Loss, Losses
from forktail.ctf.folders import Folders, Given
from forktail.ctf.request import Request
from forktail.ctf.stream import StreamReader
from forktail.errors import InputError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from numpy.typing import NDArray

    from forktail.ctf.check import Verdict

Globs = str | Iterable[str] | None
OnLoss = Callable[[Loss], object]

# The objects made from this much of a stream stay in the processor's cache.
_BATCH_BYTES = 4096
_FOR_EVER = 1 << 100


class Trace:
    """Made by `open_trace`. Damage in the streams is never an exception: see `damage`.

    In each method, `name` is a glob on the event's type, or several. `begin` and `end` are times as
    in `Event.time_ns`, and both are included.
    """

    def __init__(self, folders: Folders) -> None:
        self.roots = folders.roots
        self.folders = folders.usable
        # What the tracer said of itself and the machine. Each of several traces has its own.
        self.env: dict[str, int | str] = self.folders[0].plan.env
        self._found_on_opening: list[Damage] = []
        self._losses = Losses()
        for damage in folders.damage:
            self.add_damage(damage)

    @property
    def names(self) -> list[str]:
        """The types of event that the metadata declares."""
        return sorted({event.name for folder in self.folders for event in folder.plan.events})

    @property
    def checksummed(self) -> bool:
        """Whether every packet has a checksum. If not, a flipped bit can pass as a value."""
        return all(stream.checksummed for folder in self.folders for stream in folder.plan.streams)

    @property
    def damage(self) -> list[Damage]:
        """What could not be read, among the packets that have been reached so far."""
        return self._losses.damage

    @property
    def discarded(self) -> int:
        """How many events the tracer dropped, by the packets that have been reached so far."""
        return self._losses.discarded

    @property
    def start_ns(self) -> int | None:
        """The time of the first event that has one."""
        # Losses met on the way are no part of what the caller goes on to read.
        request = Request(Losses(), None, -_FOR_EVER, None)
        first = _decoder.take_events(_decoder.start_merge(self.sources(request)), 1, True)
        return first[0].time_ns if first else None

    def add_damage(self, damage: Damage) -> None:
        """For what the caller knows to be wrong. Each pass reports it with the rest."""
        self._found_on_opening.append(damage)
        self._losses.note(damage)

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
        request.only_count = True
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

    def request(
        self, name: Globs = None, begin: int | None = None, end: int | None = None
    ) -> Request:
        """With the two methods after it, what the rest of this package builds on."""
        streams = (stream for folder in self.folders for stream in folder.plan.streams)
        if (begin, end) != (None, None) and not any(stream.clock for stream in streams):
            raise InputError("the trace has no clock, so its events cannot be chosen by time")
        globs = None if name is None else [name] if isinstance(name, str) else [*name]
        return Request(self._losses, globs, begin, end)

    def readers(self, request: Request) -> tuple[list[Loss], list[StreamReader]]:
        """What is lost before any stream is read, and a reader for each stream."""
        damage = [*self._found_on_opening]
        streams = find_streams(self.folders, damage)
        readers = [StreamReader(pieces, request) for pieces in streams]
        return [*filter(request.admits, damage)], readers

    def sources(self, request: Request) -> _decoder.Sources:
        """For the decoder to merge."""
        losses, readers = self.readers(request)
        request.share_memory(len(readers))
        return losses, *(reader.items() for reader in readers)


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
