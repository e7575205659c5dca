"""Hotspots added up by line, and as call trees."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from forktail import bulk
from forktail.analysis.names import function_key
from forktail.model.cpu import Hotspot
from forktail.model.frames import TRUNCATED, Frame, Stack, down_to_entry, marker
from forktail.model.python import short_path
from forktail.recording.cpu.samples import HotspotRows

REASONS = {
    "no-unwind-info": "code with no unwind tables; build it with -funwind-tables",
    "bad-unwind-info": "unwind tables that cannot be understood",
    "bad-frame": "a frame that leads nowhere",
    "stack-gone": "deeper than the copy, and changed before the rest was read",
    "too-deep": "more than 16,384 frames",
    "other-abi": "32-bit code",
    "no-access": "ptrace is denied",
    "moving": "the thread did not stop in time",
}


@dataclass(slots=True)
class Node:
    """A function, at one place in a call tree."""

    frame: Frame
    own_ns: int = 0
    total_ns: int = 0
    children: dict[Hashable, Node] = field(default_factory=dict)

    def child(self, frame: Frame) -> Node:
        key = function_key(frame)
        if (node := self.children.get(key)) is None:
            node = self.children[key] = Node(frame)
        return node

    def ranked(self) -> list[Node]:
        return sorted(self.children.values(), key=lambda node: -node.total_ns)


def by_stack(hotspots: HotspotRows) -> Iterator[tuple[Hotspot, int]]:
    """One hotspot for each stack, with the time of all that have it."""
    groups = bulk.grouped(hotspots.stack, hotspots.ending)
    firsts = hotspots.where(groups.first_rows).objects()
    return zip(firsts, groups.sums(hotspots.cpu_ns), strict=True)


def _path(hotspot: Hotspot) -> Stack:
    """Innermost first. A cut stack hangs from one node, so that it is never taken for a root."""
    if hotspot.reason is None:
        return down_to_entry(hotspot.stack)
    reason = marker(f"[{REASONS.get(hotspot.reason, hotspot.reason)}]")
    return (*hotspot.stack, reason, TRUNCATED)


def call_tree(hotspots: HotspotRows, *, bottom_up: bool) -> Node:
    root = Node(TRUNCATED)
    for hotspot, weight in by_stack(hotspots):
        node, path = root, _path(hotspot)
        root.total_ns += weight
        for frame in path if bottom_up else reversed(path):
            node = node.child(frame)
            node.total_ns += weight
        (root.child(path[0]) if bottom_up and path else node).own_ns += weight
    return root


@dataclass(slots=True)
class Listing:
    """One function's lines. A line's total includes what it calls."""

    frame: Frame
    own: Counter[int] = field(default_factory=Counter)
    total: Counter[int] = field(default_factory=Counter)


def listings(hotspots: HotspotRows) -> list[Listing]:
    """Of the functions that have source lines, those with the most time of their own first."""
    found: dict[tuple[str | None, str], Listing] = {}
    for hotspot, weight in by_stack(hotspots):
        places = {(f.function, f.file, f.line): f for f in hotspot.stack}
        for depth, ((function, file, line), frame) in enumerate(places.items()):
            if file and line:
                listing = found.get((function, file)) or Listing(frame)
                found[function, file] = listing
                listing.total[line] += weight
                listing.own[line] += 0 if depth else weight
    return sorted(found.values(), key=lambda each: (-each.own.total(), -each.total.total()))


def module_name(frame: Frame) -> str:
    return (short_path if frame.kind == "python" else os.path.basename)(frame.module or "")
