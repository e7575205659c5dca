"""The one table of options behind `forktail record`, its `--ssh`, and `forktail.record`.

An entry gives the keyword, the kind (and so the type and default), the flags, the help, the checks
and the route to the collector. Rules about several options at once are in plan.py.
"""

# ruff: noqa: RUF009 (the defaults are descriptors, which ruff sees only within one file)

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any

from forktail.capture.kinds import (
    Bounds,
    Count,
    Files,
    Filters,
    Globs,
    Level,
    Limit,
    Need,
    OnByDefault,
    Option,
    Part,
    Pids,
    Relay,
    Size,
    Switch,
    Text,
    Texts,
    Time,
    Tracepoints,
)

_K, _M, _G = 1 << 10, 1 << 20, 1 << 30

_HEAP = Need("records_heap", "--only and --skip choose heaps; read one process with --process")
_CPU = Need("records_cpu", "-F and --off-cpu are for CPU samples; add --cpu")
_TRACE = Need("records_trace", "--flight-recorder and the --trace-* options need --trace")
_NO_RELAY = "--token-file, --spool and --relay-timeout need --to"
_BAD_SAMPLE_BUFFER = "--sample-buffer goes with --cpu, and takes a size from 64K to 256M"


@dataclass(eq=False, repr=False)
class Options:
    """Those that Python and the command line both take."""

    command: Texts = Texts("COMMAND", None, route="kept")
    _: KW_ONLY
    pids: Pids = Pids(
        "-p --pid PID[,PID]", "Attach to these processes and their descendants.", route="planned"
    )
    cgroup: Text = Text(
        "--cgroup PATH", "Record a cgroup: a service, or a container.", route="planned"
    )
    machine: Switch = Switch("-a --all", "Record the whole machine.")
    output: Text = Text(
        "-o --output DIR", "A new folder; %p is the pid and %t the time.", route="kept"
    )
    heap: Part = Part("--heap", "Record every allocation, and look for leaks.", route="planned")
    heap_sample: Size = Size(
        "--heap-sample",
        "Record one allocation in about this many bytes, such as 512K, and estimate the rest.",
        needs=Need("records_heap", "a heap that is not recorded cannot be sampled"),
        within=Bounds(1, _G, "--heap-sample takes a size from 1 to 1G; 512K suits most programs"),
    )
    memcheck: Switch = Switch(
        "--memcheck",
        "As --heap, and also find overflows and uses after free.",
        needs=Need("records_heap", "a heap that is not recorded cannot be checked"),
    )
    holders: Switch = Switch(
        "--holders",
        "As --heap, and find what holds the memory at every scan, however large the heap.",
        needs=Need("records_heap", "a heap that is not recorded has no holders"),
    )
    cpu: Part = Part("--cpu", "Sample stacks from outside, with nothing injected.", route="planned")
    off_cpu: Switch = Switch("--off-cpu", "Also record where threads wait.", needs=_CPU)
    frequency: Count = Count(
        "-F --frequency HZ", "Samples a second; 999 by default.", route="planned", needs=_CPU
    )
    sample_buffer: Size = Size(
        "--sample-buffer",
        "The kernel's buffer of samples for each CPU; 4M by default, more with a high -F.",
        needs=Need("records_cpu", _BAD_SAMPLE_BUFFER),
        within=Bounds(64 * _K, 256 * _M, _BAD_SAMPLE_BUFFER),
    )
    trace: Tracepoints = Tracepoints(
        "--trace",
        "Record these tracepoints, or with a leading !, leave them out.",
        route="planned",
    )
    trace_level: Level = Level(
        "--trace-level",
        "Only tracepoints from debug, info, warning, error, or one of LTTng's levels upwards.",
        route="planned",
        needs=_TRACE,
    )
    trace_stacks: Globs = Globs(
        "--trace-stacks", "Give these tracepoints' events a stack.", route="planned", needs=_TRACE
    )
    filter: Filters = Filters(
        "--filter",
        "Record only the events for which this is true, as in LTTng: 'status >= 500'. "
        "'GLOB if EXPRESSION' filters only those that match.",
        needs=Need("records_trace", "--filter is for tracepoints; add --trace"),
    )
    trace_buffer: Size = Size(
        "--trace-buffer",
        "How much each process may write ahead of the collector; 128M by default.",
        needs=_TRACE,
        within=Bounds(128 * _K, _G, "--trace-buffer takes a size from 128K to 1G"),
    )
    usdt_binaries: Files = Files(
        "--usdt-binary", "Also look for USDT probes in this program or library.", route="kept"
    )
    usdt_strings: Globs = Globs(
        "--usdt-string",
        "Record these arguments of USDT probes as strings, such as 'usdt:app:open:arg0'.",
        route="kept",
        needs=Need("needs_kernel_probes", "--usdt-string needs its probe; add --trace 'usdt:*'"),
    )
    flight_recorder: Size = Size(
        "--flight-recorder",
        "Keep only the latest events, and write them at a snapshot, a crash and the end.",
        needs=_TRACE,
        within=Bounds(4 * _K, math.inf, "--flight-recorder takes a size of 4K or more"),
    )
    only: Texts = Texts(
        "--only SELECTOR",
        "Record and judge only the heaps of the processes that match: a pid, or a glob such as "
        "'test_*' on the program's path, its base name, or a name that the process has had. The "
        "others stay in the tree, and their descendants are followed.",
        needs=_HEAP,
    )
    skip: Texts = Texts(
        "--skip SELECTOR",
        "Leave out the heaps of the processes that match, as for --only, even if --only matches "
        "them too. Their descendants are still recorded.",
        needs=_HEAP,
    )
    follow_fork: OnByDefault = OnByDefault(
        "--follow-fork/--no-follow-fork", "Follow children (default)."
    )
    follow_exec: OnByDefault = OnByDefault(
        "--follow-exec/--no-follow-exec", "Follow execs (default)."
    )
    duration: Time = Time("--duration", "Stop recording after this long; the command runs on.")
    wait_timeout: Time = Time("--wait-timeout", "How long descendants may outlive the command.")
    rotate: Time = Time(
        "--rotate",
        "Begin a new chunk, which is a recording in a subfolder, this often.",
        within=Bounds(
            0.01, math.inf, "--rotate takes a time of 10ms or more; 1m suits most services"
        ),
    )
    keep: Limit = Limit(
        "--keep",
        "Delete the oldest chunks beyond this size or age, such as 2G or 7d.",
        needs=Need("rotate", "--keep deletes old chunks, so it needs --rotate"),
    )
    ssh: Text = Text("--ssh [USER@]HOST", "Do it on that machine, through ssh.", route="kept")
    ssh_command: Text = Text(
        "--ssh-command COMMAND",
        "ssh with its options, such as 'ssh -p 2222'; by default FORKTAIL_SSH, or ssh.",
        route="kept",
        needs=Need("is_remote", "--ssh-command needs --ssh"),
    )


