"""Folded stacks, for flamegraph.pl and inferno: `process;main;leaf value`."""

from __future__ import annotations

import re
from typing import BinaryIO

from forktail import bulk
from forktail.analysis.names import distinct_name
from forktail.exports.job import Job
from forktail.output.exported import Exported
from forktail.recording.stacks.tree import Keyed
from forktail.wording.text import printable


def _word(name: str) -> str:
    """The format has no escapes. A name must not add a frame or a line, or pass for a count."""
    name = printable(name).replace(";", ":").strip() or "[no name]"
    return re.sub(r"^#| (?=[\d.]+$)", "_", name)


def write(job: Job, file: BinaryIO) -> Exported:
    view = job.view()
    words: Keyed[str] = Keyed()
    roots = bulk.mapped(view.rows.process, lambda it: words.add_keys([_word(job.process_name(it))]))
    in_words = view.rows.stacks.keyed(words, lambda frame: _word(distinct_name(frame)))
    nodes = in_words.below(roots, view.shown)
    same = bulk.grouped(nodes)
    nodes, values = same.firsts(nodes), same.sums(view.rows.value)
    order = bulk.ascending(words.places(nodes, str))
    pieces = words.by_key(lambda word: f";{word}".encode())
    paths = words.spelled(bulk.take(nodes, order), pieces, from_the_root=True)
    lines = zip(paths, job.watch(bulk.take(values, order), "Writing stacks"), strict=True)
    file.writelines(b"%b %d\n" % (path[1:], value) for path, value in lines)
    return job.exported(view)
