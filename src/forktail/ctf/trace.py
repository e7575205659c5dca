"""A trace: one folder with a metadata file and its stream files."""

from __future__ import annotations

import heapq
import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import chain
from operator import attrgetter

from forktail.ctf import tsdl
from forktail.ctf._decoder import Event
from forktail.ctf.damage import Damage, Losses
from forktail.ctf.files import stream_names
from forktail.ctf.model import MetadataError, TraceClass
from forktail.ctf.plan import Plan
from forktail.ctf.stream import Request, StreamReader
from forktail.errors import InputError

MAX_METADATA_BYTES = 32 << 20

# A batch stays in the processor's cache, and all streams' batches together stay small.
_LARGEST_BATCH = 128
_EVENTS_IN_MEMORY = 32768


class Trace:
    """Made by `open_trace`. Damage in the streams is never an exception: see `damage`."""

    def __init__(self, folder: str, trace_class: TraceClass) -> None:
        self._folder = folder
        self._plan = Plan(trace_class)
        self._losses = Losses()
        self.env: dict[str, int | str] = trace_class.env

    @property
    def checksummed(self) -> bool:
        """Whether every packet has a checksum. If not, a flipped bit can pass as a value."""
        return all(stream.checksummed for stream in self._plan.streams.values())

    @property
    def damage(self) -> list[Damage]:
        """What could not be read, among the packets that `events` has reached so far."""
        return self._losses.damage

    @property
    def discarded(self) -> int:
        """How many events the tracer dropped, by the packets that `events` has reached so far."""
        return self._losses.discarded

    def events(self, name: str | None = None, *, packed: bool = False) -> Iterator[Event]:
        """The events whose name matches the glob `name`, in time order.

        With `packed`, arrays of 8, 16, 32 and 64-bit integers are `array.array`, not lists.
        """
        try:
            files = stream_names(self._folder)
        except OSError as error:
            raise InputError(f"{self._folder}: cannot list the trace: {error.strerror}") from error
        classes = self._plan.streams.values()
        wanted = {
            event
            for stream in classes
            for event in stream.names
            if name is None or fnmatchcase(event, name)
        }
        batch_size = min(_LARGEST_BATCH, 1 + _EVENTS_IN_MEMORY // max(1, len(files)))
        request = Request(self._plan, wanted, packed, batch_size)
        streams = [
            chain.from_iterable(StreamReader(self._folder, file, request, self._losses).batches())
            for file in files
        ]
        if len(streams) == 1:
            return streams[0]
        if all(stream.clock for stream in classes):
            return iter(heapq.merge(*streams, key=attrgetter("time_ns")))
        return iter(heapq.merge(*streams, key=lambda event: event.time_ns or 0))


def open_trace(path: str | os.PathLike[str], *, metadata: bytes | None = None) -> Trace:
    """Opens the CTF trace in the folder `path`. `metadata` stands in for its metadata file."""
    folder = os.path.abspath(path)
    source = os.path.join(path, "metadata")
    try:
        if metadata is None:
            metadata = _read_metadata(source)
        if len(metadata) > MAX_METADATA_BYTES:
            raise MetadataError(f"it is larger than {MAX_METADATA_BYTES >> 20} MiB")
        return Trace(folder, tsdl.parse(metadata))
    except MetadataError as error:
        raise InputError(f"{source}: {error}") from None


def _read_metadata(path: str) -> bytes:
    # Opening a FIFO would wait for ever.
    if os.path.exists(path) and not os.path.isfile(path):
        raise MetadataError("it is not a regular file")
    try:
        with open(path, "rb") as file:
            return file.read(min(os.path.getsize(path), MAX_METADATA_BYTES + 1))
    except OSError as error:
        remedy = "give the folder that holds the trace's metadata file"
        if isinstance(error, PermissionError):
            remedy = "ask its owner for read access"
        raise MetadataError(f"{error.strerror}; {remedy}") from error
