"""CPU time and waits, by process, stack and time."""

from __future__ import annotations

from itertools import chain

import numpy as np

from forktail.analysis import views
from forktail.html.limits import Limits
from forktail.html.payload import Column, Data, column
from forktail.html.stacks import Stacks
from forktail.html.tree import sums
from forktail.recording import Recording
from forktail.recording.heap.columns import process_index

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


def time_view(recording: Recording, view: views.Definition, stacks: Stacks, limits: Limits) -> Data:
    rows = views.view(recording, view.name, timed=True).rows
    process = column(process_index(row.process) for row in rows)
    stack = stacks.trimmed(row.stack for row in rows)
    counts = column(len(row.times or ()) for row in rows)
    pairs = chain.from_iterable(row.times or () for row in rows)
    time, weight = column(chain.from_iterable(pairs)).reshape(-1, 2).T
    time = np.clip(time - recording.start_ns, 0, recording.end_ns - recording.start_ns)

    keys = {"process": np.repeat(process, counts), "stack": np.repeat(stack, counts)}
    samples = _binned(time, keys, weight, _FINEST_NS, limits.samples)
    title = "CPU time" if view.timeline == "samples" else "time waited"
    data: Data = {
        "samples": stacks.table(view.name, title, samples, samples["value"]),
        "count": len(time),
    }
    if view.timeline == "samples":
        assert recording.sampler
        data["period"] = 10**9 // recording.sampler.frequency
        del keys["stack"]
        data["load"] = _binned(time, keys, weight, _FINEST_LOAD_NS, limits.samples // 2)
        value = column(row.value for row in rows)
        rest = {"process": process, "stack": stack, "value": value}
        rest = {key: values[counts == 0] for key, values in rest.items()}
        data["rest"] = stacks.table("rest", "unsampled time", rest, rest["value"])
    return data
