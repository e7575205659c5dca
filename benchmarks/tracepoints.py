"""What tracepoints cost, beside LTTng-UST. Run it on an otherwise idle machine."""

from __future__ import annotations

import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import isnan, nan
from pathlib import Path
from statistics import median

import numpy
from harness import FORKTAIL, HERE, Bench, Command, main, table
from lttng_peer import Lttng

import forktail
from forktail.capture.plan import Plan

EVENTS = 5_000_000
CLOCK_SECONDS = 30
STARTS = 300
STACKS = 1_000_000
PYTHON = """
import forktail, logging, time, timeit
handler, record = forktail.LogHandler(), logging.makeLogRecord({"msg": "Ready", "levelno": 20})
runs = timeit.repeat(%r, timer=time.thread_time, globals=globals(), number=20_000, repeat=7)
print("each", min(runs) / 20_000 * 1e9)
"""


@dataclass(frozen=True)
class Cost:
    ns: float
    bytes: float
    lost: int


def build(bench: Bench, name: str, variant: str = "FORKTAIL") -> Path:
    program, sources = bench.folder / f"{name}-{variant}", HERE / "programs"
    if not program.exists():
        cflags = subprocess.check_output([FORKTAIL, "cflags"], text=True).strip()
        flags = ["-O2", "-g", "-pthread", cflags, f"-I{sources}", f"-D{variant}"]
        flags += ["-llttng-ust", "-ldl"] * (variant == "LTTNG")
        subprocess.run(["cc", sources / f"{name}.c", "-o", program, *flags], check=True)
    return program


def peer(bench: Bench) -> Lttng:
    if not shutil.which("lttng-sessiond"):
        sys.exit("install lttng-tools and liblttng-ust-dev")
    return Lttng(bench.folder / "lttng")


def record(bench: Bench, command: Command, *flags: str, tsc: bool = True) -> str:
    shutil.rmtree(bench.recording, ignore_errors=True)
    variables = ["env", f"FORKTAIL_NO_TSC={'' if tsc else 1}"]
    start: Command = [FORKTAIL, "record", "-q", "-o", bench.recording, *(flags or ["--trace=*"])]
    return bench.run([*variables, *start, "--", *command]).output


def each(output: str) -> float:
    return float(re.findall(r"each (\S+)", output)[0])


def cost(output: str, trace: Path, fired: int) -> Cost:
    kept = forktail.open_trace(trace).count()
    size = sum(path.stat().st_size for path in trace.rglob("*") if path.is_file())
    return Cost(each(output), size / kept, fired - kept)


def enabled(bench: Bench) -> None:
    lttng, rows = peer(bench), []

    def ours(threads: int, tsc: bool) -> Cost:
        output = record(bench, [build(bench, "ticks"), str(threads), str(EVENTS)], tsc=tsc)
        return cost(output, bench.recording / "events", threads * EVENTS)

    def unchanged(threads: int) -> Cost:
        program = build(bench, "ticks", "LTTNG")
        alone: Command = ["env", f"LTTNG_HOME={bench.folder}", program, str(threads), str(EVENTS)]
        return cost(record(bench, alone), bench.recording / "events", threads * EVENTS)

    def theirs(threads: int) -> Cost:
        trace = lttng.home / "trace"
        shutil.rmtree(trace, ignore_errors=True)
        with lttng.session(trace, "bench:*"):
            output = lttng.run([build(bench, "ticks", "LTTNG"), str(threads), str(EVENTS)])
        return cost(output, trace, threads * EVENTS)

    with lttng.daemon():
        for threads in (1, 2):
            ways = {
                "LTTng-UST": partial(theirs, threads),
                "forktail, on LTTng's binary": partial(unchanged, threads),
                "forktail": partial(ours, threads, True),
                "forktail, no TSC": partial(ours, threads, False),
            }
            rounds = [{name: way() for name, way in ways.items()} for _ in range(bench.rounds)]
            ns = {name: median(found[name].ns for found in rounds) for name in ways}
            for name in ways:
                figures = [f"{ns[name]:.1f} ns", f"{ns[name] / ns['LTTng-UST']:.2f}"]
                figures.append(f"{max(found[name].bytes for found in rounds):.2f} B")
                figures.append(f"{max(found[name].lost for found in rounds):,}")
                rows.append([str(threads), name, *figures])
    heading = ["Threads", "Tracer", "Each, median", "Of LTTng's", "On disk", "Lost, at worst"]
    table(f"{EVENTS:,} events of two integers from each thread, at full speed", heading, rows)


def disabled(bench: Bench) -> None:
    def ticks(variant: str = "FORKTAIL", count: int = 200_000_000) -> Command:
        return [build(bench, "ticks", variant), "1", str(count)]

    ways: dict[str, Callable[[], str]] = {
        "The bare loop": lambda: bench.run(ticks("FORKTAIL_DISABLE")).output,
        "forktail, no recorder": lambda: bench.run(ticks()).output,
        "forktail, recording other events": lambda: record(bench, ticks(), "--trace=other:*"),
        "LTTng-UST, no daemon": lambda: peer(bench).run(ticks("LTTNG")),
    }
    rounds = [{name: each(way()) for name, way in ways.items()} for _ in range(bench.rounds)]
    rows = [[name, f"{min(found[name] for found in rounds):,.2f} ns"] for name in ways]
    table("One turn of a loop whose event is off", ["Tracer", "Time"], rows)


