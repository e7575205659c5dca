"""Turns the lineage into processes, and says for each what is missing from its heap and why."""

from __future__ import annotations

import errno
import os
from collections import Counter
from collections.abc import Callable

from forktail.model.gaps import Gap, Subject, explain
from forktail.model.processes import End, HeapState, Process, selects, signal_name
from forktail.recording.heap.image import ImageHeap
from forktail.recording.heap.images import ImageHeaps
from forktail.recording.load.contents import Contents
from forktail.recording.tree.executables import loader_runs_nothing
from forktail.recording.tree.launchers import launcher_kind, possible_guests
from forktail.recording.tree.lineage import Lineage
from forktail.recording.tree.nodes import Node
from forktail.recording.tree.scripts import script_gaps

_SURVIVE_EXEC = {
    "agent-unreadable",
    "seccomp",
    "file-size-limit",
    "descriptor-limit",
    "memory-limit",
    "other-recording",
    "no-shared-file",
}
_PERF_IS_TOO_OLD = (errno.ENOSYS, errno.EINVAL, errno.E2BIG)
_BLIND_SPOTS = ("late-start", "deepbind", "crowded-out", "stripped-malloc")


class Census:
    """`diagnose` gives the gap code for an executable that the agent did not enter."""

    def __init__(
        self, contents: Contents, images: ImageHeaps, diagnose: Callable[[str | None], str]
    ) -> None:
        self.processes: list[Process] = []
        self.gaps: list[Gap] = []
        self.heaps: dict[str, ImageHeap] = {}
        """Of the processes whose heap is recorded and judged."""
        self._contents = contents
        self._diagnose = diagnose
        self._images = images
        self._options = contents.options
        self._obstacles: dict[Node, str] = {}

        self.lineage = Lineage(contents)
        nodes = self._followed(self.lineage.nodes)
        self.ids = {node: f"p{number}" for number, node in enumerate(nodes, 1)}
        self._matched: set[str] = set()
        follows_all = self._options.follow_fork and self._options.follow_exec
        self._looks_for_strangers = (
            contents.tells_of_children
            and contents.options.heap
            and follows_all
            and not (contents.kernel_saw_all or contents.tasks_lost)
        )
        self._strangers = self.lineage.strangers() if self._looks_for_strangers else Counter()
        for node in nodes:
            self.processes.append(self._describe(node))
        only = dict.fromkeys(self._options.only)
        self.idle_selectors = [selector for selector in only if selector not in self._matched]
        """Those of --only that match no process that was followed."""
        self.gaps += script_gaps(self.processes, list(only))

    def _is_unfollowed_exec(self, node: Node) -> bool:
        return not self._options.follow_exec and node.origin == "exec" and node.parent is not None

    def _followed(self, nodes: list[Node]) -> list[Node]:
        """An exec that is not followed stays as a leaf, so that its parent's end can name it."""
        kept: dict[Node, None] = {}
        for node in nodes:
            parent = node.parent
            if parent and (parent not in kept or self._is_unfollowed_exec(parent)):
                continue
            if self._options.follow_fork or not parent or parent.life is node.life:
                kept[node] = None
        return list(kept)

    def _select(self, node: Node) -> bool:
        """A launcher whose program has no agent stands for that program, for --only."""

        def matching(selectors: tuple[str, ...], names: list[str]) -> list[str]:
            identity = (self.ids[node], node.life.pid, node.exe, names)
            return [each for each in selectors if selects(each, *identity)]

        if self._is_unfollowed_exec(node):
            return False
        chosen = not self._options.only
        if not chosen:
            hides_guest = not node.is_hosted and launcher_kind(node.exe or node.path)
            guests = possible_guests(node.argv) if hides_guest else []
            self._matched.update(chosen_by := matching(self._options.only, node.names + guests))
            chosen = bool(chosen_by)
        return chosen and not matching(self._options.skip, node.names)

    def _end(self, node: Node) -> End | None:
        status = node.life.status
        if node.successor in self.ids:
            return End(exec=self.ids[node.successor])
        if status is None or node.successor:
            return None
        if os.WIFSIGNALED(status):
            return End(signal=os.WTERMSIG(status))
        return End(code=os.WEXITSTATUS(status))

    def _describe(self, node: Node) -> Process:
        epoch = self._contents.epoch_ns
        ended = node.successor.start if node.successor else node.life.ended
        end, start = self._end(node), node.start
        if (rotated := self._contents.rotated) and rotated.continues:
            start = max(start, self._contents.began)
            ended = ended and max(ended, start)
        return Process(
            id=self.ids[node],
            parent=self.ids.get(node.parent) if node.parent else None,
            pid=node.life.pid,
            ns_pid=node.life.ns_pid,
            exe=node.exe,
            argv=node.argv,
            names=tuple(node.names),
            end=end,
            origin=node.origin,
            start_ns=start + epoch,
            end_ns=None if ended is None else ended + epoch,
            heap=self._judge(node, end) if self._options.heap else self._pass_over(node),
        )

    def obstacle(self, node: Node) -> str:
        """Why the heap of an image is not recorded, or ""."""
        launcher = "" if node.is_hosted else launcher_kind(node.exe or node.path)
        if launcher in ("emulator", "valgrind"):
            return launcher
        if node.image:
            end = self._images[node.image].end
            cause = end.heap_cause if end else ""
            return "late-start" if cause == "skipped" else cause
        if node.cause:
            return node.cause
        parent = node.parent
        inherited = self._obstacles.get(parent, "") if parent else ""
        if node.origin == "exec":
            code = self._diagnose(node.exe or node.path)
            if code == "loader" and loader_runs_nothing(node.argv):
                return ""
            return inherited if code == "no-agent" and inherited in _SURVIVE_EXEC else code
        # A fork child that never allocates has no segment. One that could not get a segment says so
        # in its parent's, unless that is gone.
        if inherited:
            return inherited
        if parent and parent.descendants_cause and not node.spoke:
            return parent.descendants_cause
        if self._contents.tasks_lost and not node.successor:  # its word may be among the lost
            return "unconfirmed:lost"
        parent_ended = parent and (
            parent.successor.start if parent.successor else parent.life.ended
        )
        if node.spoke or node.successor or not parent_ended:
            return ""
        return "unconfirmed" if parent_ended < (node.life.ended or parent_ended + 1) else ""

    def _gap(self, node: Node, what: Subject, code: str) -> Gap:
        return explain(self.ids[node], what, code, None, node.detail if code == node.cause else "")

    def _pass_over(self, node: Node) -> HeapState:
        """With the heap recorded, its gap would say why a process has no tracepoints either."""
        if self._options.rules.need_agent and not node.image and not self._is_unfollowed_exec(node):
            obstacle = node.cause or (self.obstacle(node) if node.origin == "exec" else "")
            self.gaps += [self._gap(node, "events", obstacle)] if obstacle else []
        return "skipped"

    def _judge(self, node: Node, end: End | None) -> HeapState:
        id = self.ids[node]
        obstacle = self._obstacles[node] = self.obstacle(node)
        if node.descendants_cause and not self._contents.kernel_saw_all:
            self.gaps.append(
                explain(
                    id,
                    "processes",
                    "unseen-children",
                    None,
                    explain(id, "heap", node.descendants_cause).reason,
                )
            )
        elif count := self._strangers[node]:
            self.gaps.append(explain(id, "processes", "unseen-children:unknown", count))
        if not self._select(node):
            return "skipped"
        if obstacle:
            on_its_way_to_exec = node.origin == "fork" and node.successor and not node.cause
            if not on_its_way_to_exec:  # its parent's gap says it all
                self.gaps.append(self._gap(node, "heap", obstacle))
            return "missing"
        if node.image:
            heap = self.heaps[id] = self._images[node.image]
            if node.is_attached and node.start > self._contents.run_began:
                self.gaps.append(explain(id, "heap", "late-entry"))
            self.gaps += _heap_gaps(id, heap)
            if not self._contents.heap_sample_bytes:
                unscanned = _scan_gaps(id, heap, end, self._contents.tells_of_errors)
                self.gaps += unscanned or self._exec_gaps(node, heap)
        return "recorded"

    def _exec_gaps(self, node: Node, heap: ImageHeap) -> list[Gap]:
        """An image that held nothing needs no scan. But if libc saw no end of it, another program
        may have taken its place."""
        is_told = heap.scanned or node.spoke or node.successor or (heap.end and heap.end.scan_cause)
        if is_told or not (self._looks_for_strangers and node.life.has_exited_normally):
            return []
        return [explain(self.ids[node], "leak-scan", "not-scanned")]