@dataclass(eq=False, repr=False, kw_only=True)
class AllOptions(Options):
    """With those that `forktail.record` does not take."""

    no_wait: Switch = Switch("--no-wait", "The same as --wait-timeout 0.", route="planned")
    background: Switch = Switch(
        "--background",
        "The command keeps forktail's pid.",
        route="planned",
        needs=Need("command", "--background is for a command that forktail launches"),
    )
    to: Relay = Relay(
        "--to", "Stream to a relay, and keep only what it does not take. -o names the recording."
    )
    # The collector reads the file, so that the token is on no command line.
    token_file: Text = Text(
        "--token-file FILE",
        "The relay's token; by default FORKTAIL_TOKEN.",
        needs=Need("to", _NO_RELAY),
    )
    spool: Size = Size(
        "--spool",
        "How much may wait in memory for the relay; by default 256M, or an eighth of it.",
        needs=Need("is_sent", _NO_RELAY),
        within=Bounds(64 * _K, math.inf, "--spool is too small for a packet; give at least 64K"),
    )
    relay_timeout: Time = Time(
        "--relay-timeout",
        "How long to wait at the end for a relay that makes no progress; 10s by default.",
        needs=Need("is_sent", _NO_RELAY),
    )
    quiet: Switch = Switch("-q --quiet", "Print no summary.", route="planned")
    snapshot: Switch = Switch("--snapshot", None)


TABLE: dict[str, Option[Any, Any]] = {
    name: entry
    for name, entry in (vars(Options) | vars(AllOptions)).items()
    if isinstance(entry, Option)
}
