"""What to record, and the collector's command line for it."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from forktail.capture import targets
from forktail.capture.destination import Destination
from forktail.capture.staging import stage_agent
from forktail.capture.tracing import Tracing
from forktail.errors import LaunchError
from forktail.installation import COLLECTOR, native_file

_DEFAULT_FREQUENCY = 999
_FINEST_TIMER_HZ = 100_000
_COARSEST_SAMPLE = 1 << 30
_SAMPLE_BUFFERS = range(64 << 10, (256 << 20) + 1)


@dataclass(frozen=True, slots=True)
class Plan:
    command: Sequence[str] = ()
    pids: Sequence[int] = ()
    cgroup: str | None = None
    machine: bool = False
    output: str | None = None
    heap: bool | None = None
    cpu: bool | None = None
    trace: bool | None = None
    """With none of the three named, a launch records all and an attach the CPU."""
    heap_sample: int | None = None
    tracing: Tracing = field(default_factory=Tracing)
    off_cpu: bool = False
    snapshot: bool = False
    frequency: int | None = None
    sample_buffer: int | None = None
    only: Sequence[str] = ()
    skip: Sequence[str] = ()
    follow_fork: bool = True
    follow_exec: bool = True
    duration: float | None = None
    wait_timeout: float | None = None
    destination: Destination | None = None
    background: bool = False

    @property
    def _by_default(self) -> bool:
        return not (self.heap or self.heap_sample is not None or self.cpu or self.trace)

    @property
    def records_heap(self) -> bool:
        if self.heap is None:
            return self.heap_sample is not None or (bool(self.command) and self._by_default)
        return self.heap

    @property
    def records_trace(self) -> bool:
        return bool(self.command) and self._by_default if self.trace is None else self.trace

    @property
    def records_cpu(self) -> bool:
        return self._by_default or self.off_cpu if self.cpu is None else self.cpu

    @property
    def needs_agent(self) -> bool:
        for_trace = self.records_trace and (bool(self.command) or self.tracing.needs_agent)
        return self.records_heap or for_trace

    @property
    def name(self) -> str:
        """For the recording's folder."""
        if self.pids:
            return targets.process_status(self.pids[0])["Name"]
        return self.command[0] if self.command else (self.cgroup or "machine").rstrip("/")

    def check(self) -> None:
        named = sum(map(bool, (self.command, self.pids, self.cgroup is not None, self.machine)))
        if not named:
            raise LaunchError("there is no command to record; put it after --, or give -p PID")
        if named > 1:
            raise LaunchError("give only one of a command, -p, --cgroup and --all")
        if self.machine and self.needs_agent:
            raise LaunchError(
                "--all loads nothing into processes; for --heap and --trace, give -p or --cgroup"
            )
        if self.heap_sample is not None and not self.records_heap:
            raise LaunchError("a heap that is not recorded cannot be sampled")
        if self.heap_sample is not None and not 1 <= self.heap_sample <= _COARSEST_SAMPLE:
            raise LaunchError("--heap-sample takes a size from 1 to 1G; 512K suits most programs")
        if not (self.records_heap or self.records_cpu or self.records_trace):
            raise LaunchError("there is nothing to record without the heap, the CPU or tracepoints")
        if self.tracing.has_settings and not self.records_trace:
            raise LaunchError("--flight-recorder and the --trace-* options need --trace")
        if not self.records_heap and (self.only or self.skip):
            raise LaunchError("--only and --skip choose heaps; read one process with --process")
        if not self.records_cpu and (self.frequency is not None or self.off_cpu):
            raise LaunchError("-F and --off-cpu are for CPU samples; add --cpu")
        if self.sample_buffer is not None and not (
            self.records_cpu and self.sample_buffer in _SAMPLE_BUFFERS
        ):
            raise LaunchError("--sample-buffer goes with --cpu, and takes a size from 64K to 256M")

    def _target_arguments(self) -> list[str]:
        if self.cgroup is not None:
            folder = targets.cgroup_folder(self.cgroup)
            return [f"--cgroup={folder}", *(f"--pid={p}" for p in targets.cgroup_members(folder))]
        return [f"--pid={targets.checked_pid(pid)}" for pid in self.pids]

    def _frequency_arguments(self) -> list[str]:
        setting = "kernel.perf_event_max_sample_rate"
        limit = min(targets.kernel_setting(setting) or _FINEST_TIMER_HZ, _FINEST_TIMER_HZ)
        if self.frequency is None:  # a kernel lowers its limit if sampling takes too long
            return [f"--frequency={limit}"] if limit < _DEFAULT_FREQUENCY else []
        if not 1 <= self.frequency <= limit:
            raise LaunchError(
                f"-F {self.frequency} is outside what this kernel allows; give 1 to {limit}"
                + (f", or raise {setting}" if limit < _FINEST_TIMER_HZ else "")
            )
        return [f"--frequency={self.frequency}"]

    def collector_arguments(self) -> list[str]:
        """All but the output folder, the report descriptor and the command."""
        self.check()
        arguments = [native_file(COLLECTOR), *self._target_arguments()]
        arguments += self._frequency_arguments() if self.records_cpu else []
        arguments += [f"--sample-buffer={self.sample_buffer}"] if self.sample_buffer else []
        arguments += self.tracing.collector_arguments() if self.records_trace else []
        arguments += self.destination.collector_arguments() if self.destination else []
        # The exit of pid 1 kills the collector, so an agent must be there to wait for it.
        preloads = self.needs_agent or (self.background and os.getpid() == 1)
        arguments += [f"--preload={stage_agent()}"] if preloads else []
        arguments += [f"--heap-sample={self.heap_sample}"] if self.heap_sample else []
        arguments += [f"--only={selector}" for selector in self.only]
        arguments += [f"--skip={selector}" for selector in self.skip]
        times = {"duration": self.duration, "wait-timeout": self.wait_timeout}
        arguments += [f"--{name}={value}" for name, value in times.items() if value is not None]
        switches = {
            "--no-heap": not self.records_heap,
            "--cpu": self.records_cpu,
            "--off-cpu": self.off_cpu,
            "--all": self.machine,
            "--snapshot": self.snapshot,
            "--select-afterwards": not all(map(_agent_can_match, [*self.only, *self.skip])),
            "--no-follow-fork": not self.follow_fork,
            "--no-follow-exec": not self.follow_exec,
            "--no-perf": bool(os.environ.get("FORKTAIL_NO_PERF")),
        }
        return arguments + [switch for switch, wanted in switches.items() if wanted]


def _agent_can_match(selector: str) -> bool:
    """Not ids, nor titles such as "nginx: worker", which only the collector sees."""
    return not re.search(r"^p?\d*$|[ :;]", selector) and selector.isascii()
