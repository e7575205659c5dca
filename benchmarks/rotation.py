"""A soak of --rotate and --keep, on a service that starts short processes without end.

Exits with 1 if the disk goes over the limit, or the memory of the collector or the agent grows.
"""

from __future__ import annotations

import argparse
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from harness import FORKTAIL, HERE

import forktail
from forktail.recording.chunks import finished_chunks

_FLAT_KIB = 512


class Reading(NamedTuple):
    rotations: int
    collector_kib: int
    descriptors: int
    program_kib: int
    disk_kib: int


def _kib(pid: int, *parts: str) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return sum(int(size) for part in parts for size in re.findall(rf"{part}:\s*(\d+)", status))


def _read(folder: Path, program: int, collector: int) -> Reading:
    """The collector stands still meanwhile, or du would add up the chunks of different moments."""
    os.kill(collector, signal.SIGSTOP)
    try:
        disk = subprocess.run(["du", "-sk", folder], capture_output=True, check=False).stdout
    finally:
        os.kill(collector, signal.SIGCONT)
    chunks = finished_chunks(folder)
    return Reading(
        int(chunks[-1].name.removeprefix("chunk-")) if chunks else 0,
        _kib(collector, "RssAnon"),
        len(os.listdir(f"/proc/{collector}/fd")),
        _kib(program, "RssAnon", "RssShmem"),
        int(disk.split()[0]),
    )


def _build(folder: Path) -> Path:
    flags = subprocess.check_output([FORKTAIL, "cflags"], text=True).split()
    source, program = HERE / "programs" / "forking_service.c", folder / "service"
    subprocess.run(["cc", "-O2", "-g", *flags, source, "-o", program], check=True)
    return program


def _soak(place: Path, rotations: int, period: str, keep_mib: int, has_cpu: bool) -> bool:
    folder, readings = place / "chunks", list[Reading]()
    command = [FORKTAIL, "record", "-q", "--rotate", period, f"--keep={keep_mib}M", f"-o{folder}"]
    command += [] if has_cpu else ["--heap", "--trace=*"]
    with subprocess.Popen(
        [*command, _build(place)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as record:
        assert record.stdout
        program, collector = map(int, record.stdout.readline().split())
        while not readings or readings[-1].rotations < rotations:
            time.sleep(0.1)
            readings.append(_read(folder, program, collector))
        children = int(record.communicate()[0])

    print("| Rotations | Collector, KiB | Its descriptors | Program and agent, KiB | Disk, KiB |")
    print("|---|---|---|---|---|")
    shown = [next(it for it in readings if it.rotations >= rotations * n / 5) for n in range(1, 6)]
    for each in shown:
        print("| " + " | ".join(f"{figure:,}" for figure in each) + " |")
    most = max(each.disk_kib for each in readings)
    whole = forktail.open(folder)
    turns = [event.fields["turn"] for event in whole.events("soak:turn")]
    print(f"\n{children:,} short processes; at most {most:,} of {keep_mib << 10:,} KiB on disk")
    print(f"Gaps in what was kept: {sorted({gap.code for gap in whole.gaps()})}")
    return (
        most <= keep_mib << 10
        and shown[-1].collector_kib - shown[1].collector_kib < _FLAT_KIB
        and shown[-1].program_kib - shown[1].program_kib < _FLAT_KIB
        and turns == list(range(turns[0], 200 * children))
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rotations", type=int, default=1000)
    parser.add_argument("--period", default="100ms")
    parser.add_argument("--keep", type=int, default=16, help="in MiB")
    parser.add_argument("--no-cpu", dest="cpu", action="store_false")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as place:
        return int(not _soak(Path(place), given.rotations, given.period, given.keep, given.cpu))


if __name__ == "__main__":
    sys.exit(main())
