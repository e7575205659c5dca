"""A chunk as requests to Pyroscope's push.v1.PusherService.

A chunk always gives the same requests in the same order. That lets a restart go on in the middle
of one, and lets the server know a request that it has had before.
"""

from __future__ import annotations

import gzip
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from forktail import bulk
from forktail.analysis.views import View, available, weighed
from forktail.errors import InputError
from forktail.exports import pprof
from forktail.exports.job import Job
from forktail.exports.wire import message, text
from forktail.model.processes import process_index
from forktail.push import labels
from forktail.recording.masked import MaskedRecording
from forktail.wording.gaps import gap_notes

_NAMES = {"cpu": "process_cpu", "off-cpu": "off_cpu", "allocated": "memory"}
"""By view, Pyroscope's name for its kind of profile."""
# By default the server refuses a profile of over 16,000 samples, and answers 429 for ever to one
# that is over 2 MiB when it is unpacked.
_MOST_ROWS, _MOST_BYTES = 10_000, 1 << 20


class Requests(NamedTuple):
    bodies: list[bytes]
    notes: list[str]
    """On what the chunk lacks."""


def _in_use(job: Job, allocated: View) -> View:
    """What a process held when it exited is no longer in use."""
    recording = job.recording
    running = [process_index(each.id) for each in recording.running()]
    totals = recording.site_totals(job.process)
    totals = totals.where(bulk.among(totals.process, running))
    sites = totals.where(bulk.nonzero(totals.live_bytes)).largest("live_bytes", None)
    definition = replace(allocated.definition, pprof_types=("inuse_objects", "inuse_space"))
    rows = weighed(sites, sites.live_bytes, sites.live_blocks)
    return replace(allocated, definition=definition, rows=rows)


def _profiles(job: Job, view: View, notes: Sequence[str]) -> Iterator[bytes]:
    """Each label of a sample makes a series, of which a server takes few. So there is no pid."""
    recording, rows = job.recording, view.rows
    names: bulk.Numbering[str] = bulk.Numbering()
    name = bulk.mapped(rows.process, lambda index: names[job.process_name(index)])
    alike = bulk.grouped(name, view.shown)
    name, stack = alike.firsts(name), alike.firsts(view.shown)
    values = alike.sums(rows.number), alike.sums(rows.value)
    span, period = (recording.start_ns, recording.end_ns), pprof.period_of(recording, view)

    def encoded(first: int, end: int) -> Iterator[bytes]:
        part, profile = slice(first, end), pprof.Profile(recording, job.process)
        named = (profile.labels({labels.PROCESS: names.keys_in_order[n]}) for n in name[part])
        columns = [each[part] for each in values]
        samples = b"".join(profile.samples(rows.stacks, stack[part], columns, named))
        profile.add_header(pprof.sample_types(view), span, *period, notes)
        whole = b"".join([samples, *profile.parts])
        if len(whole) <= _MOST_BYTES or end - first == 1:
            yield whole
        else:
            yield from encoded(first, middle := (first + end) // 2)
            yield from encoded(middle, end)

    for first in range(0, len(stack), _MOST_ROWS):
        yield from encoded(first, min(first + _MOST_ROWS, len(stack)))


def _request(series: Mapping[str, str], profile: bytes) -> bytes:
    """Of one profile, because the server may store some of a request's and fail for the rest."""
    pairs = (message(1, text(1, key), text(2, value)) for key, value in sorted(series.items()))
    sample = message(2, message(1, gzip.compress(profile, 3, mtime=0)))  # raw_profile
    return message(1, *pairs, sample)  # series, with its labels and samples


def _matches(recording: MaskedRecording, selector: str) -> bool:
    try:
        return bool(recording.tree(selector))
    except InputError:
        return False


def requests(
    recording: MaskedRecording, given: Mapping[str, str], selectors: Sequence[str]
) -> Requests:
    chosen = [each for each in selectors if _matches(recording, each)]
    if selectors and not chosen:
        return Requests([], ["no process of this chunk matches --process"])
    job = Job(recording, process=chosen)
    has_heap = any(each.heap != "skipped" for each in recording.tree(chosen))
    wanted = [
        it for it in available(recording) if it.name in _NAMES and (has_heap or not it.of_heap)
    ]
    views = [job.view(each.name) for each in wanted]
    views += [_in_use(job, each) for each in views if each.definition.of_heap]
    notes = gap_notes(list(dict.fromkeys(gap for each in views for gap in each.gaps)))
    if not wanted:
        notes.append("it has neither CPU samples nor a heap; record with --cpu or --heap")
    # Without __delta__, the server would subtract from each chunk's allocations the last one's.
    common = labels.of_chunk(recording, given) | {"__delta__": "false"}
    bodies = []
    for view in views:
        for number, profile in enumerate(_profiles(job, view, notes), 1):
            part = {labels.PART: str(number)} if number > 1 else {}
            bodies.append(_request(common | part | {"__name__": _NAMES[view.name]}, profile))
    return Requests(bodies, notes)
