"""CPU time and waits, by thread, stack and time."""

from __future__ import annotations

import numpy as np

from forktail import bulk
from forktail.analysis import views
from forktail.html.limits import Limits
from forktail.html.payload import Column, Data
from forktail.html.stacks import Stacks
from forktail.html.threads import Threads
from forktail.html.tree import sums
from forktail.recording import Recording

_FINEST_NS = 1000
_FINEST_LOAD_NS = 1_000_000


def _binned(time: Column, keys: dict[str, Column], value: Column, step: int, most: int) -> Data:
    """Adds up values by keys and by steps of time, which grow until at most `most` rows remain."""
    shape = [int(each.max(initial=0)) + 1 for each in keys.values()]
    distinct, key = np.unique(np.ravel_multi_index([*keys.values()], shape), return_inverse=True)
    count, time = max(len(distinct), 1), time // step
    while True:
        # With few steps there would be no time range to choose, so more rows are the lesser evil.
        steps = int(time.max(initial=0))
        if steps * count < 1 << 62:
            cells, which = np.unique(time * count + key, return_inverse=True)
            value, (time, key) = sums(which, value, len(cells)), np.divmod(cells, count)
            if len(cells) <= most or steps < 256:
                break
        factor = 8 if steps > 1 << 16 else 2
        step, time = step * factor, time // factor
    found = dict(zip(keys, np.unravel_index(distinct[key], shape), strict=True))
    return found | {"step": step, "time": time, "value": value}


def time_view(
    recording: Recording, view: views.Definition, stacks: Stacks, threads: Threads, limits: Limits
) -> Data:
    rows = views.view(recording, view.name).rows
    assert rows.times
    process, stack, times = bulk.viewed(rows.process), stacks.shown(rows.stack), rows.times()
    row, time, weight = map(bulk.viewed, (times.row, times.time_ns, times.weight_ns))
    time = np.clip(time - recording.start_ns, 0, recording.end_ns - recording.start_ns)

    keys = {"thread": threads.of_rows(rows)[row], "stack": stack[row]}
    samples = _binned(time, keys, weight, _FINEST_NS, limits.samples)
    samples["process"] = threads.processes()[samples["thread"]]
    title = "CPU time" if view.timeline == "samples" else "time waited"
    data: Data = {
        "samples": stacks.table(view.name, title, samples, samples["value"]),
        "count": len(time),
    }
    del samples["process"]  # the page has it from the thread
    if view.timeline == "samples":
        assert recording.sampler
        data["period"] = 10**9 // recording.sampler.frequency
        del keys["stack"]
        data["load"] = _binned(time, keys, weight, _FINEST_LOAD_NS, limits.samples // 2)
        rest = {"process": process, "stack": stack, "value": bulk.viewed(rows.value)}
        rest = {key: np.delete(values, row) for key, values in rest.items()}
        data["rest"] = stacks.table("rest", "unsampled time", rest, rest["value"])
    return data
