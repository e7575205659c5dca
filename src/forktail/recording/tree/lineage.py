"""Rebuilds the process tree from four witnesses.

The kernel sees every fork and exec, where perf events are allowed, but no arguments or statuses.
An agent's notices tell of its children and its next exec. An agent that connects tells of itself.
The collector reads /proc, to attach and where perf events are denied, and sees only the present.
Any of them may be missing, so each piece of evidence confirms what is known or else adds it.
"""

from __future__ import annotations

import os
from bisect import bisect_right
from collections import Counter
from typing import Literal

from forktail.recording.load.contents import Contents, Fields
from forktail.recording.tree.launchers import hosted_name, names_launcher
from forktail.recording.tree.strangers import Testimony, count_strangers

_SCAN_HELPER = "forktail-scan"
_NAME_LIMIT = 15

_BY_ATTACH = 2  # beside 0 and 1 in an image's `by_exec`

# The evidence of one birth comes in this order. One that does not go further is a reused pid.
_SEEN, _NOTICED, _FORKED, _RUNNING = range(4)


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
        if name and not any(name in (known, known[:_NAME_LIMIT]) for known in self.names):
            self.names.append(name)


class Life:
    """A pid, from its fork to its exit."""

    current: Node

    def __init__(self, pid: int, born: int, stage: int) -> None:
        self.pid = self.ns_pid = pid
        self.born = born
        self.stage = stage
        self.attempt: Fields | None = None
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


