"""Folded stacks, for flamegraph.pl and inferno: `process;main;leaf value`."""

from __future__ import annotations

import re
from collections import Counter
from functools import cache
from typing import BinaryIO

from forktail.analysis.frame_map import FrameMap
from forktail.analysis.names import function_name
from forktail.exports.job import Job
from forktail.output.exported import Exported
from forktail.wording.text import printable


def _word(name: str) -> str:
    """The format has no escapes. A name must not add a frame or a line, or pass for a count."""
    name = printable(name).replace(";", ":").strip() or "[no name]"
    return re.sub(r"^#| (?=[\d.]+$)", "_", name)


def write(job: Job, file: BinaryIO) -> Exported:
    view, words = job.view(), FrameMap(lambda frame: _word(function_name(frame)))
    root = cache(lambda id: _word(job.process_name(id)))
    sums: Counter[str] = Counter()
    for row in job.watch(view.rows, "Writing stacks"):
        sums[";".join([root(row.process), *reversed(words(row.stack))])] += row.value
    file.writelines(f"{line} {sums[line]}\n".encode() for line in sorted(sums))
    return job.exported(view)
