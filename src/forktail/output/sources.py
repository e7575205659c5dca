"""Finds the recordings and traces below some folders, and gives each its host and name."""

from __future__ import annotations

import gc
import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from forktail.capture.chunk_folders import latest_run
from forktail.ctf import Trace, open_trace
from forktail.errors import InputError
from forktail.masking import Mask
from forktail.masking.events import learn_events
from forktail.model.gaps import Gap
from forktail.model.lookup import Lookup
from forktail.output.watcher import Watcher
from forktail.recording import Recording
from forktail.recording.load.folder import events_folders, open_events_trace, open_recorded_trace
from forktail.recording.masked import for_sharing, masked_gaps
from forktail.wording import losses
from forktail.wording.notes import BEFORE_ATTACH
from forktail.wording.numbers import counted
from forktail.wording.text import valid

UNKNOWN_HOST = "unknown"
_METADATA_HEAD = 4096


class Place(NamedTuple):
    path: str
    host: str = UNKNOWN_HOST
    """Its folder's, in a relay's DIR/HOST/RECORDING."""
    recording: Recording | None = None
    """If the caller has opened it already."""


class State(NamedTuple):
    """What a reader must know of a recording, as in the last columns of `recordings`."""

    attached: bool = False
    heap_sample_bytes: int | None = None
    in_progress: bool = False


def caveats(states: Sequence[State], of_heap: bool) -> list[str]:
    counts = {
        "heap figures are estimates": sum(bool(each.heap_sample_bytes) for each in states)
        * of_heap,
        BEFORE_ATTACH: sum(each.attached for each in states) * of_heap,
        "recording is still in progress": sum(each.in_progress for each in states),
    }
    among = f" of {len(states):,} recordings"
    return [text + f" in {n:,}{among}" * bool(states[1:]) for text, n in counts.items() if n]


@dataclass
class Source:
    host: str
    name: str
    path: str
    uuid: str | None = None
    recording: Recording | None = None
    events: Trace | None = None
    failure: Gap | None = None
    mask: Mask = field(default_factory=lambda: Mask(keep_secrets=True))

    def masked(self, mask: Mask) -> Source:
        recording = self.recording and for_sharing(self.recording, mask)
        if self.events and not recording:
            learn_events(mask, self.events)
        host, name, path = map(mask.path, (self.host, self.name, self.path))
        # Two names may differ only in their secrets.
        name += f"-{self.uuid}" * (name != self.name and bool(self.uuid))
        failure = self.failure and masked_gaps([self.failure], mask)[0]
        return Source(host, name, path, self.uuid, recording, self.events, failure, mask)

    @property
    def parts(self) -> set[str]:
        if self.recording:
            return {"tree", *self.recording.recorded}
        return {"trace"} if self.events else set()

    @property
    def state(self) -> State:
        it = self.recording
        return State(it.attached, it.heap_sample_bytes, it.in_progress) if it else State()

    def gaps(self) -> list[Gap]:
        """A trace's are those that reading it has met so far."""
        if self.recording:
            found = self.recording.gaps()
            is_told = any(gap.what == "events" and gap.code == "damaged" for gap in found)
            is_growing = self.recording.in_progress
            late = trace_gaps(self.events, is_growing) if self.events and not is_told else []
            return found + masked_gaps((gap for gap in late if gap.code == "damaged"), self.mask)
        if self.failure:
            return [self.failure]
        return masked_gaps(trace_gaps(self.events), self.mask) if self.events else []


def trace_gaps(trace: Trace, is_growing: bool = False) -> list[Gap]:
    """A trace that is growing may end in the middle of a packet."""
    found = []
    if damage := [each for each in trace.damage if not (is_growing and each.code == "truncated")]:
        found.append(losses.gap("damaged", len(damage), f"damaged: {losses.warning(damage[0])}"))
    if count := trace.discarded:
        found.append(
            losses.gap("discarded", count, f"the tracer discarded {counted(count, 'event')}")
        )
    return [Gap(**each) for each in found]


def is_recording(path: str) -> bool:
    """Either copy of its metadata may have been lost."""
    if os.path.isfile(os.path.join(path, "metadata.copy")):
        return True
    with suppress(OSError), open(os.path.join(path, "trace", "metadata"), "rb") as file:
        return b"forktail_format" in file.read(_METADATA_HEAD)
    return bool(latest_run(path))


def _search(root: str) -> Iterator[Place]:
    """Recordings, the folders of other traces, and folders that cannot be looked into."""
    closed: list[OSError] = []
    for path, folders, files in os.walk(root, onerror=closed.append):
        below = os.path.relpath(path, root).split(os.sep)
        if is_recording(path) or "metadata" in files:
            yield Place(path, below[0] if len(below) == 2 else UNKNOWN_HOST)
            folders.clear()
        linked = (os.path.join(path, name) for name in folders)
        yield from (Place(each) for each in linked if os.path.islink(each) and is_recording(each))
        folders[:] = [name for name in folders if not name.startswith(".")]
    yield from (Place(error.filename) for error in closed)


def find(roots: Sequence[str | Recording]) -> list[Place]:
    """A folder with no recording in it is one trace, however many it is made of."""
    places: dict[str, Place] = {}
    for root in roots:
        if isinstance(root, Recording):
            found = [Place(root.path, recording=root)]
        else:
            found = sorted(_search(root), key=lambda place: place.path)
            found = found if any(is_recording(each.path) for each in found) else [Place(root)]
        for each in found:
            places.setdefault(os.path.realpath(each.path), each)
    return list(places.values())


def _open(place: Place, lookup: Lookup) -> Source:
    path = os.path.abspath(place.path)
    source = Source(place.host, os.path.basename(path), path)
    if is_recording(path):
        source.recording = place.recording or Recording(place.path, **lookup)
        trace = open_recorded_trace(path, in_progress=source.recording.in_progress)
        if events_folders(path):
            with suppress(InputError):  # the recording has a gap that says so
                source.events = open_events_trace(path)
    else:
        trace = source.events = open_trace(place.path)
    source.host = str(trace.env.get("hostname") or place.host)
    if identity := trace.folders[0].plan.uuid:
        source.uuid = str(uuid.UUID(bytes=identity))
    return source


def opened(places: Sequence[Place], lookup: Lookup, watch: Watcher) -> Iterator[Source]:
    """One at a time, since there may be thousands. One that fails is a gap, unless all do."""
    taken: set[tuple[str, str]] = set()
    failures: list[InputError] = []
    label = f"Reading {len(places):,} recordings" if places[1:] else f"Reading {places[0].path}"
    for number, place in enumerate(watch(places, label), 1):
        try:
            source = _open(place, lookup)
        except InputError as error:
            failures.append(error)
            if len(failures) == len(places):
                raise failures[0] from None
            path = os.path.abspath(place.path)
            gap = Gap(
                None, "processes", "damaged", None, str(error), "or move it out of the folder"
            )
            source = Source(place.host, os.path.basename(path), path, failure=gap)
        source.host, source.name = valid(source.host), valid(source.name)
        if (source.host, source.name) in taken:
            source.name = valid(source.path)
        taken.add((source.host, source.name))
        yield source
        del source
        if number < len(places) and not gc.isenabled():  # a recording's caches refer to it
            gc.collect()