class Lineage:
    def __init__(self, contents: Contents) -> None:
        self._nodes: list[Node] = []
        self._by_pid: dict[int, Life] = {}
        self._by_ns_pid: dict[int, Life] = {}
        self._by_image: dict[int, Node] = {}
        self._nested_pids: set[int] = set()
        self._kernel_denied = bool(contents.start and contents.start["perf_error"])
        self._has_agents = contents.has_heap or contents.has_tracepoints
        self._began = contents.began
        launcher = None
        if (start := contents.start) and start["argv"]:
            life = self._born(start["pid"], None, start["at"], _RUNNING)
            life.attempt = {**start, "path": start["argv"][0], "cause": ""}
            launcher = life.current
        for name, fields in sorted(contents.tasks, key=lambda task: task[1]["at"]):
            if handler := getattr(self, f"_{name}", None):
                handler(fields)
        if not contents.kernel_saw_all:
            for life in [node.life for node in self._nodes]:
                if life.attempt:
                    self._presume_exec(life, life.attempt)
        self._add_the_merely_sampled(contents)
        self._nodes.sort(key=lambda node: node.start)

        for node in self._nodes:
            if node.parent is launcher:
                node.parent = None
        self.nodes = [node for node in self._nodes if node is not launcher and not node.is_scan]
        """Parents come before their children."""
        self._history: dict[int, list[Node]] = {}
        for node in self._nodes:
            if node is not launcher:
                self._history.setdefault(node.life.pid, []).append(node)
        for attach in contents.attaches:
            if attach["cause"] and (refused := self.node_at(attach["pid"], attach["at"])):
                refused.cause, refused.detail = attach["cause"], attach["detail"]

    def node_at(self, pid: int, at: int) -> Node | None:
        """What a pid was at some moment."""
        if not pid or not (nodes := self._history.get(pid)):
            return None
        return nodes[max(bisect_right(nodes, at, key=lambda node: node.start) - 1, 0)]

    def strangers(self) -> Counter[Node]:
        """How many processes each image has started, at least, that are not among the nodes."""
        return count_strangers(self.nodes, {*self._by_pid}, {*self._by_ns_pid, *self._nested_pids})

    def _add_the_merely_sampled(self, contents: Contents) -> None:
        """No sample is dropped because the other evidence of its process was."""
        for batch in (*contents.samples[0], *contents.samples[1]):
            for pid, at, name in zip(batch["pid"], batch["seen"], batch["name"], strict=True):
                if pid not in self._by_pid:
                    life = self._born(pid, None, at, _RUNNING)
                    life.current.add_name(name)

    def _born(self, pid: int, parent: Life | None, at: int, stage: int) -> Life:
        life = self._by_pid[pid] = Life(pid, at, stage)
        life.current = Node(life, parent.current if parent else None, "fork", at)
        self._nodes.append(life.current)
        if parent:
            life.namespace = parent.namespace
        if parent and parent.attempt:
            parent.born_since_attempt.append(life.current)
        return life

    def _exec(self, life: Life, at: int) -> Node:
        node = Node(life, life.current, "exec", at)
        if attempt := life.attempt:
            path = node.path = attempt["path"]
            node.exe = path if path.startswith("/") else None
            node.argv, node.cause = tuple(attempt["argv"]), attempt["cause"]
            node.add_name(os.path.basename(path))
        life.current.successor = node
        life.current, life.attempt, life.stage = node, None, _RUNNING
        self._nodes.append(node)
        return node

    def _presume_exec(self, life: Life, attempt: Fields) -> None:
        """Into a program with no agent, which must be what started any children since."""
        node = self._exec(life, attempt["at"])
        for child in life.born_since_attempt:
            if child.start > node.start:
                child.parent = node
                child.exe, child.argv, child.names = node.exe, node.argv, node.names[-1:]
        life.born_since_attempt.clear()

    def _seen_by(self, observer: Life, pid: int) -> Life | None:
        return observer.namespace.get(pid) if observer.is_nested else self._by_pid.get(pid)

    def _subject(self, fields: Fields, *, may_be_dead: bool = False) -> Life | None:
        """Whom an event is about. A notice gives the pid as its poster sees it."""
        pid = fields["pid"]
        poster = self._by_image.get(fields["image"])
        if pid <= 0:
            return None
        if poster and pid == poster.life.ns_pid:
            return poster.life
        if poster and poster.life.is_nested:
            self._nested_pids.add(pid)
            life = self._seen_by(poster.life, pid)
            return life if (life and life.ended is None) or may_be_dead else None
        life = self._by_pid.get(pid)
        if life and "late" in fields:
            return life
        if poster and (not life or life.reaped or (life.ended is not None and not may_be_dead)):
            return self._born(pid, poster.life, fields["at"], _NOTICED)
        return life

    def _task_fork(self, fields: Fields) -> None:
        poster = self._by_image.get(fields["image"])
        if poster and poster.life.is_nested:
            poster.life.said.has_nested = True
            self._nested_pids.add(fields["pid"])
        if fields["image"] and (not poster or poster.life.is_nested):
            return
        stage = _NOTICED if poster else _FORKED
        life = self._by_pid.get(fields["pid"])
        if life and "late" in fields:
            return
        if life and life.stage < stage and life.ended is None:
            life.stage = stage
        else:
            parent = self._by_pid.get(fields["parent_pid"])
            life = self._born(fields["pid"], parent, fields["at"], stage)
        life.is_announced |= bool(poster)

    def _task_exec(self, fields: Fields) -> None:
        life = self._subject(fields) or self._born(fields["pid"], None, fields["at"], _RUNNING)
        life.ended = None  # when another thread execs, the main one exits first
        self._exec(life, fields["at"]).add_name(fields["name"])

    def _task_seen(self, fields: Fields) -> None:
        pid, exe, at = fields["pid"], fields["exe"] or None, fields["at"]
        life = self._by_pid.get(pid)
        if not life or (life.ended and fields["started"] > life.ended):
            start = min(max(fields["started"], self._began), at)
            life = self._born(pid, self._by_pid.get(fields["parent_pid"]), start, _SEEN)
            if fields["by_exec"] and (not life.current.parent or fields["started"] < self._began):
                life.current.origin, life.current.names = "exec", []
            elif fields["by_exec"]:
                self._exec(life, start).life.stage = _SEEN
            if fields["started"] < self._began:  # its parent's are those of now, not of the fork
                life.current.argv, life.current.names = (), []
            life.current.exe = None
        elif self._shows_exec(life, fields):
            life.ended = None
            self._exec(life, at)
        elif not self._kernel_denied and life.ended and life.status is None:
            life.ended = None  # the kernel only stopped following it
        node = life.current
        if exe and node.exe and exe != node.exe and not self._kernel_denied:
            return  # it has made an exec that the kernel is about to tell of
        life.ns_pid = fields["ns_pid"]
        if not node.image:
            node.exe = exe or node.exe
            if node.origin == "exec" and (not node.argv or not node.names):
                node.argv = tuple(fields["argv"])
            node.argv = node.argv or tuple(fields["argv"])
        node.add_name(fields["name"])

    def _shows_exec(self, life: Life, fields: Fields) -> bool:
        """One that nobody has told of. An agent tells of every exec that it makes or starts in."""
        node = life.current
        if not self._kernel_denied:
            return bool(fields["execed"])
        if self._has_agents and (node.image or node.origin == "fork" or life.attempt):
            is_other = fields["by_exec"] and fields["exe"] not in (node.exe, "")
            return bool(is_other and (life.attempt or not node.image))
        return bool(fields["execed"])

    def _task_binary(self, fields: Fields) -> None:
        if life := self._subject(fields):
            life.current.exe = fields["path"].removesuffix(" (deleted)")

    def _task_name(self, fields: Fields) -> None:
        if life := self._subject(fields):
            life.current.add_name(fields["name"])

    def _task_title(self, fields: Fields) -> None:
        node = self._by_image.get(fields["image"])
        if node and node.is_hosted and names_launcher(fields["title"]):
            return
        if node and not node.successor and fields["title"] != "".join(node.argv[:1])[:127]:
            node.add_name(fields["title"].strip())

    def _task_exit(self, fields: Fields) -> None:
        if life := self._subject(fields):
            life.ended = fields["at"]

    def _task_status(self, fields: Fields) -> None:
        """From the process as it exits, or from the collector."""
        if life := self._subject(fields, may_be_dead=True):
            life.current.spoke |= bool(fields["image"])
            life.status, life.ended = fields["status"], life.ended or fields["at"]
        elif fields["pid"] <= 0 and (poster := self._by_image.get(fields["image"])):
            poster.life.said.has_mute_child = True

    def _task_reaped(self, fields: Fields) -> None:
        """No proof of a new process: a tracer waits for threads, and for others' children too."""
        poster = self._by_image.get(fields["image"])
        if poster and fields.get("counted"):
            if not fields.get("maybe_vforked"):
                poster.life.said.reaped.append((poster, fields["pid"], fields["status"]))
            poster.life.said.shared += fields.get("shared", 0)
        if poster and (life := self._seen_by(poster.life, fields["pid"])):
            life.reaped = True
            if fields.get("counted"):
                life.is_counted, life.reaper = True, poster.life
            life.status, life.ended = fields["status"], life.ended or fields["at"]

    def _task_children(self, fields: Fields) -> None:
        if life := self._subject(fields, may_be_dead=True):
            life.current.spoke = True
            life.said.reaped_unseen += [life.current] * fields["reaped"]
            life.said.in_wordexp += fields.get("in_wordexp", 0)
            life.said.failed_spawns += fields.get("failed", 0)
            life.said.shared += fields.get("shared", 0)
            life.said.adopts |= bool(fields.get("adopts", True))
            life.said.left = life.current if fields["left"] else life.said.left

    def _task_adopted(self, fields: Fields) -> None:
        """The collector reaps an orphan. One that made no exec had its parent's agent."""
        life = self._by_pid.get(fields["pid"])
        if not life or life.is_counted or life.is_adopted:
            if not fields["by_exec"]:
                return
            life = self._born(fields["pid"], None, fields["at"], _RUNNING)
        life.is_adopted = True
        is_unannounced = life.current.origin == "fork" and not life.attempt
        if fields["by_exec"] and is_unannounced:
            self._exec(life, life.ended or fields["at"]).add_name(fields["name"])

    def _task_unrecorded(self, fields: Fields) -> None:
        if life := self._subject(fields):
            life.current.cause = fields["cause"]
        elif poster := self._by_image.get(fields["image"]):
            poster.descendants_cause = fields["cause"]
        elif not fields["image"]:  # the collector turned away one that nobody else has told of
            self._born(fields["pid"], None, fields["at"], _RUNNING).current.cause = fields["cause"]

    def _born_nested(self, fields: Fields) -> Life | None:
        """A child spawned in a pid namespace. Its outer pid is 0 unless its own agent gives it."""
        poster = self._by_image.get(fields["image"])
        if not poster or fields["pid"] <= 0 or not self._kernel_denied:
            return None
        life = self._born(0, poster.life, fields["at"], _NOTICED)
        life.ns_pid = fields["pid"]
        self._by_ns_pid[life.ns_pid] = life.namespace[life.ns_pid] = life
        return life

    def _exec_attempt(self, fields: Fields) -> None:
        life = self._subject(fields) or self._born_nested(fields)
        if life and "late" in fields and life.current.origin == "exec" and not life.current.image:
            life.current.cause = fields["cause"]  # the kernel has told of this exec already
        elif life:
            life.attempt = fields

    def _exec_failure(self, fields: Fields) -> None:
        if life := self._subject(fields):
            life.attempt = None

    def _image_start(self, fields: Fields) -> None:
        pid, at = fields["pid"], fields["at"]
        if (
            (nested := self._by_ns_pid.get(fields["ns_pid"]))
            and not nested.pid
            and not nested.reaped
        ):
            nested.pid, self._by_pid[pid] = pid, nested
        life = self._by_pid.get(pid)
        is_attached = fields["by_exec"] == _BY_ATTACH
        by_exec = fields["by_exec"] and not is_attached
        if fields["by_exec"]:
            known = life and life.status is None
        else:
            known = life and not life.reaped and life.current.origin == "fork"
            known = known and life and not life.current.image
        if not life or not known:
            parents = self._by_pid if pid == fields["ns_pid"] else self._by_ns_pid
            life = self._born(pid, parents.get(fields["parent_pid"]), at, _RUNNING)
        node = self._identify_exec(life, fields) if by_exec else life.current
        node.image, node.is_attached = fields["image"], is_attached
        node.add_name(fields["name"])
        if by_exec and (name := hosted_name(fields)):
            node.is_hosted = True
            node.add_name(name)
        life.stage, life.ns_pid = _RUNNING, fields["ns_pid"]
        if life.ns_pid == 1 and life.namespace.get(1) is not life:
            life.namespace = {}
        self._by_ns_pid[life.ns_pid] = life.namespace[life.ns_pid] = life
        self._by_image[fields["image"]] = node

    def _identify_exec(self, life: Life, fields: Fields) -> Node:
        name = os.path.basename(fields["path"])
        node = life.current
        if node.origin != "exec" or node.image:
            tried = life.attempt and os.path.basename(life.attempt["path"])
            # Run as a command, the loader replaces the path but not the name.
            same = not tried or tried == name or tried[:_NAME_LIMIT] == fields["name"]
            if life.attempt and not same:  # a program with no agent came between
                self._presume_exec(life, life.attempt)
            node = self._exec(life, fields["at"])
        life.attempt = None
        node.exe = fields["exe"].removesuffix(" (deleted)") or node.exe
        node.argv = tuple(fields["argv"])
        node.names = [name] if name[:_NAME_LIMIT] == fields["name"] else []
        return node

    def _image_end(self, fields: Fields) -> None:
        node = self._by_image.get(fields["image"])
        if node and not fields["running"] and not node.successor:
            node.life.ended = node.life.ended or fields["at"]
