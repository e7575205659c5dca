"""One pass over a recording's trace, which sorts its events by what they are about."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from forktail.ctf import Trace
from forktail.recording.heap.image import ImageHeap
from forktail.recording.load.machine import Machine

Fields = dict[str, Any]

_PREFIX = len("forktail:")
_EVENTS_PER_SWEEP = 4096
_STREAMS = frozenset({"processes", "heap", "cpu", "spare"})


class Contents:
    """Events that are written twice, against damage, appear here once."""

    def __init__(self, trace: Trace, keep_samples_ns: int | None = None) -> None:
        """With `keep_samples_ns`, CPU samples and accounts are forgotten once they are that old."""
        self._keep_samples_ns = keep_samples_ns
        self._once: dict[tuple[str, int, int], Fields] = {}
        self._other_tasks: list[tuple[str, Fields]] = []
        self._ended_streams: set[str] = set()
        self.start: Fields | None = None
        self.end: Fields | None = None
        self.tasks: list[tuple[str, Fields]] = []
        """Evidence of the tree, as event names and fields, in no order."""
        self.tasks_lost = 0
        self.heaps: defaultdict[int, ImageHeap] = defaultdict(ImageHeap)
        self.heap_sample_bytes: int | None = None
        self.attaches: list[Fields] = []
        """Each attempt to load the agent into a running process."""
        self.binaries: dict[int, Fields] = {}
        self.binary_names: set[tuple[int, str]] = set()
        self.rule_texts: dict[int, str] = {}
        self.locations: dict[int, tuple[int, int]] = {}
        """Binary id and offset."""
        self.into_function: dict[int, int] = {}
        """By location, how far it is from the start of its function."""
        self.labels: dict[int, str] = {}
        """By location, a name that no symbol table has."""
        self.samples: tuple[list[Fields], list[Fields]] = ([], [])
        """Batches, on and off the CPU."""
        self.cpu_times: list[Fields] = []
        self.cpu_losses: list[Fields] = []
        self.thread_states: list[Fields] = []
        self.tracepoint_kinds: dict[str, Any] = {}
        """By name, for each that was reached, whether or not it was on."""
        self.tracepoint_totals: dict[tuple[int, int, int], Fields] = {}
        self.event_stacks: dict[int, tuple[int, ...]] = {}
        self.event_losses: list[Fields] = []
        self.new_cpus: set[int] = set()
        """Those that came online, and were not watched."""
        self._has_moves = "forktail:moved_totals" in trace.names
        self.tells_of_children = "forktail:task_children" in trace.names
        """Whether its agents account for their children, as those of earlier releases did not."""
        self.machine = Machine.of(trace.env)
        self.last_ns = 0
        """The time of the last event, on the clock of the `at` fields."""
        self.epoch_ns = int(trace.env.get("forktail_epoch_ns", 0))
        """What to add to an `at` field for a time from the Unix epoch."""
        self.read(trace)

    def _forget_old_samples(self, now: int) -> None:
        if self._keep_samples_ns is None:
            return
        oldest = now - self._keep_samples_ns
        for batches in self.samples:
            batches[:] = [batch for batch in batches if max(batch["at"], default=0) >= oldest]
        before = {each["pid"]: each for each in self.cpu_times if each["at"] < oldest}
        self.cpu_times[:] = [*before.values(), *(t for t in self.cpu_times if t["at"] >= oldest)]

    def heap_known_until(self, heap: ImageHeap) -> int | None:
        """Up to when the sizes of a heap hold, if its end is not in the recording."""
        if heap.end:
            return None
        if not self._has_moves:  # its collector wrote them only on a schedule
            return heap.totals_at or self.began
        return max(heap.behind_since, heap.totals_at or 0) if heap.behind_since else self.last_ns

    def read(self, trace: Trace) -> None:
        """Adds the events of one pass, which must be later than those that are here."""
        lists = {
            "agent_attach": self.attaches,
            "cpu_time": self.cpu_times,
            "events_loss": self.event_losses,
            "cpu_loss": self.cpu_losses,
            "thread_state": self.thread_states,
        }
        event = None
        for number, event in enumerate(trace.events(packed=True), 1):
            if not number % _EVENTS_PER_SWEEP and event.time_ns:
                self._forget_old_samples(event.time_ns - self.epoch_ns)
            name, fields = event.name[_PREFIX:], event.fields
            if name in ImageHeap.EVENTS:
                if name.endswith("totals"):  # they are written as they are read
                    fields = {**fields, "at": (event.time_ns or 0) - self.epoch_ns}
                self.heaps[fields["image"]].add(name, fields)
                if name == "image_end":
                    self._other_tasks.append((name, fields))
            elif name == "image_start":
                self._once[name, fields["image"], 0] = fields
            elif name in lists:
                lists[name].append(fields)
            elif name == "samples":
                self.samples[fields["off_cpu"]].append(fields)
            elif name == "functions":
                self.into_function.update(zip(fields["location"], fields["distance"], strict=True))
            elif name == "tracepoint":
                self.tracepoint_kinds[fields["name"]] = fields["kind"]
            elif name == "tracepoint_totals":  # running totals: the last stands
                self.tracepoint_totals[fields["image"], fields["pid"], fields["number"]] = fields
            elif name == "event_stack":
                self.event_stacks[fields["id"]] = tuple(fields["frames"])
            elif name == "label":
                self.labels[fields["location"]] = fields["name"]
            elif name == "task_seen":
                self._once[name, fields["pid"], fields["at"]] = fields
            elif name.startswith(("task_", "exec_")):
                if not fields["at"] and event.time_ns:  # a seccomp filter kept the clock from it
                    fields = {**fields, "at": event.time_ns - self.epoch_ns, "late": True}
                self._other_tasks.append((name, fields))
            elif name == "tasks_lost":
                self.tasks_lost += fields["count"]
            elif name == "cpu_online":
                self.new_cpus.add(fields["cpu"])
            elif name == "binary":
                self.binaries[fields["id"]] = fields
            elif name == "binary_name":
                self.binary_names.add((fields["binary"], fields["name"]))
            elif name == "rule_text":
                self.rule_texts[fields["id"]] = fields["text"]
            elif name == "locations":
                places = zip(fields["binary"], fields["offset"], strict=True)
                self.locations.update(enumerate(places, fields["first"]))
            elif name == "heap_sampling":
                self.heap_sample_bytes = fields["mean_bytes"] or None
            elif name == "recording_start":
                self.start = fields
            elif name == "recording_end":
                self.end = fields
                self._ended_streams.add(event.stream)
        once = sorted(self._once.items(), key=lambda item: item[0][0])
        self.tasks = self._other_tasks + [(key[0], fields) for key, fields in once]
        if event and event.time_ns:
            self.last_ns = max(self.last_ns, event.time_ns - self.epoch_ns)
        self._forget_old_samples(self.last_ns)
        self.whole = self._ended_streams >= _STREAMS
        self.kernel_saw_all = bool(
            self.start and not self.start["perf_error"] and not (self.tasks_lost or self.new_cpus)
        )
        self.began: int = self.start["at"] if self.start else 0
        self.has_heap = bool(self.start["heap"] if self.start else self.heaps)
        self.has_tracepoints = bool(self.start["rules"] if self.start else self.tracepoint_kinds)
        self.target: str = self.start["target"] if self.start else "launch"
        self.damage = trace.damage
        self.discarded = trace.discarded
