"""Reads a large LTTng trace with forktail and with babeltrace2, and prints the figures."""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import deque
from pathlib import Path

from harness import FORKTAIL, HERE, Bench, Command, table
from lttng_peer import BLOCKING, Lttng

import forktail

# Debian's bindings are for its own Python.
SYSTEM_PYTHON = "/usr/bin/python3"
# The bindings would need ten minutes for the whole trace.
BINDINGS_EVENTS = 200_000

BINDINGS = f"""
import collections, itertools, sys, bt2
columns = collections.defaultdict(list)
messages = bt2.TraceCollectionMessageIterator(sys.argv[1])
events = (m for m in messages if type(m) is bt2._EventMessageConst)
for message in itertools.islice(events, {BINDINGS_EVENTS}):
    columns["time_ns"].append(message.default_clock_snapshot.ns_from_origin)
    for name, field in message.event.payload_field.items():
        plain = str if name == "path" else (lambda f: [*map(int, f)]) if name == "sizes" else int
        columns[name].append(plain(field))
"""
COLUMNS = """
import sys, forktail
assert len(forktail.open_trace(sys.argv[1]).columns(sys.argv[3])["time_ns"]) == int(sys.argv[2])
"""
ITERATE = """
import sys, forktail
assert sum(1 for _ in forktail.open_trace(sys.argv[1]).events()) == int(sys.argv[2])
"""


def record(folder: Path, events: int) -> Path:
    """With LTTng's default buffers, made to block so that nothing is discarded."""
    lttng, sources = Lttng(folder / "lttng"), HERE / "programs" / "lttng"
    program, trace = lttng.home / "events", lttng.home / "trace"
    build: Command = ["cc", "-O2", "-I", sources, sources / "events.c", "-o", program]
    subprocess.run([*build, "-pthread", "-llttng-ust", "-ldl"], check=True)
    with lttng.daemon(), lttng.session(trace, "bench:*", channel=[BLOCKING]):
        lttng.run([program, str(events)])
    return trace


def silently(*command: str | Path) -> Command:
    return ["sh", "-c", 'exec "$@" >/dev/null', "sh", *command]


def speed(bench: Bench, trace: Path, events: int) -> None:
    peers = Bench(bench.folder, 1).least_cpu(
        {
            "dummy": lambda: bench.run(["babeltrace2", "-o", "dummy", trace]),
            "text": lambda: bench.run(silently("babeltrace2", trace)),
            "bindings": lambda: bench.run([SYSTEM_PYTHON, "-c", BINDINGS, trace]),
        }
    )
    peers["bindings"] *= events / min(events, BINDINGS_EVENTS)
    names = {"dummy": "`babeltrace2 -o dummy`", "text": "`babeltrace2`", "bindings": "`bt2`"}
    columns: Command = [sys.executable, "-c", COLUMNS, trace]
    ours: dict[str, tuple[Command, str]] = {
        "`events --count`": ([FORKTAIL, "events", "--count", trace], "dummy"),
        "`events`": (silently(FORKTAIL, "events", trace), "text"),
        "`events --json`": (silently(FORKTAIL, "events", "--json", trace), "text"),
        "`columns()`": ([*columns, str(events), "*"], "bindings"),
        '`columns("bench:request")`': ([*columns, str(events // 2), "bench:request"], "bindings"),
        "`events()`": ([sys.executable, "-c", ITERATE, trace, str(events)], "bindings"),
    }
    rows = []
    for name, (command, peer) in ours.items():
        cpu = least(bench, command)
        own = [name, f"{cpu:.2f} s", f"{events / cpu / 1e6:.1f}M"]
        rate = f"{events / peers[peer] / 1e6:.3f}M"
        rows.append([*own, names[peer], rate, f"{peers[peer] / cpu:.0f}"])
    heading = ["forktail", "CPU time", "Events/s", "Peer", "Its events/s", "Times as fast"]
    table(f"Reading {events:,} events", heading, rows)


def least(bench: Bench, command: Command) -> float:
    return min(bench.run(command).cpu for _ in range(bench.rounds))


def last_event_ns(trace: forktail.ctf.Trace) -> int:
    """Halves the time, since nothing but the events says when the last one is."""
    low = trace.start_ns or 0
    high = low + 3600 * 10**9
    while high - low > 10**6:
        middle = (low + high) // 2
        found = next(trace.events(begin=middle), None)
        low, high = (middle, high) if found else (low, middle)
    return deque(trace.events(begin=low), 1)[0].time_ns or 0


def seek(bench: Bench, path: Path) -> None:
    trace = forktail.open_trace(path)
    begin = last_event_ns(trace) - 10**6
    since = f"--begin={begin // 10**9}.{begin % 10**9:09}"

    def decoding(begin: int | None) -> float:
        start = time.process_time()
        forktail.open_trace(path).count(begin=begin)
        return time.process_time() - start

    pairs = {
        "`open_trace` and `count()`, without Python's start": [
            min(decoding(each) for _ in range(bench.rounds)) for each in (None, begin)
        ]
    }
    for flags in (["--count"], []):
        command = silently(FORKTAIL, "events", *flags, path)
        name = f"`{' '.join(['events', *flags])}`, whole process"
        pairs[name] = [least(bench, command), least(bench, [*command, since])]
    rows = [
        [name, f"{whole * 1e3:,.0f} ms", f"{end * 1e3:.1f} ms", f"{end / whole:.3f}"]
        for name, (whole, end) in pairs.items()
    ]
    title = f"The last millisecond ({trace.count(begin=begin):,} events)"
    table(title, ["Reader", "Whole trace", "Last millisecond", "Ratio"], rows)


def memory(bench: Bench, trace: Path) -> None:
    output, rows = bench.folder / "repaired", []
    for words in (["events", "--count"], ["events"], ["events", "--json"], ["check"], ["repair"]):
        more = ["-o", str(output)] if words == ["repair"] else []
        child = subprocess.Popen([FORKTAIL, *words, trace, *more], stdout=subprocess.DEVNULL)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        if child.returncode:
            sys.exit(f"forktail {' '.join(words)} failed")
        cpu = f"{usage.ru_utime + usage.ru_stime:.2f} s"
        rows.append([f"`{' '.join(words)}`", cpu, f"{usage.ru_maxrss * 1024 / 1e6:.0f} MB"])
    shutil.rmtree(output)
    table("Memory", ["Command", "CPU time", "Peak RSS"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=20_000_000)
    parser.add_argument("--rounds", type=int, default=3, help="the least CPU time of them counts")
    arguments = parser.parse_args()
    tools = all(map(shutil.which, ("babeltrace2", "lttng", "lttng-sessiond", SYSTEM_PYTHON)))
    if not tools or subprocess.call([SYSTEM_PYTHON, "-c", "import bt2"]):
        sys.exit("install babeltrace2, python3-bt2, lttng-tools and liblttng-ust-dev")
    with tempfile.TemporaryDirectory(prefix="forktail-bench-") as folder:
        bench, events = Bench(Path(folder), arguments.rounds), arguments.events // 4 * 4
        trace = record(bench.folder, events)
        if (found := int(bench.run([FORKTAIL, "events", "--count", trace]).output)) != events:
            sys.exit(f"the trace has {found:,} of {events:,} events")
        size = sum(file.stat().st_size for file in trace.rglob("*") if file.is_file())
        print(f"\nThe trace is {size / 1e6:,.0f} MB.")
        memory(bench, trace)
        speed(bench, trace, events)
        seek(bench, trace)


if __name__ == "__main__":
    main()