def _heap_gaps(id: str, heap: ImageHeap) -> list[Gap]:
    gaps = []
    if heap.end and heap.end.dropped:
        gaps.append(explain(id, "heap", "table-full", heap.end.dropped))
    if heap.end and heap.end.blind_cause in _BLIND_SPOTS:
        gaps.append(explain(id, "heap", heap.end.blind_cause))
    return gaps


def _scan_gaps(id: str, heap: ImageHeap, end: End | None, scans_at_signals: bool) -> list[Gap]:
    """An earlier scan's verdicts may stand, but say nothing of what leaked after it."""
    last = heap.end
    if not last:
        return [explain(id, "leak-scan", "cut-short")]
    final_scan = heap.scans[-1] if heap.scans and last.running else None
    if heap.scanned and heap.standing_scan in (None, final_scan):
        return []
    blocks = None if heap.scanned else sum(heap.held("unfreed").blocks)
    if blocks == 0 and not last.running:
        return []
    if last.scanned or (final_scan and not final_scan.cause):
        return [explain(id, "leak-scan", "damaged", blocks)]
    if last.running:
        code = final_scan.cause if final_scan else "still-running"
        return [explain(id, "leak-scan", code, blocks)]
    if end and end.signal and not (scans_at_signals and last.scan_cause):
        name, variant = signal_name(end.signal), "unseen" if scans_at_signals else "old"
        code = "killed" if name == "SIGKILL" else f"killed:{variant}"
        return [explain(id, "leak-scan", code, blocks, name)]
    return [explain(id, "leak-scan", last.scan_cause or "not-scanned", blocks)]


