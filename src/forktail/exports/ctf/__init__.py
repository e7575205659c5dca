"""The tracepoints' events as a CTF trace, laid out and named as tools for LTTng-UST expect."""

from __future__ import annotations

import os
import time
from dataclasses import replace
from functools import partial
from itertools import count
from uuid import uuid4

from forktail.errors import InputError
from forktail.exports.ctf.channels import Channel
from forktail.exports.ctf.copying import Copy
from forktail.exports.ctf.metadata import Metadata
from forktail.exports.ctf.stacks import stack_events
from forktail.exports.job import Job
from forktail.masking import Mask
from forktail.output.exported import Exported
from forktail.output.files import folder_written_whole
from forktail.recording import Recording, Selectors
from forktail.recording.masked import for_sharing
from forktail.wording.notes import NO_EVENTS
from forktail.wording.numbers import counted

# Trace Compass chooses the names of events and contexts that it looks for by these four.
_LAYOUT: dict[str, int | str] = {
    "domain": "ust",
    "tracer_name": "lttng-ust",
    "tracer_major": 2,
    "tracer_minor": 13,
    "tracer_buffering_scheme": "uid",
    "recorded_by": "forktail",
}


def write(
    recording: Recording,
    output: str,
    keep_secrets: bool,
    process: Selectors,
    begin_ns: int | None,
    end_ns: int | None,
) -> Exported:
    """`output` is a folder that is new or empty."""
    recording._require("trace")
    source = os.path.realpath(recording.path)
    if os.path.commonpath([source, os.path.realpath(output)]) == source:
        raise InputError(f"{output} is inside the recording; give another -o")
    with folder_written_whole(output, "ust", private=keep_secrets) as folder:
        job = Job(for_sharing(recording, Mask(keep_secrets)), None, process, begin_ns, end_ns)
        for name in ("uid", str(os.stat(source).st_uid), "64-bit", "index"):
            os.mkdir(folder := os.path.join(folder, name), 0o700 if keep_secrets else 0o777)
        return _write_trace(job, os.path.dirname(folder), 0o600 if keep_secrets else 0o666)


def _write_trace(job: Job, folder: str, mode: int) -> Exported:
    recording, uuid, opener = job.recording, uuid4(), partial(os.open, mode=mode)
    trace, numbers = recording.event_trace, count()
    metadata = Metadata(trace, recording.mask)

    def new_channel() -> Channel:
        return Channel(folder, uuid, next(numbers), opener)

    copy = Copy(job, trace, metadata) if trace else None
    if copy:
        copy.run(new_channel)
    origin_ns = copy.origin_ns if copy else recording.start_ns
    if copy and copy.stacks:
        channel = new_channel()
        for clock, event in stack_events(recording, metadata, copy.stacks):
            channel.put(event, clock, clock)
        channel.finish()
    if not os.listdir(os.path.join(folder, "index")):  # readers want a stream, if an empty one
        channel = new_channel()
        channel.clock = max(recording.start_ns - origin_ns, 0)
        channel.finish()

    env = _LAYOUT | _names(job)
    exported = _exported(job, copy)
    env |= {f"forktail_note_{number}": note for number, note in enumerate(exported.notes, 1)}
    with open(os.path.join(folder, "metadata"), "x", encoding="utf-8", opener=opener) as file:
        file.write(metadata.text(uuid, origin_ns, env))
    return exported


def _names(job: Job) -> dict[str, int | str]:
    recording = job.recording
    began = time.gmtime(recording.start_ns // 10**9)
    names = {
        "trace_name": os.path.basename(os.path.abspath(recording.path)),
        "trace_creation_datetime": time.strftime("%Y%m%dT%H%M%S+0000", began),
        "hostname": recording.host,
    }
    return {key: value for key, value in names.items() if value}


def _exported(job: Job, copy: Copy | None) -> Exported:
    gaps = job.recording.gaps(job.process)
    exported = job.exported(gaps=[it for it in gaps if it.what == "events" or it.code == "damaged"])
    events = copy.count if copy else 0
    if not events:
        is_narrowed = copy and (job.process or (job.begin_ns, job.end_ns) != (None, None))
        cause = "no event is of the chosen processes and period" if is_narrowed else NO_EVENTS
        exported.notes.insert(0, f"the export is empty: {cause}")
    if copy and copy.mask.has_zeroed:
        exported.notes.append("a number that is masked is written as 0")
    if copy and copy.left_out:
        exported.notes.append(
            f"{counted(copy.left_out, 'event')} could not be copied, for an unknown type of field "
            "or a time out of order; the export counts them as discarded"
        )
    stacks = f", {counted(len(copy.stacks), 'stack')}" if copy and copy.stacks else ""
    return replace(exported, summary=counted(events, "event") + stacks, totals={"events": events})
