"""Rebuilds the process tree from four witnesses.

The kernel sees every fork and exec, where perf events are allowed, but no arguments or statuses.
An agent's notices tell of its children and its next exec. An agent that connects tells of itself.
The collector reads /proc, to attach and where perf events are denied, and sees only the present.
Any of them may be missing, so each piece of evidence confirms what is known or else adds it.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from operator import attrgetter
from typing import Any

from forktail.recording.load import tasks
from forktail.recording.load.contents import Contents
from forktail.recording.load.heap import ImageEnd
from forktail.recording.tree.launchers import hosted_name, names_launcher
from forktail.recording.tree.nodes import NAME_LIMIT, Life, Node

# The evidence of one birth comes in this order. One that does not go further is a reused pid.
_SEEN, _NOTICED, _FORKED, _RUNNING = range(4)


class Replay:
    def __init__(self, contents: Contents) -> None:
        self.nodes: list[Node] = []
        """In the order in which they were learnt of."""
        self.launcher: Node | None = None
        """The collector's child, before it made the exec of the command."""
        self._by_pid: dict[int, Life] = {}
        self._by_ns_pid: dict[int, Life] = {}
        self._by_image: dict[int, Node] = {}
        self._nested_pids: set[int] = set()
        self._kernel_denied = bool(contents.perf_error)
        self._has_agents = contents.options.heap or contents.options.rules.are_on
        self._began = contents.run_began
        if launch := contents.launch:
            life = self._born(launch.pid, None, launch.at, _RUNNING)
            life.attempt, self.launcher = launch, life.current
        handlers = self._handlers()
        for event in sorted(contents.tasks, key=attrgetter("at")):
            handlers[type(event)](event)
        if not contents.kernel_saw_all:
            for life in [node.life for node in self.nodes]:
                if life.attempt:
                    self._presume_exec(life, life.attempt)
        self._add_the_merely_sampled(contents)

    def known_pids(self) -> tuple[set[int], set[int]]:
        """Outside and inside other pid namespaces."""
        return {*self._by_pid}, {*self._by_ns_pid, *self._nested_pids}

    def _handlers(self) -> dict[type[tasks.Evidence], Callable[[Any], None]]:
        return {
            tasks.Fork: self._on_fork,
            tasks.Exec: self._on_exec,
            tasks.Sighting: self._on_sighting,
            tasks.Executable: self._on_executable,
            tasks.Rename: self._on_rename,
            tasks.Retitle: self._on_retitle,
            tasks.Exit: self._on_exit,
            tasks.Status: self._on_status,
            tasks.Reaping: self._on_reaping,
            tasks.Children: self._on_children,
            tasks.Adoption: self._on_adoption,
            tasks.Unrecorded: self._on_unrecorded,
            tasks.ExecAttempt: self._on_exec_attempt,
            tasks.ExecFailure: self._on_exec_failure,
            tasks.ImageStart: self._on_image_start,
            ImageEnd: self._on_image_end,
        }

    def _add_the_merely_sampled(self, contents: Contents) -> None:
        """No sample is dropped because the other evidence of its process was."""
        for batch in (*contents.samples[0], *contents.samples[1]):
            for pid, at, name in zip(batch.pid, batch.seen, batch.name, strict=True):
                if pid not in self._by_pid:
                    life = self._born(pid, None, at, _RUNNING)
                    life.current.add_name(name)

    def _born(self, pid: int, parent: Life | None, at: int, stage: int) -> Life:
        life = self._by_pid[pid] = Life(pid, at, stage)
        life.current = Node(life, parent.current if parent else None, "fork", at)
        self.nodes.append(life.current)
        if parent:
            life.namespace = parent.namespace
        if parent and parent.attempt:
            parent.born_since_attempt.append(life.current)
        return life

    def _exec(self, life: Life, at: int) -> Node:
        node = Node(life, life.current, "exec", at)
        if attempt := life.attempt:
            path = node.path = attempt.path
            node.exe = path if path.startswith("/") else None
            node.argv, node.cause = attempt.argv, attempt.cause
            node.add_name(os.path.basename(path))
        life.current.successor = node
        life.current, life.attempt, life.stage = node, None, _RUNNING
        self.nodes.append(node)
        return node

    def _presume_exec(self, life: Life, attempt: tasks.ExecAttempt) -> None:
        """Into a program with no agent, which must be what started any children since."""
        node = self._exec(life, attempt.at)
        for child in life.born_since_attempt:
            if child.start > node.start:
                child.parent = node
                child.exe, child.argv, child.names = node.exe, node.argv, node.names[-1:]
        life.born_since_attempt.clear()

    def _seen_by(self, observer: Life, pid: int) -> Life | None:
        return observer.namespace.get(pid) if observer.is_nested else self._by_pid.get(pid)

    def _subject(self, event: tasks.Notice, *, may_be_dead: bool = False) -> Life | None:
        """Whom an event is about. A notice gives the pid as its poster sees it."""
        pid = event.pid
        poster = self._by_image.get(event.image)
        if pid <= 0:
            return None
        if poster and pid == poster.life.ns_pid:
            return poster.life
        if poster and poster.life.is_nested:
            self._nested_pids.add(pid)
            life = self._seen_by(poster.life, pid)
            return life if (life and life.ended is None) or may_be_dead else None
        life = self._by_pid.get(pid)
        if life and event.late:
            return life
        if poster and (not life or life.reaped or (life.ended is not None and not may_be_dead)):
            return self._born(pid, poster.life, event.at, _NOTICED)
        return life

    def _on_fork(self, event: tasks.Fork) -> None:
        poster = self._by_image.get(event.image)
        if poster and poster.life.is_nested:
            poster.life.said.has_nested = True
            self._nested_pids.add(event.pid)
        if event.image and (not poster or poster.life.is_nested):
            return
        stage = _NOTICED if poster else _FORKED
        life = self._by_pid.get(event.pid)
        if life and event.late:
            return
        if life and life.stage < stage and life.ended is None:
            life.stage = stage
        else:
            parent = self._by_pid.get(event.parent_pid)
            life = self._born(event.pid, parent, event.at, stage)
        life.is_announced |= bool(poster)

    def _on_exec(self, event: tasks.Exec) -> None:
        life = self._subject(event) or self._born(event.pid, None, event.at, _RUNNING)
        life.ended = None  # when another thread execs, the main one exits first
        self._exec(life, event.at).add_name(event.name)

    def _on_sighting(self, event: tasks.Sighting) -> None:
        pid, exe, at = event.pid, event.exe or None, event.at
        life = self._by_pid.get(pid)
        if not life or (life.ended and event.started > life.ended):
            start = min(max(event.started, self._began), at)
            life = self._born(pid, self._by_pid.get(event.parent_pid), start, _SEEN)
            if event.by_exec and (not life.current.parent or event.started < self._began):
                life.current.origin, life.current.names = "exec", []
            elif event.by_exec:
                self._exec(life, start).life.stage = _SEEN
            if event.started < self._began:  # its parent's are those of now, not of the fork
                life.current.argv, life.current.names = (), []
            if event.by_exec or event.started < self._began:  # or else it has its parent's
                life.current.exe = None
        elif self._shows_exec(life, event):
            life.ended = None
            self._exec(life, at)
        elif not self._kernel_denied and life.ended and life.status is None:
            life.ended = None  # the kernel only stopped following it
        node = life.current
        if exe and node.exe and exe != node.exe and not self._kernel_denied:
            return  # it has made an exec that the kernel is about to tell of
        life.ns_pid = event.ns_pid
        if not node.image:
            node.exe = exe or node.exe
            if node.origin == "exec" and (not node.argv or not node.names):
                node.argv = event.argv
            node.argv = node.argv or event.argv
        node.add_name(event.name)

    def _shows_exec(self, life: Life, event: tasks.Sighting) -> bool:
        """One that nobody has told of. An agent tells of every exec that it makes or starts in."""
        node = life.current
        if not self._kernel_denied:
            return event.execed
        if self._has_agents and (node.image or node.origin == "fork" or life.attempt):
            is_other = event.by_exec and event.exe not in (node.exe, "")
            return bool(is_other and (life.attempt or not node.image))
        return event.execed

    def _on_executable(self, event: tasks.Executable) -> None:
        if life := self._subject(event):
            life.current.exe = event.exe

    def _on_rename(self, event: tasks.Rename) -> None:
        if life := self._subject(event):
            life.current.add_name(event.name)

    def _on_retitle(self, event: tasks.Retitle) -> None:
        node = self._by_image.get(event.image)
        if node and node.is_hosted and names_launcher(event.title):
            return
        if node and not node.successor and event.title != "".join(node.argv[:1])[:127]:
            node.add_name(event.title.strip())

    def _on_exit(self, event: tasks.Exit) -> None:
        if life := self._subject(event):
            life.ended = event.at

    def _on_status(self, event: tasks.Status) -> None:
        if life := self._subject(event, may_be_dead=True):
            life.current.spoke |= bool(event.image)
            life.status, life.ended = event.status, life.ended or event.at
        elif event.pid <= 0 and (poster := self._by_image.get(event.image)):
            poster.life.said.has_mute_child = True

    def _on_reaping(self, event: tasks.Reaping) -> None:
        """No proof of a new process: a tracer waits for threads, and for others' children too."""
        poster = self._by_image.get(event.image)
        if poster and event.counted:
            if not event.maybe_vforked:
                poster.life.said.reaped.append((poster, event.pid, event.status))
            poster.life.said.shared += event.shared
        if poster and (life := self._seen_by(poster.life, event.pid)):
            life.reaped = True
            if event.counted:
                life.is_counted, life.reaper = True, poster.life
            life.status, life.ended = event.status, life.ended or event.at

    def _on_children(self, event: tasks.Children) -> None:
        if life := self._subject(event, may_be_dead=True):
            life.current.spoke = True
            life.said.reaped_unseen += [life.current] * event.reaped
            life.said.in_wordexp += event.in_wordexp
            life.said.failed_spawns += event.failed
            life.said.shared += event.shared
            life.said.adopts |= event.adopts
            life.said.left = life.current if event.left else life.said.left

    def _on_adoption(self, event: tasks.Adoption) -> None:
        """The collector reaps an orphan. One that made no exec had its parent's agent."""
        life = self._by_pid.get(event.pid)
        if not life or life.is_counted or life.is_adopted:
            if not event.by_exec:
                return
            life = self._born(event.pid, None, event.at, _RUNNING)
        life.is_adopted = True
        is_unannounced = life.current.origin == "fork" and not life.attempt
        if event.by_exec and is_unannounced:
            self._exec(life, life.ended or event.at).add_name(event.name)

    def _on_unrecorded(self, event: tasks.Unrecorded) -> None:
        if life := self._subject(event):
            life.current.cause = event.cause
        elif poster := self._by_image.get(event.image):
            poster.descendants_cause = event.cause
        elif not event.image:  # the collector turned away one that nobody else has told of
            self._born(event.pid, None, event.at, _RUNNING).current.cause = event.cause

    def _born_nested(self, event: tasks.ExecAttempt) -> Life | None:
        """A child spawned in a pid namespace. Its outer pid is 0 unless its own agent gives it."""
        poster = self._by_image.get(event.image)
        if not poster or event.pid <= 0 or not self._kernel_denied:
            return None
        life = self._born(0, poster.life, event.at, _NOTICED)
        life.ns_pid = event.pid
        self._by_ns_pid[life.ns_pid] = life.namespace[life.ns_pid] = life
        return life

    def _on_exec_attempt(self, event: tasks.ExecAttempt) -> None:
        life = self._subject(event) or self._born_nested(event)
        if life and event.late and life.current.origin == "exec" and not life.current.image:
            life.current.cause = event.cause  # the kernel has told of this exec already
        elif life:
            life.attempt = event

    def _on_exec_failure(self, event: tasks.ExecFailure) -> None:
        if life := self._subject(event):
            life.attempt = None

    def _on_image_start(self, event: tasks.ImageStart) -> None:
        pid, at = event.pid, event.at
        if (nested := self._by_ns_pid.get(event.ns_pid)) and not nested.pid and not nested.reaped:
            nested.pid, self._by_pid[pid] = pid, nested
        life = self._by_pid.get(pid)
        if event.by_exec or event.by_attach:
            known = life and life.status is None
        else:
            known = life and not life.reaped and life.current.origin == "fork"
            known = known and life and not life.current.image
        if not life or not known:
            parents = self._by_pid if pid == event.ns_pid else self._by_ns_pid
            life = self._born(pid, parents.get(event.parent_pid), at, _RUNNING)
        node = self._identify_exec(life, event) if event.by_exec else life.current
        node.image, node.is_attached = event.image, event.by_attach
        node.add_name(event.name)
        if event.by_exec and (name := hosted_name(event)):
            node.is_hosted = True
            node.add_name(name)
        life.stage, life.ns_pid = _RUNNING, event.ns_pid
        if life.ns_pid == 1 and life.namespace.get(1) is not life:
            life.namespace = {}
        self._by_ns_pid[life.ns_pid] = life.namespace[life.ns_pid] = life
        self._by_image[event.image] = node

    def _identify_exec(self, life: Life, event: tasks.ImageStart) -> Node:
        name = os.path.basename(event.path)
        node = life.current
        if node.origin != "exec" or node.image:
            tried = life.attempt and os.path.basename(life.attempt.path)
            # Run as a command, the loader replaces the path but not the name.
            same = not tried or tried == name or tried[:NAME_LIMIT] == event.name
            if life.attempt and not same:  # a program with no agent came between
                self._presume_exec(life, life.attempt)
            node = self._exec(life, event.at)
        life.attempt = None
        node.exe = event.exe or node.exe
        node.argv = event.argv
        node.names = [name] if name[:NAME_LIMIT] == event.name else []
        return node

    def _on_image_end(self, event: ImageEnd) -> None:
        node = self._by_image.get(event.image)
        if node and not event.running and not node.successor:
            node.life.ended = node.life.ended or event.at
