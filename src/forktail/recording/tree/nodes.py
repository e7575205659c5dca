"""What is known of each pid, and of each program that it ran."""

from __future__ import annotations

import os
from typing import Literal

from forktail.recording.load.tasks import ExecAttempt

NAME_LIMIT = 15
"""The kernel cuts a process's name to this length."""
_SCAN_HELPER = "forktail-scan"


class Node:
    """A program image, as far as it is known."""

    def __init__(self, life: Life, parent: Node | None, origin: Literal["fork", "exec"], at: int):
        self.life = life
        self.parent = parent
        self.origin = origin
        self.start: int = max(at, parent.start) if parent else at
        self.exe: str | None = None
        self.path = ""
        """As it was given to exec: perhaps relative, or a name to search for."""
        self.argv: tuple[str, ...] = ()
        self.names: list[str] = []
        self.image: int | None = None
        self.successor: Node | None = None
        self.cause = ""
        """Why the agent is not in it, if somebody said."""
        self.detail = ""
        self.is_attached = False
        """The agent came into it while it ran."""
        self.is_hosted: bool = bool(parent and origin == "fork" and parent.is_hosted)
        """A launcher such as the dynamic loader runs it, and is what `exe` names."""
        self.spoke = False
        """Its agent posted a notice, so it could have said if it had failed to record."""
        self.descendants_cause = ""
        """Why a descendant whose pid nobody could give has no segment."""
        if parent and origin == "fork":
            self.exe, self.argv, self.names = parent.exe, parent.argv, parent.names[-1:]

    @property
    def is_scan(self) -> bool:
        """Whether it is the helper that stops a process's threads for a leak scan."""
        return not self.image and _SCAN_HELPER in self.names

    def add_name(self, name: str) -> None:
        if name and not any(name in (known, known[:NAME_LIMIT]) for known in self.names):
            self.names.append(name)


class Life:
    """A pid, from its fork to its exit."""

    current: Node

    def __init__(self, pid: int, born: int, stage: int) -> None:
        self.pid = self.ns_pid = pid
        self.born = born
        self.stage = stage
        self.attempt: ExecAttempt | None = None
        self.status: int | None = None
        self.reaped = False
        self.is_announced = False
        """A hook forked it."""
        self.is_counted = False
        """A hook reaped it, and saw it enter its parent's account."""
        self.reaper: Life | None = None
        """Whose hook that was."""
        self.is_adopted = False
        """The collector reaped it."""
        self.said = Testimony()
        self.born_since_attempt: list[Node] = []
        self.ended: int | None = None
        self.namespace: dict[int, Life] = {}
        """Its neighbours in its pid namespace, by their pids there."""

    @property
    def is_nested(self) -> bool:
        return self.pid != self.ns_pid

    @property
    def has_exited_normally(self) -> bool:
        return self.status is not None and os.WIFEXITED(self.status)


class Testimony:
    """What one process has said of its children. Each node is the image that said it."""

    def __init__(self) -> None:
        self.reaped: list[tuple[Node, int, int]] = []
        """With the pid as the process sees it, and the wait status."""
        self.reaped_unseen: list[Node] = []
        self.in_wordexp = 0
        """How many of those rises came during a wordexp."""
        self.shared = 0
        """Hooked reaps and failed spawns whose rise somebody else told of, perhaps as unseen."""
        self.failed_spawns = 0
        self.adopts = False
        """It was a subreaper or pid 1 at a rise."""
        self.left: Node | None = None
        self.has_nested = False
        """It has forked in a pid namespace, where a child is not in the tree until it speaks."""
        self.has_mute_child = False
        """One whose seccomp filter hid its pid, so that its word cannot be traced to it."""
