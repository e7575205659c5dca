"""A trace's folders and losses, and the start of each pass over its streams."""

from __future__ import annotations

from collections.abc import Iterable

from forktail.ctf import _decoder
from forktail.ctf.catalog import find_streams
from forktail.ctf.damage import Damage, Loss, Losses
from forktail.ctf.folders import Folders
from forktail.ctf.request import Request
from forktail.ctf.stream import StreamReader
from forktail.errors import InputError

Globs = str | Iterable[str] | None


class OpenedTrace:
    """What checking, repairing and making columns need of a trace. `Trace` offers those on top."""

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

    def add_damage(self, damage: Damage) -> None:
        """For what the caller knows to be wrong. Each pass reports it with the rest."""
        self._found_on_opening.append(damage)
        self._losses.note(damage)

    def request(
        self, name: Globs = None, begin: int | None = None, end: int | None = None
    ) -> Request:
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
