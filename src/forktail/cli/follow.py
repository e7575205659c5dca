"""forktail events --follow"""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Sequence

from forktail.capture.chunk_folders import latest_run
from forktail.capture.control import is_in_progress
from forktail.cli.traces import open_traces, recording_of
from forktail.ctf import Trace

_PAUSE_SECONDS = 0.1


def passes(paths: Sequence[str]) -> Iterator[Trace]:
    """The trace, opened again and again: until its recording has ended, or else until Ctrl-C."""
    folder = recording_of(paths)
    last_ones = 2  # a pass reads what the one before it saw
    read: set[str] = set()  # of finished chunks, which are not worth opening again
    seen: list[str] = []
    while last_ones:
        if folder and not is_in_progress(folder):
            last_ones -= 1
        if folder and latest_run(folder):
            from forktail.recording.load.folder import events_folders, open_events_trace

            if listed := events_folders(folder):
                trace = open_events_trace(folder, without=read)
                read, seen = set(seen), listed[:-1]
                for each in trace.folders:  # a lone one would be called otherwise
                    each.name = os.path.relpath(each.path, folder)
                yield trace
        elif not folder or os.path.exists(os.path.join(folder, "events", "metadata")):
            yield open_traces([os.path.join(folder, "events")] if folder else paths)
        time.sleep(_PAUSE_SECONDS * (last_ones == 2))
