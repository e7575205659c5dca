"""Joins the events of a run's chunks into those of one recording.

Each chunk opens alone. It repeats what it needs of the earlier ones, counts from zero, and ends the
processes that run on. This undoes all three, wherever another chunk comes before or after.
"""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from forktail.ctf import Event
from forktail.recording.load import decode
from forktail.recording.load.cpu import CpuTime

_SEAM = "seam"
_COUNTS = ("allocations", "allocated_bytes", "temporary")
_WITH_COUNTS = frozenset({"totals", "wide_totals", "moved_totals", "counts", "wide_counts"})
_ADDED_UP = frozenset({"cpu_loss", "events_loss", "agent_attach", "shared_memory"})
_OF_THE_TREE = frozenset({*decode.NOTICES, "task_seen", "image_start", "image_end"})
_LOSSES_AT_AN_END = ("too-many-tracepoints", "lttng")


class JoinedEvent(NamedTuple):
    time_ns: int | None
    name: str
    stream: str
    fields: decode.Fields


class _Image:
    """What the chunks so far have said of one that is running."""

    def __init__(self) -> None:
        self.sites: set[int] = set()
        self.before: dict[int, tuple[int, ...]] = {}
        """By site, the counts of the earlier chunks."""
        self.latest: dict[int, tuple[int, ...]] = {}
        """The same with those of this chunk, for the sites that it has told of."""
        self.allocations_before = 0
        self.errors_before: dict[int, int] = {}
        self.errors: dict[int, int] = {}

    def turn(self) -> None:
        for site, counts in self.latest.items():
            self.allocations_before += counts[0] - self.before.get(site, (0,))[0]
        self.before.update(self.latest)
        self.latest = {}
        self.errors_before = dict(self.errors)

    def run_on(self, fields: decode.Fields) -> decode.Fields:
        sites, columns = fields["site"], [fields[name] for name in _COUNTS]
        if self.before:
            before = [self.before.get(site, (0, 0, 0)) for site in sites]
            columns = [
                array("q", [count + old[index] for count, old in zip(column, before, strict=True)])
                for index, column in enumerate(columns)
            ]
        self.latest.update(zip(sites, zip(*columns, strict=True), strict=True))
        return fields | dict(zip(_COUNTS, columns, strict=True))


class Seams:
    def __init__(self, is_single: bool) -> None:
        self._is_single = is_single
        self._images: defaultdict[int, _Image] = defaultdict(_Image)
        self._ended_images: set[int] = set()
        self._turns = -1
        self._follows = False
        self._has_whole_run = False
        self.has_repeats = False
        """Whether some evidence of the tree may have been given twice."""
        self.past_images: set[int] = set()
        """Those that had ended before the first chunk."""
        self.cpu_before: list[CpuTime] = []
        """The running totals with which the first chunk began."""
        self.ends = 0
        """How many streams of the present chunk have reached their end."""

    def turn(self, serial: int, *, follows: bool) -> None:
        """Call before each chunk. It `follows` if nothing is missing of the one before it."""
        self._turns += 1
        self._follows, self.ends = follows, 0
        self.has_repeats |= bool(self._turns) and not follows
        self._has_whole_run = serial == self._turns + 1
        for image in self._images.values():
            image.turn()

    def join(self, events: Iterable[Event], *, is_last: bool) -> Iterator[JoinedEvent]:
        for event in events:
            name, fields = event.name[len(decode.PREFIX) :], event.fields
            if name == "recording_end":
                self.ends += 1
                is_wanted = is_last or fields["reason"] != "rotated"
            elif event.stream == _SEAM:
                is_wanted = self._wants_of_seam(name, fields, is_last)
            elif name == "cpu_time":  # that of the whole tree is of the whole run
                is_wanted = fields["pid"] or self._has_whole_run
            else:
                is_wanted = self._is_single or (fields := self._continued(name, fields))
            if is_wanted:
                yield JoinedEvent(event.time_ns, event.name, event.stream, fields)

    def _wants_of_seam(self, name: str, fields: decode.Fields, is_last: bool) -> bool:
        if fields.get("running") or fields.get("cause") in _LOSSES_AT_AN_END:
            return is_last
        is_first = not self._turns
        if name == "cpu_time":
            self.cpu_before += [decode.cpu_time(fields)] * is_first
            return False
        if name == "image_end" and is_first:
            self.past_images.add(fields["image"])
        if name in _ADDED_UP:
            return is_first
        if name == "image_end" and not self._follows:
            is_new = fields["image"] not in self._ended_images
            self._ended_images.add(fields["image"])
            return is_new
        return name not in _OF_THE_TREE or not self._follows

    def _continued(self, name: str, fields: decode.Fields) -> decode.Fields:
        """As a recording without chunks would have it. Empty if that would not have it at all."""
        if name in _WITH_COUNTS:
            return self._images[fields["image"]].run_on(fields)
        match name:
            case "tracepoint_totals":  # each chunk's are a row of their own, and rows are added up
                return fields | {"number": fields["number"] + (self._turns << 32)}
            case "levels":
                before = self._images[fields["image"]].allocations_before
                return fields | {"allocations": fields["allocations"] + before}
            case "stacks":
                known = self._images[fields["image"]].sites
                if known.issuperset(fields["site"]):
                    return {}
                known.update(fields["site"])
            case "error":
                image, number = self._images[fields["image"]], fields["number"]
                if number in image.errors:
                    return {}
                image.errors[number] = 1
            case "error_count":
                image, number = self._images[fields["image"]], fields["number"]
                image.errors[number] = fields["count"] + image.errors_before.get(number, 0)
                return fields | {"count": image.errors[number]}
            case "image_end":
                self._images.pop(fields["image"], None)
                self._ended_images.add(fields["image"])
        return fields
