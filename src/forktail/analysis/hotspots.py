"""Hotspots added up by function, by line, and as call trees."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

from forktail.model.cpu import Hotspot
from forktail.model.frames import Frame, Stack, down_to_entry

TRUNCATED = Frame("[truncated]", None, None, None, None)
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


def function_key(frame: Frame) -> Hashable:
    """Code without a name is told apart by where its function starts."""
    if frame.function:
        return frame.function, frame.module
    return frame.offset if frame.entry is None else frame.entry, frame.module


@dataclass(slots=True)
class Node:
    """A function, in a flat profile or at one place in a call tree."""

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


def _merged(hotspots: Iterable[Hotspot]) -> list[tuple[Hotspot, int]]:
    """Threads with the same stack share one tuple, so that is what tells them."""
    rows: dict[int, tuple[Hotspot, int]] = {}
    for each in hotspots:
        rows[id(each.stack)] = each, each.cpu_ns + rows.get(id(each.stack), (each, 0))[1]
    return list(rows.values())


def _path(hotspot: Hotspot) -> Stack:
    """Innermost first. A cut stack hangs from one node, so that it is never taken for a root."""
    if hotspot.reason is None:
        return down_to_entry(hotspot.stack)
    reason = Frame(f"[{REASONS.get(hotspot.reason, hotspot.reason)}]", None, None, None, None)
    return (*hotspot.stack, reason, TRUNCATED)


def flat(hotspots: Iterable[Hotspot], *, with_totals: bool = True) -> list[Node]:
    """By own time. A function that recurses counts once towards its total."""
    root = Node(TRUNCATED)
    nodes: dict[int, Node] = {}  # by the identity of a frame, which is quicker than by its function
    for hotspot, weight in _merged(hotspots):
        stack = hotspot.stack or (TRUNCATED,)
        root.child(stack[0]).own_ns += weight
        if with_totals:
            found = (nodes.get(id(f)) or nodes.setdefault(id(f), root.child(f)) for f in stack)
            for node in {id(node): node for node in found}.values():
                node.total_ns += weight
    return sorted(root.children.values(), key=lambda node: (-node.own_ns, -node.total_ns))


def call_tree(hotspots: Iterable[Hotspot], *, bottom_up: bool) -> Node:
    root = Node(TRUNCATED)
    for hotspot, weight in _merged(hotspots):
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


def listings(hotspots: Sequence[Hotspot]) -> list[Listing]:
    """Of the functions that have source lines, those with the most time of their own first."""
    found: dict[tuple[str | None, str], Listing] = {}
    for hotspot, weight in _merged(hotspots):
        places = {(f.function, f.file, f.line): f for f in hotspot.stack}
        for depth, ((function, file, line), frame) in enumerate(places.items()):
            if file and line:
                listing = found.get((function, file)) or Listing(frame)
                found[function, file] = listing
                listing.total[line] += weight
                listing.own[line] += 0 if depth else weight
    return sorted(found.values(), key=lambda each: (-each.own.total(), -each.total.total()))


def module_name(frame: Frame) -> str:
    return os.path.basename(frame.module or "")
