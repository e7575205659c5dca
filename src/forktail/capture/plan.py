"""What the options mean together, and the collector's command line for them."""

from __future__ import annotations

import os
import re

from forktail.capture import targets, tracing
from forktail.capture.kinds import Route
from forktail.capture.options import TABLE, AllOptions
from forktail.capture.staging import stage_agent
from forktail.errors import LaunchError
from forktail.installation import COLLECTOR, native_file
from forktail.model.tracepoints import is_served_by_kernel

_DEFAULT_FREQUENCY = 999
_FINEST_TIMER_HZ = 100_000


class Plan(AllOptions):
    @property
    def _by_default(self) -> bool:
        """With none of the three parts named, a launch records all and an attach the CPU."""
        return not (self.heap or self._implies_heap or self.cpu or self.trace)

    @property
    def _implies_heap(self) -> bool:
        return self.memcheck or self.holders or self.heap_sample is not None

    @property
    def records_heap(self) -> bool:
        if self.heap is None:
            return self._implies_heap or (bool(self.command) and self._by_default)
        return self.heap

    @property
    def records_trace(self) -> bool:
        return bool(self.command and self._by_default if self.trace is None else self.trace)

    @property
    def records_cpu(self) -> bool:
        return self._by_default or self.off_cpu if self.cpu is None else self.cpu

    @property
    def globs(self) -> tuple[str, ...]:
        return self.trace if isinstance(self.trace, tuple) else ()

    @property
    def needs_kernel_probes(self) -> bool:
        return any(map(is_served_by_kernel, self.globs))

    @property
    def needs_agent(self) -> bool:
        is_all_kernel = all(map(is_served_by_kernel, tracing.wanted(self.globs)))
        for_trace = self.records_trace and (bool(self.command) or not is_all_kernel)
        return self.records_heap or for_trace

    @property
    def is_remote(self) -> bool:
        return self.ssh is not None

    @property
    def is_sent(self) -> bool:
        return self.is_remote or self.to is not None

    @property
    def shares_folder(self) -> bool:
        """With earlier runs, and with other programs."""
        return bool(self.rotate) and not self.is_sent

    @property
    def name(self) -> str:
        """For the recording's folder."""
        if self.command:
            return self.command[0]
        if self.pids and not self.is_remote:
            return targets.process_status(self.pids[0])["Name"]
        return (self.ssh or self.cgroup or "machine").rstrip("/")

    @property
    def folder_pattern(self) -> str | None:
        """A device's current folder is often read-only, and the control socket needs a place."""
        if self.to and self.output is None and not os.access(".", os.W_OK):
            return os.path.join(os.environ.get("TMPDIR") or "/tmp", "forktail-%t-%p")
        return self.output

    def check(self) -> None:
        """Each option has checked its own value; this is for those that do not fit together."""
        named = sum(map(bool, (self.command, self.pids, self.cgroup is not None, self.machine)))
        if not named:
            raise LaunchError("there is no command to record; put it after --, or give -p PID")
        if named > 1:
            raise LaunchError("give only one of a command, -p, --cgroup and --all")
        if self.machine and self.needs_agent:
            raise LaunchError(
                "--all loads nothing into processes; for --heap and --trace, give -p or --cgroup"
            )
        if self.memcheck and self.heap_sample is not None:
            raise LaunchError("--memcheck needs every block; leave --heap-sample out")
        if self.holders and self.heap_sample is not None:
            raise LaunchError("--holders needs every block; leave --heap-sample out")
        if self.memcheck and not self.command:
            raise LaunchError(
                "--memcheck moves blocks, so it cannot attach; launch the command under it"
            )
        if not (self.records_heap or self.records_cpu or self.records_trace):
            raise LaunchError("there is nothing to record without the heap, the CPU or tracepoints")
        if self.is_remote and (self.to or self.background):
            raise LaunchError(
                "--ssh records here, in the foreground; for --to and --background, "
                "run forktail-collect on the device"
            )
        if self.is_remote and (self.needs_kernel_probes or self.usdt_binaries):
            raise LaunchError(
                "kernel: and usdt: tracepoints need Python where they are recorded; "
                "leave them out, or install forktail on the device"
            )
        for name, option in TABLE.items():
            is_given = getattr(self, name) != option.default
            if is_given and option.needs and not getattr(self, option.needs.attribute):
                raise LaunchError(option.needs.refusal)

    def arguments(self, *routes: Route, **instead: object) -> list[str]:
        """The options that take these routes, each by its own flag."""
        options = [option for option in TABLE.values() if option.route in routes]
        values = vars(self) | instead
        return [word for option in options for word in option.arguments(values[option.name])]

    def device_arguments(self) -> list[str]:
        """For a collector that plans for itself: all but the folder, the pipes and the command."""
        self.check()
        if (self.heap, self.cpu, self.trace) == (None, None, None):
            return self.arguments("passed", "planned")
        # No flag turns a part off, so each one that is on is named.
        heap, cpu, trace = self.records_heap, self.records_cpu, self.globs or self.records_trace
        return self.arguments("passed", "planned", heap=heap, cpu=cpu, trace=trace)

    def collector_arguments(self) -> list[str]:
        """For the collector here: all but the folder, the report descriptor and the command."""
        self.check()
        arguments = [native_file(COLLECTOR), *self._target_arguments()]
        arguments += self.arguments("passed", wait_timeout=0 if self.no_wait else self.wait_timeout)
        arguments += self._frequency_arguments() if self.records_cpu else []
        if self.records_trace:
            arguments += tracing.rule_arguments(self.globs, self.trace_level, self.trace_stacks)
        # The exit of pid 1 kills the collector, so an agent must be there to wait for it.
        preloads = self.needs_agent or (self.background and os.getpid() == 1)
        arguments += [f"--preload={stage_agent()}"] if preloads else []
        switches = {
            "--no-heap": not self.records_heap,
            "--cpu": self.records_cpu,
            "--select-afterwards": not all(map(_agent_can_match, [*self.only, *self.skip])),
            "--no-perf": bool(os.environ.get("FORKTAIL_NO_PERF")),
        }
        return arguments + [switch for switch, wanted in switches.items() if wanted]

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


def _agent_can_match(selector: str) -> bool:
    """Not ids, nor titles such as "nginx: worker", which only the collector sees."""
    return not re.search(r"^p?\d*$|[ :;]", selector) and selector.isascii()
