"""Finds the children that nobody recorded, where the kernel has not told of every fork.

An agent tells of each child that a hook reaps, of each time that one has been reaped without a
hook, and of children that it leaves at its exit. Each needs a known process behind it.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from forktail.recording.lineage import Life, Node


@dataclass(slots=True)
class Testimony:
    """What one process has said of its children. Each node is the image that said it."""

    reaped: list[tuple[Node, int]] = field(default_factory=list)
    """With the pid as the process sees it."""
    reaped_unseen: list[Node] = field(default_factory=list)
    left: Node | None = None
    has_nested: bool = False
    """It has forked inside a pid namespace, where a child is not in the tree until it speaks."""
    has_mute_child: bool = False
    """One whose seccomp filter hid its pid, so that its word cannot be traced to it."""


def is_silent(node: Node) -> bool:
    """Whether it is a fork child that may have made an exec without any hook's knowledge."""
    parent = node.parent
    if node.origin != "fork" or not parent or not (parent.image or parent.spoke):
        return False
    if parent.life.said.has_mute_child:
        return False
    return not (node.image or node.spoke or node.successor or node.cause)


def count_strangers(nodes: list[Node], known: set[int], known_nested: set[int]) -> Counter[Node]:
    """The least number of unknown processes that each image has started.

    `nodes` has parents first. The sets are of pids outside and inside other pid namespaces.
    """
    found: Counter[Node] = Counter()
    parents: dict[Life, Life | None] = {}
    for node in nodes:
        parents.setdefault(node.life, node.parent.life if node.parent else None)
        # Polling also sees libc's own children, such as that of a spawn which fails.
        is_programs = node.life.is_announced or node.life.is_counted
        if is_programs and node.parent and is_silent(node) and node.life.has_exited_normally:
            found[node.parent] += 1
    # A child that first speaks after its parent's exit cannot say whose it is.
    has_orphans = sum(parent is None for parent in parents.values()) > 1
    # Descendants that no hook has reaped. A subreaper may have adopted any of them.
    reapable: Counter[Life | None] = Counter()
    others: Counter[Life | None] = Counter()
    outlived: set[Life] = set()
    for life, parent in reversed(parents.items()):
        pids = known_nested if life.is_nested else known
        found.update(node for node, pid in life.said.reaped if pid not in pids)
        found.update(life.said.reaped_unseen[reapable[life] :])
        spare = max(reapable[life] - len(life.said.reaped_unseen), 0)
        has_left_known = spare or others[life] or life in outlived
        if life.said.left and not (has_left_known or has_orphans or life.said.has_nested):
            found[life.said.left] += 1
        reapable[parent] += spare
        others[parent] += others[life]
        if not life.is_counted:
            # A hook that saw it end has a status, by which a silent one is judged above.
            is_reapable = not life.is_adopted and (life.reaped or not is_silent(life.current))
            (reapable if is_reapable else others)[parent] += 1
        elif life.reaper is not parent:
            # Only those below the subreaper have left it behind.
            while parent and parent is not life.reaper:
                outlived.add(parent)
                parent = parents.get(parent)
    return found
