"""A plan, as the options of a `forktail-collect` that has no Python beside it."""

from __future__ import annotations

from forktail.capture.plan import Plan
from forktail.errors import LaunchError


def _plain(value: object) -> str:
    return f"{value:f}" if isinstance(value, float) else str(value)  # never as 1e-05


def device_arguments(plan: Plan) -> list[str]:
    """All but where the recording goes, and the command."""
    plan.check()
    tracing = plan.tracing
    if tracing.needs_kernel or tracing.usdt_binaries:
        raise LaunchError(
            "kernel: and usdt: tracepoints need Python where they are recorded; "
            "leave them out, or install forktail on the device"
        )
    if plan.records_trace:
        tracing.collector_arguments()  # for its checks, which then need no connection
    is_named = (plan.heap, plan.cpu, plan.trace) != (None, None, None)
    globs = tracing.globs or ["*"] * (is_named and plan.records_trace)
    lists = {"pid": plan.pids, "trace": globs, "trace-stacks": tracing.stacks}
    lists |= {"only": plan.only, "skip": plan.skip}
    values = {
        "cgroup": plan.cgroup,
        "heap-sample": plan.heap_sample,
        "frequency": plan.frequency,
        "sample-buffer": plan.sample_buffer,
        "trace-level": tracing.level,
        "trace-buffer": tracing.buffer_bytes,
        "flight-recorder": tracing.flight_bytes,
        "duration": plan.duration,
        "wait-timeout": plan.wait_timeout,
    }
    switches = {
        "--all": plan.machine,
        "--heap": is_named and plan.records_heap,
        "--cpu": is_named and plan.records_cpu,
        "--off-cpu": plan.off_cpu,
        "--snapshot": plan.snapshot,
        "--no-follow-fork": not plan.follow_fork,
        "--no-follow-exec": not plan.follow_exec,
    }
    return [
        *(f"--{name}={value}" for name, each in lists.items() for value in each),
        *(f"--{name}={_plain(value)}" for name, value in values.items() if value is not None),
        *(switch for switch, wanted in switches.items() if wanted),
    ]
