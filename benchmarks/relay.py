"""What a kit needs, and what the relay takes beside lttng-relayd. All is on the loopback."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import NamedTuple

from harness import FORKTAIL, HERE, Bench, Command, main, table
from lttng_peer import BLOCKING, LARGE_BUFFERS
from tracepoints import build, peer

import forktail
from forktail import kit
from forktail.capture.plan import Plan
from forktail.installation import AGENT, COLLECTOR
from forktail.kit.targets import NAMES

EVENTS = 30_000_000
SENDERS, EVENTS_OF_EACH = 100, 200_000

Sender = subprocess.Popen[bytes]


class Relay(NamedTuple):
    pid: int
    address: str
    folder: Path


class Run(NamedTuple):
    seconds: float
    relay_cpu: float
    bytes: int
    lost: int


@contextlib.contextmanager
def our_relay(bench: Bench) -> Iterator[Relay]:
    folder = bench.folder / "relayed"
    command: Command = [FORKTAIL, "relay", "-q", "--listen=127.0.0.1:0", "-o", folder]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as relay:
        try:
            assert relay.stderr
            address = relay.stderr.readline().partition("listening on ")[2].partition(";")[0]
            yield Relay(relay.pid, address, folder)
        finally:
            relay.terminate()


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) << 10


def start_sender(bench: Bench, relay: Relay, name: str, script: str, *flags: str) -> Sender:
    """Without Python, as on a device."""
    (local := bench.folder / name).mkdir()
    arguments = Plan(command=["sh"], trace=True).collector_arguments()
    where = [f"--to={relay.address}", f"--output={local}", *flags]
    pipe = subprocess.PIPE
    command = [*arguments, *where, "--", "sh", "-c", script]
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)


def await_line(sender: Sender) -> None:
    assert sender.stdout
    sender.stdout.readline()


def files_below(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def timed(relay_pid: int, folder: Path, fired: int, action: Callable[[], object]) -> Run:
    """Then counts what has arrived, and clears it away."""
    cpu, start = cpu_seconds(relay_pid), time.perf_counter()
    action()
    seconds, cpu = time.perf_counter() - start, cpu_seconds(relay_pid) - cpu
    size = sum(path.stat().st_size for path in files_below(folder))
    lost = fired - forktail.open_trace(folder).count(name="bench:tick")
    for each in folder.iterdir():
        shutil.rmtree(each)
    return Run(seconds, cpu, size, lost)


def one(bench: Bench) -> None:
    lttng, ticks = peer(bench), f"{build(bench, 'ticks')} 1 {EVENTS}"
    their_ticks: Command = [build(bench, "ticks", "LTTNG"), "1", str(EVENTS)]
    theirs = lttng.home / "relayed"

    def live() -> Run:
        sender = start_sender(bench, relay, "live", f"echo; read go; {ticks}")
        await_line(sender)
        return timed(relay.pid, relay.folder, EVENTS, sender.communicate)

    def backlog() -> Run:
        flags = f"--flight-recorder={1 << 30}", f"--spool={1 << 30}"
        sender = start_sender(bench, relay, "backlog", f"{ticks}; read go", *flags)
        await_line(sender)
        time.sleep(1)  # for the collector to have taken them all
        return timed(relay.pid, relay.folder, EVENTS, sender.communicate)

    def their_live() -> Run:
        def fire() -> None:
            lttng.run(their_ticks)
            lttng.tell("stop")

        with lttng.session(relayd.urls, "bench:*", [*LARGE_BUFFERS, BLOCKING]):
            return timed(relayd.pid, theirs, EVENTS, fire)

    def their_backlog(sync: bool) -> Run:
        def send() -> None:
            lttng.tell("snapshot", "record")
            if sync:  # which forktail's relay does before it acknowledges, and theirs never
                subprocess.run(["sync", "--data", *files_below(theirs)], check=True)

        buffers = ["--subbuf-size=4M", "--num-subbuf=128"]
        with lttng.session(["--snapshot", *relayd.urls], "bench:*", buffers):
            lttng.run(their_ticks)
            return timed(relayd.pid, theirs, EVENTS, send)

    groups: dict[str, dict[str, Callable[[], Run]]] = {
        "as they are fired": {"lttng-relayd": their_live, "forktail": live},
        "from memory": {
            "lttng-relayd": partial(their_backlog, False),
            "lttng-relayd, then sync": partial(their_backlog, True),
            "forktail": backlog,
        },
    }
    rows = []
    with our_relay(bench) as relay, lttng.daemon(), lttng.relay(theirs) as relayd:
        for title, ways in groups.items():
            rounds = [{name: way() for name, way in ways.items()} for _ in range(bench.rounds)]
            rates = []
            for name in ways:
                runs = [each[name] for each in rounds]
                seconds, cpu, size, lost = map(median, zip(*runs, strict=True))
                rates.append((EVENTS - lost) / seconds)
                speed = [f"{rates[-1] / 1e6:.1f}M", f"{size / seconds / 1e6:.0f}"]
                cost = [f"{cpu:.2f} s", f"{max(run.lost for run in runs):,}"]
                rows.append([title, name, *speed, f"{rates[-1] / rates[0]:.2f}", *cost])
    heading = ["Sent", "Relay", "Events/s", "MB/s", "Of LTTng's", "Its CPU time", "Lost, at worst"]
    table(f"One sender, {EVENTS:,} events of two integers", heading, rows)


def many(bench: Bench) -> None:
    script = f"read go; {build(bench, 'ticks')} 1 {EVENTS_OF_EACH}"

    def release() -> None:
        for sender in senders:
            assert sender.stdin
            sender.stdin.close()
        for sender in senders:
            sender.wait()

    with our_relay(bench) as relay:
        senders = [start_sender(bench, relay, f"sender{n}", script) for n in range(SENDERS)]
        deadline = time.monotonic() + 30
        while time.monotonic() < deadline:
            if (connected := len(list(relay.folder.glob("*/*/control")))) == SENDERS:
                break
            time.sleep(0.1)
        run = timed(relay.pid, relay.folder, SENDERS * EVENTS_OF_EACH, release)
        figures = [f"{run.seconds:.1f} s", f"{run.bytes / run.seconds / 1e6:.0f}"]
        figures += [f"{run.relay_cpu:.2f} s", f"{peak_bytes(relay.pid) / 1e6:.0f} MB"]
    heading = ["Connected at once", "Time", "MB/s", "Relay's CPU time", "Its peak RSS", "Lost"]
    title = f"{SENDERS} senders of {EVENTS_OF_EACH:,} events each"
    table(title, heading, [[str(connected), *figures, f"{run.lost:,}"]])


def sizes(_bench: Bench) -> None:
    """The first run builds them, which takes some minutes."""
    rows = []
    for target in (name for name in NAMES if name.endswith("-gnu")):
        files = [Path(kit.build(target), name).stat().st_size for name in (COLLECTOR, AGENT)]
        rows.append([target, *(f"{each / 1e3:.0f} kB" for each in (*files, sum(files)))])
    table("The kits", ["Target", "Collector", "Agent", "Both"], rows)


def family(pid: int) -> list[int]:
    """forktail-collect's own processes: the one that was started, the collector and its witness."""
    children = map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
    own = (c for c in children if os.readlink(f"/proc/{c}/exe").endswith(COLLECTOR))
    return [pid, *(each for child in own for each in family(child))]