def recording_gaps(contents: Contents, images: ImageHeaps) -> list[Gap]:
    """The gaps that belong to no one process."""
    gaps = []
    what: Subject = (
        "heap" if contents.options.heap else "cpu" if any(contents.samples) else "events"
    )
    if contents.damage:
        first = contents.damage[0]
        file = os.path.join(os.path.dirname(first.file), "trace", os.path.basename(first.file))
        where = f"{file} at byte {first.offset}: {first.cause}"
        gaps.append(explain(None, what, "damaged", len(contents.damage), where))
    if contents.discarded:
        code = "spool-full" if contents.machine.was_streamed else "unwritten"
        subject = "processes" if code == "spool-full" and what != "heap" else what
        gaps.append(explain(None, subject, code, contents.discarded))
    if not contents.whole:
        moments = filter(None, map(images.known_until, images))
        seconds = max(min(moments, default=contents.last_ns) - contents.began, 0) / 1e9
        detail = f"its figures hold up to +{seconds:.1f} s" if contents.has_start else ""
        gaps.append(explain(None, "processes", "cut-short", None, detail))
    if (rotated := contents.rotated) and rotated.missing:
        gaps.append(explain(None, what, "chunks-missing", rotated.missing))
    if rotated and (runs := rotated.earlier_runs):
        span = " to ".join(dict.fromkeys(map(os.path.basename, (runs[0][0], runs[-1][-1]))))
        gaps.append(explain(None, "processes", "earlier-runs", sum(map(len, runs)), span))
    if contents.heap_sample_bytes:
        gaps.append(explain(None, "leak-scan", "sampled"))
    if contents.tasks_lost:
        gaps.append(explain(None, "processes", "notices-lost", contents.tasks_lost))
    if contents.new_cpus:
        numbers = "CPU " + ", ".join(map(str, sorted(contents.new_cpus)))
        gaps.append(explain(None, "processes", "new-cpu", len(contents.new_cpus), numbers))
    if contents.perf_error and not contents.thread_states:
        variant = ":old" * (contents.perf_error in _PERF_IS_TOO_OLD)
        if contents.options.cpu:
            gaps.append(explain(None, "cpu", "polled" + variant))
        if contents.options.heap:
            gaps.append(explain(None, "processes", "no-perf" + variant))
    return gaps