def stacks(bench: Bench) -> None:
    lttng = peer(bench)
    trace = lttng.home / "trace"
    arguments = Plan(command=["true"], trace=("*",), trace_stacks=("*",)).collector_arguments()

    def theirs() -> tuple[float, float]:
        shutil.rmtree(trace, ignore_errors=True)
        with lttng.session(trace, "bench:*"):
            return each(lttng.run([build(bench, "ticks", "LTTNG"), "1", str(STACKS)])), nan

    def ours(*command: str | Path) -> tuple[float, float]:
        shutil.rmtree(bench.recording, ignore_errors=True)
        bench.recording.mkdir()
        done = bench.run([*arguments, f"--output={bench.recording}", "--", *command, str(STACKS)])
        if forktail.open_trace(bench.recording / "events").count() != STACKS:
            sys.exit("events were dropped, which would make them look cheap")
        return each(done.output), done.cpu / STACKS * 1e9

    program = build(bench, "event_stacks")
    ways: dict[str, Callable[[], tuple[float, float]]] = {
        "LTTng-UST, with no stack": theirs,
        "The same loop, with its 5 frames": partial(ours, build(bench, "ticks"), "1"),
        "30 frames": partial(ours, program, "deep"),
        "30 frames, 4,096 stacks in turn": partial(ours, program, "varied"),
        "In a coroutine": partial(ours, program, "coroutine"),
        "In a signal handler": partial(ours, program, "handler"),
    }
    with lttng.daemon():
        rounds = [{name: way() for name, way in ways.items()} for _ in range(bench.rounds)]
    plain, rows = median(found["LTTng-UST, with no stack"][0] for found in rounds), []
    for name in ways:
        own, whole = map(median, zip(*(found[name] for found in rounds), strict=True))
        shared = "" if isnan(whole) else f"{whole:,.0f} ns"
        rows.append([name, f"{own:,.0f} ns", f"{own / plain:.2f}", shared])
    heading = ["Event", "Each, median", "Of LTTng's", "With the collector"]
    table(f"{STACKS:,} events of two integers, each with its stack", heading, rows)


def start(bench: Bench) -> None:
    variants = {"No tracepoints": "FORKTAIL_DISABLE", "forktail": "FORKTAIL", "LTTng-UST": "LTTNG"}
    environment = peer(bench).way["env"]

    def once(variant: str) -> int:
        command: Command = [build(bench, "ticks", variant), "1", "1"]
        before = time.perf_counter_ns()
        subprocess.run(command, stdout=subprocess.DEVNULL, env=environment, check=True)
        return time.perf_counter_ns() - before

    rounds = [{name: once(variant) for name, variant in variants.items()} for _ in range(STARTS)]
    rows = [[name, f"{median(each[name] for each in rounds) / 1e3:,.0f} us"] for name in variants]
    table("Start, one event and exit, with no recorder", ["Program", "Median"], rows)


def clock(bench: Bench) -> None:
    rows = []
    for name, tsc in (("The CPU's counter", True), ("clock_gettime", False)):
        record(bench, [build(bench, "stamps"), str(CLOCK_SECONDS)], tsc=tsc)
        trace = forktail.open_trace(bench.recording / "events")
        columns = trace.columns()
        times = columns["time_ns"] - int(trace.env["forktail_epoch_ns"])
        readings = columns["before"].astype(numpy.int64)
        errors = numpy.maximum(readings[:-1] - times[:-1], times[:-1] - readings[1:]).clip(0)
        rows.append([name, f"{len(times):,}", f"{errors.max():,} ns"])
    title = f"How far an event falls outside the clock's readings around it, over {CLOCK_SECONDS} s"
    table(title, ["Stamped by", "Events", "At worst"], rows)


def python(bench: Bench) -> None:
    uses = {
        "event": "forktail.event('bench:tick', i=1, count=2)",
        "event, with text": "forktail.event('bench:request', path='/index.html', seconds=0.25)",
        "log": "forktail.log('warning', 'bench:retry', attempt=2)",
        "counter": "forktail.counter('bench:queue', 7)",
        "LogHandler.emit": "handler.emit(record)",
        "span, which is two events": "with forktail.span('bench:work'): pass",
    }
    rows = []
    for name, use in uses.items():
        command = [sys.executable, "-c", PYTHON % use]
        outputs = [bench.run(command).output, record(bench, command, "--trace=other:*")]
        rows.append([name, *(f"{each(out):,.0f} ns" for out in (*outputs, record(bench, command)))])
    table("From Python", ["Call", "No recorder", "Off", "On"], rows)


if __name__ == "__main__":
    sys.exit(main(__doc__, [enabled, disabled, stacks, start, clock, python]))