def kernel_bytes(pid: int) -> int:
    """Of its perf buffers, which RSS may leave out."""
    rings = re.findall(r"^(\w+)-(\w+) .*perf_event", Path(f"/proc/{pid}/maps").read_text(), re.M)
    return sum(int(end, 16) - int(start, 16) for start, end in rings)


def memory(bench: Bench) -> None:
    """A peak includes what the collector has mapped of the program's buffer."""
    collect = Path(kit.build(f"{os.uname().machine}-gnu"), COLLECTOR)
    ticks, small = f"{build(bench, 'ticks')} 1 {EVENTS}", ["--trace-buffer=1M"]
    perl = f"perl {HERE / 'workloads' / 'hashes.pl'} >/dev/null; echo"
    cases = [
        (f"{EVENTS:,} events", ticks, ["--trace=*", *small], signal.SIGCONT),
        ("The same, with the relay stopped", ticks, ["--trace=*", *small], signal.SIGSTOP),
        ("perl's heap", perl, ["--heap"], signal.SIGCONT),
        ("perl's CPU", perl, ["--cpu", "--sample-buffer=512K"], signal.SIGCONT),
        ("All three of perl", perl, [*small, "--sample-buffer=512K"], signal.SIGCONT),
    ]
    rows = []
    with our_relay(bench) as relay:
        for title, script, flags, relays_state in cases:
            os.kill(relay.pid, relays_state)
            where = [f"--to={relay.address}", "--spool=1M", "--relay-timeout=0"]
            command: Command = [collect, *where, *flags, "sh", "-c", f"{script}; read go"]
            pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
            sender = subprocess.Popen(
                command, cwd=bench.folder, stdin=pipe, stdout=pipe, stderr=nowhere
            )
            await_line(sender)
            time.sleep(0.5)  # for the collector to have taken it all
            *helpers, own = sorted(map(peak_bytes, family(sender.pid)))
            parts = own, sum(helpers), max(map(kernel_bytes, family(sender.pid)))
            rows.append([title, *(f"{each / 1e6:.1f} MB" for each in (*parts, sum(parts)))])
            sender.communicate()
            os.kill(relay.pid, signal.SIGCONT)
    heading = ["Recorded", "Collector's peak RSS", "Its two helpers'", "Perf buffers", "In all"]
    table("Memory, with --spool 1M, --trace-buffer 1M and --sample-buffer 512K", heading, rows)


if __name__ == "__main__":
    sys.exit(main(__doc__, [one, many, sizes, memory]))
