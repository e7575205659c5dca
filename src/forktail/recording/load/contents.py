"""One pass over a recording's trace, which sorts its events by what they are about."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING

from forktail import bulk
from forktail.ctf import Trace
from forktail.recording.load import decode
from forktail.recording.load.binaries import BinaryFile
from forktail.recording.load.counts import Absence, Loss, TracepointKind, TracepointTotals
from forktail.recording.load.cpu import CpuTime, SampleBatch, ThreadState, ThreadWait, thread_wait
from forktail.recording.load.filters import Filter
from forktail.recording.load.heap import HeapEvent, ImageEnd
from forktail.recording.load.machine import Machine
from forktail.recording.load.options import Options, TraceRules
from forktail.recording.load.packed import unpacked
from forktail.recording.load.python import Interpreter, PythonFunction
from forktail.recording.load.tasks import Attach, Evidence, ExecAttempt, ImageStart, Sighting

if TYPE_CHECKING:  # most recordings do without, and open sooner
    from forktail.recording.load.errors import ImageErrors
    from forktail.recording.load.locks import LockEvents
    from forktail.recording.load.rotated import Rotated

_EVENTS_PER_SWEEP = 4096
_MANY_FRAMES = 2_000_000
_VARIABLE, _TLS, _OFFSET = 0x8000 << 48, 0x8001 << 48, (1 << 48) - 1
_STREAMS = frozenset({"processes", "heap", "cpu", "spare"})


class Contents:
    """Events that are written twice, against damage, appear here once."""

    rotated: Rotated | None = None

    def __init__(self, trace: Trace, keep_samples_ns: int | None = None) -> None:
        """With `keep_samples_ns`, CPU samples and accounts are forgotten once they are that old."""
        self._keep_samples_ns = keep_samples_ns
        self._image_starts: dict[int, ImageStart] = {}
        self._sightings: dict[tuple[int, int], Sighting] = {}
        self._other_tasks: list[Evidence] = []
        self._ended_streams: set[str] = set()
        self._stack_frames = 0

        self.machine = Machine.of(trace.env)
        self.epoch_ns = int(trace.env.get("forktail_epoch_ns", 0))
        """What to add to an `at` for a time from the Unix epoch."""
        self.has_start = False
        """If not, it was damaged: `began` is 0, and `options` are told from what is there."""
        self.began = 0
        self.options = Options()
        self.perf_error = 0
        """The errno with which the kernel refused perf events."""
        self.ended: int | None = None
        self.ended_by: str | None = None
        self.last_ns = 0
        """The `at` of the last event."""
        self.tells_of_moves = decode.PREFIX + "moved_totals" in trace.names
        """Whether totals follow large moves. Earlier releases wrote them only on a schedule."""
        self.tells_of_children = decode.PREFIX + "task_children" in trace.names
        """Whether its agents account for their children, as those of earlier releases did not."""
        self.tells_of_errors = decode.PREFIX + "error" in trace.names
        """Whether its agents report crashes and bad frees, and scan at a fatal signal."""
        self.tells_of_holders = decode.PREFIX + "holders" in trace.names
        self.tells_of_locks = decode.PREFIX + "lock" in trace.names

        self.launch: ExecAttempt | None = None
        """The exec of the command."""
        self.tasks: list[Evidence] = []
        """In no order."""
        self.tasks_lost = 0
        self.attaches: list[Attach] = []
        self.new_cpus: set[int] = set()
        """Those that came online, and were not watched."""

        self.new_heap_events: defaultdict[int, list[HeapEvent]] = defaultdict(list)
        """By image and in order. They are of the latest pass only, since most are superseded."""
        self.heap_sample_bytes: int | None = None
        self.rule_texts: dict[int, str] = {}
        self.errors: dict[int, ImageErrors] = {}
        """By image."""

        self.binaries: dict[int, BinaryFile] = {}
        self.binary_names: set[tuple[int, str]] = set()
        self.locations: dict[int, tuple[int, int]] = {}
        """Binary id and offset."""
        self.variables: dict[int, tuple[int, int, bool]] = {}
        """The locations that are in data: a binary, an offset, and whether that is in its TLS."""
        self.into_function: dict[int, int] = {}
        """By location, how far it is from the start of its function."""
        self.labels: dict[int, str] = {}
        """By location, a name that no symbol table has."""
        self.growth: dict[int, list[tuple[int, int, int]]] = {}
        """Of JITs' maps, by binary."""
        self.python_functions: dict[int, PythonFunction] = {}
        self.interpreters: set[Interpreter] = set()

        self.samples: tuple[list[SampleBatch], list[SampleBatch]] = ([], [])
        """On and off the CPU."""
        self.cpu_times: list[CpuTime] = []
        self.cpu_losses: list[Loss] = []
        self.locks: LockEvents | None = None
        self.thread_states: list[ThreadState] = []
        self.thread_waits: list[ThreadWait] = []
        self.gil_holders: set[tuple[int, int]] = set()
        """The time of a snapshot, and a tid that then held a Python interpreter's lock."""

        self.tracepoint_kinds: dict[str, TracepointKind] = {}
        """By name, for each that was reached, whether or not it was on."""
        self.tracepoint_totals: dict[tuple[int, int, int], TracepointTotals] = {}
        self.filters: dict[int, Filter] = {}
        self.event_stacks: dict[int, tuple[int, ...]] = {}
        self.event_losses: list[Loss] = []
        self.absences: list[Absence] = []
        self.read(trace)

    @property
    def run_began(self) -> int:
        """Earlier than `began`, if chunks came before these."""
        return self.rotated.run_began if self.rotated else self.began

    @property
    def whole(self) -> bool:
        return self._ended_streams >= _STREAMS

    @property
    def kernel_saw_all(self) -> bool:
        return self.has_start and not (self.perf_error or self.tasks_lost or self.new_cpus)

    def read(self, trace: Trace) -> None:
        """Adds the events of one pass, which must be later than those that are here."""
        self.new_heap_events = defaultdict(list)
        written = 0
        for number, event in enumerate(trace.events(packed=True), 1):
            written = event.time_ns - self.epoch_ns if event.time_ns else written
            if not number % _EVENTS_PER_SWEEP:
                self._forget_old_samples(written)
            name = event.name[len(decode.PREFIX) :]
            self._add(name, event.fields, written)
            if name == "recording_end":
                self._ended_streams.add(event.stream)
        self.tasks = [*self._other_tasks, *self._image_starts.values(), *self._sightings.values()]
        self.last_ns = max(self.last_ns, written)
        self._forget_old_samples(self.last_ns)
        if not self.has_start:
            self._infer_options()
        self.damage = trace.damage
        self.discarded = trace.discarded

    def _add(self, name: str, fields: decode.Fields, written: int) -> None:
        if read_heap_event := decode.HEAP_EVENTS.get(name):
            if name.endswith(("totals", "counts")):  # they are written as they are read
                fields = fields | {"at": written}
            elif name == "stacks":
                self._stack_frames += len(fields["frames"])
            if self._stack_frames > _MANY_FRAMES:  # columns are most of a large recording
                bulk.narrow_in_place(fields)
            event = read_heap_event(fields)
            self.new_heap_events[fields["image"]].append(event)
            if isinstance(event, ImageEnd):
                self._other_tasks.append(event)
        elif read_notice := decode.NOTICES.get(name):
            if not fields["at"]:  # a seccomp filter kept the clock from it
                fields = fields | {"at": written, "late": True}
            self._other_tasks.append(read_notice(fields))
        else:
            self._add_other(name, unpacked(name, fields) if "packed" in fields else fields)

    def _add_locations(self, fields: decode.Fields) -> None:
        places = zip(fields["binary"], fields["offset"], strict=True)
        for id, place in enumerate(places, fields["first"]):
            if place[1] < _VARIABLE or (tag := place[1] & ~_OFFSET) not in (_VARIABLE, _TLS):
                self.locations[id] = place
            else:
                self.variables[id] = place[0], place[1] & _OFFSET, tag == _TLS

    def _add_other(self, name: str, fields: decode.Fields) -> None:
        match name:
            case "cpu_time":
                self.cpu_times.append(decode.cpu_time(fields))
            case "samples":
                self.samples[fields["off_cpu"]].append(decode.sample_batch(fields))
            case "cpu_loss":
                self.cpu_losses.append(decode.loss(fields))
            case "lock" | "lock_samples" if self._keep_samples_ns is None:
                from forktail.recording.load.locks import LockEvents

                self.locks = self.locks or LockEvents()
                self.locks.add(name, fields)
            case "gil_holder":
                self.gil_holders.add((fields["at"], fields["tid"]))
            case "thread_wait":
                self.thread_waits.append(thread_wait(fields))
            case "thread_state":
                self.thread_states.append(decode.thread_state(fields))

            case "image_start":
                self._image_starts[fields["image"]] = decode.image_start(fields)
            case "task_seen":
                self._sightings[fields["pid"], fields["at"]] = decode.sighting(fields)
            case "agent_attach":
                self.attaches.append(decode.attach(fields))
            case "tasks_lost":
                self.tasks_lost += fields["count"]
            case "cpu_online":
                self.new_cpus.add(fields["cpu"])

            case "binary":
                self.binaries[fields["id"]] = decode.binary(fields)
            case "binary_name":
                self.binary_names.add((fields["binary"], fields["name"]))
            case "locations":
                self._add_locations(fields)
            case "functions":
                self.into_function.update(zip(fields["location"], fields["distance"], strict=True))
            case "generated_growth":
                step = fields["after"], fields["at"], fields["size"]
                self.growth.setdefault(fields["binary"], []).append(step)
            case "python_function":
                self.python_functions[fields["id"]] = decode.python_function(fields)
            case "python_interpreter":
                self.interpreters.add(decode.interpreter(fields))
            case "label":
                self.labels[fields["location"]] = fields["name"]

            case "tracepoint":
                self.tracepoint_kinds[fields["name"]] = fields["kind"]
            case "tracepoint_totals":  # running totals: the last stands
                key = fields["image"], fields["pid"], fields["number"]
                self.tracepoint_totals[key] = decode.tracepoint_totals(fields)
            case "filter":
                self.filters.setdefault(fields["number"], Filter()).describe(fields)
            case "filter_use":
                self.filters.setdefault(fields["number"], Filter()).add_use(fields)
            case "event_stack":
                self.event_stacks[fields["id"]] = tuple(fields["frames"])
            case "tracepoint_absent":
                self.absences.append(Absence(fields["cause"], fields["name"]))
            case "events_loss":
                self.event_losses.append(decode.loss(fields))

            case "error" | "error_thread" | "error_count" | "errors_loss" | "memcheck":
                self._errors_of(fields["image"]).add(name, fields)

            case "rule_text":
                self.rule_texts[fields["id"]] = fields["text"]
            case "heap_sampling":
                self.heap_sample_bytes = fields["mean_bytes"] or None
            case "recording_start":
                self._start(fields)
            case "recording_end":
                self.ended, self.ended_by = fields["at"], fields["reason"]

    def _errors_of(self, image: int) -> ImageErrors:
        if image not in self.errors:
            from forktail.recording.load.errors import ImageErrors

            self.errors[image] = ImageErrors()
        return self.errors[image]

    def _start(self, fields: decode.Fields) -> None:
        self.has_start, self.began, self.perf_error = True, fields["at"], fields["perf_error"]
        self.options = decode.options(fields)
        if command := self.options.command:
            self.launch = ExecAttempt(self.began, 0, fields["pid"], "", command[0], command)

    def _infer_options(self) -> None:
        is_traced = bool(self.tracepoint_kinds)
        self.options = Options(
            heap=self.options.heap or bool(self.new_heap_events),
            memcheck=any(each.checking for each in self.errors.values()),
            rules=TraceRules(are_on=is_traced, need_agent=is_traced),
        )

    def _forget_old_samples(self, now: int) -> None:
        if self._keep_samples_ns is None:
            return
        oldest = now - self._keep_samples_ns
        for batches in self.samples:
            batches[:] = [batch for batch in batches if max(batch.at, default=0) >= oldest]
        before = {each.pid: each for each in self.cpu_times if each.at < oldest}
        self.cpu_times[:] = [*before.values(), *(t for t in self.cpu_times if t.at >= oldest)]
