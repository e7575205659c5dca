"""The process tree, and what each pid was at each moment."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter

from forktail.recording.load.contents import Contents
from forktail.recording.tree.nodes import Node
from forktail.recording.tree.replay import Replay
from forktail.recording.tree.strangers import count_strangers


class Lineage:
    def __init__(self, contents: Contents) -> None:
        self._replay = Replay(contents)
        launcher = self._replay.launcher
        nodes = [node for node in self._replay.nodes if node is not launcher]
        nodes.sort(key=lambda node: node.start)
        self._history: dict[int, list[Node]] = {}
        for node in nodes:
            self._history.setdefault(node.life.pid, []).append(node)
            if node.parent is launcher:
                node.parent = None
        self.nodes = [node for node in nodes if not node.is_scan]
        """Parents come before their children."""
        self.command = launcher.life if launcher else None
        if contents.rotated and contents.rotated.continues:
            self._leave_out_the_past(contents.began, contents.rotated.past_images)
        for attach in contents.attaches:
            if attach.cause and (refused := self.node_at(attach.pid, attach.at)):
                refused.cause, refused.detail = attach.cause, attach.detail

    def _leave_out_the_past(self, began: int, past_images: set[int]) -> None:
        """A chunk repeats the history of each live pid, and of a few that have just ended."""

        def is_past(node: Node) -> bool:
            if node.image:
                return node.image in past_images
            ended = node.successor.start if node.successor else node.life.ended
            return ended is not None and ended < began

        past = set(filter(is_past, self.nodes))
        for node in self.nodes:
            if node.parent in past and node.parent:
                node.parent = node.parent.parent
        self.nodes = [node for node in self.nodes if node not in past]

    def node_at(self, pid: int, at: int) -> Node | None:
        """What a pid was at some moment."""
        if not pid or not (nodes := self._history.get(pid)):
            return None
        return nodes[max(bisect_right(nodes, at, key=lambda node: node.start) - 1, 0)]

    def strangers(self) -> Counter[Node]:
        """How many processes each image has started, at least, that are not among the nodes."""
        return count_strangers(self.nodes, *self._replay.known_pids())
