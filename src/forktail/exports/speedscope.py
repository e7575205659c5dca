"""speedscope's JSON: one profile, with each thread in turn, and its samples in time order."""

from __future__ import annotations

import json
from functools import cache
from itertools import groupby
from operator import itemgetter
from typing import BinaryIO

from forktail import __version__
from forktail.analysis.frame_map import FrameMap
from forktail.analysis.names import function_name
from forktail.analysis.views import Row
from forktail.exports.job import Job
from forktail.output.exported import Exported
from forktail.wording.numbers import counted
from forktail.wording.processes import quoted
from forktail.wording.text import printable

_LAST = 1 << 64


def _in_order(rows: list[Row], stacks: list[str]) -> list[tuple[str, int]]:
    """Neighbours with the same stack are merged."""
    samples = []
    for row, stack in zip(rows, stacks, strict=True):
        process, tid = int(row.process[1:]) if row.process else _LAST, row.tid or _LAST
        for at, weight in row.times or [(0, row.value)]:
            samples.append((process, tid, at, stack, weight))
    samples.sort()
    return [(stack, sum(each[4] for each in run)) for stack, run in groupby(samples, itemgetter(3))]


def write(job: Job, file: BinaryIO) -> Exported:
    view = job.view(timed=True)
    frames: list[dict[str, str]] = []

    @cache
    def index(name: str, source: str | None = None) -> str:
        frames.append({"name": printable(name)} | ({"file": printable(source)} if source else {}))
        return str(len(frames) - 1)

    @cache
    def root(process: str | None, thread: str | None) -> str:
        name = job.process_name(process)
        return index(name) + (
            f",{index(f'[thread {thread}]')}" if thread not in (None, name) else ""
        )

    indexes = FrameMap(lambda frame: index(function_name(frame), frame.file))
    stacks = [
        f"[{root(row.process, row.thread_name)},{','.join(reversed(indexes(row.stack)))}]"
        for row in job.watch(view.rows, "Writing stacks")
    ]
    samples = _in_order(view.rows, stacks)
    subject = quoted(job.recording.command) or job.recording.path
    exported = job.exported(view)
    masked = f" ({counted(exported.masked, 'secret')} masked)" * bool(exported.masked)
    title = printable(f"{subject}: {view.name}{' (estimated)' * view.estimated}{masked}")
    head = {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "exporter": f"forktail@{__version__}",
        "name": title,
        "shared": {"frames": frames},
    }
    profile = {
        "type": "sampled",
        "name": title,
        "unit": "nanoseconds" if view.unit == "ns" else "bytes",
        "startValue": 0,
        "endValue": view.total,
        "weights": [weight for _, weight in samples],
    }
    # Each object is left open, for the samples, which are JSON already.
    first, second = (json.dumps(each, separators=(",", ":"))[:-1] for each in (head, profile))
    file.write(f'{first},"profiles":[{second},"samples":['.encode())
    file.writelines(f"{',' * bool(n)}{stack}".encode() for n, (stack, _) in enumerate(samples))
    file.write(b"]}]}\n")
    return exported
