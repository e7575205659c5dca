"""When each of a hotspot's samples was taken."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cache
from itertools import accumulate, pairwise

from forktail.model.cpu import Hotspot
from forktail.recording.cpu.samples import _stacks
from forktail.recording.recording import Recording

Times = list[tuple[int, int]]
"""Each sample's time from the Unix epoch, and the nanoseconds that it stands for."""


def _scaled(times: Times, total: int) -> Times:
    """A hotspot's time is corrected for the real clock speed, and its samples add up to that."""
    raw = sum(weight for _, weight in times)
    if raw in (total, 0):
        return times
    sums = [0, *(part * total // raw for part in accumulate(weight for _, weight in times))]
    return [(at, high - low) for (at, _), (low, high) in zip(times, pairwise(sums), strict=True)]


def sample_times(
    recording: Recording,
    hotspots: Sequence[Hotspot],
    *,
    off_cpu: bool = False,
    begin_ns: int | None = None,
    end_ns: int | None = None,
) -> list[Times]:
    """For each of the `hotspots` that `Recording.hotspots` gave for the same arguments."""
    contents, census, profile = recording._contents, recording._census, recording._profile
    (begin, end), epoch = recording._span(begin_ns, end_ns), contents.epoch_ns
    # The profile makes each stack once, so its identity is a quick key.
    keys = [(h.process, h.tid, h.thread_name, id(h.stack), h.reason) for h in hotspots]
    found: dict[Hashable, Times] = {key: [] for key in keys}

    @cache
    def process_at(pid: int, seen: int) -> str | None:
        node = census.lineage.node_at(pid, seen)
        return census.ids.get(node) if node else None

    for batch in contents.samples[off_cpu]:
        processes = map(process_at, batch.pid, batch.seen)
        threads = list(zip(processes, batch.tid, batch.name, strict=True))
        endings = map(batch.endings.__getitem__, batch.ending)
        stacks = [(id(s), why) for _, s, why in map(profile._stack, _stacks(batch), endings)]
        rows = zip(batch.at, batch.weight_ns, batch.thread, batch.stack, strict=True)
        for at, weight, thread, stack in rows:
            times = found.get(threads[thread] + stacks[stack])
            if times is not None and begin <= at <= end:
                times.append((at + epoch, weight))

    shares, taken = [], Counter[Hashable]()  # hotspots with no frames at all can share a key
    for key, hotspot in zip(keys, hotspots, strict=True):
        shares.append(_scaled(found[key][taken[key] :][: hotspot.samples], hotspot.cpu_ns))
        taken[key] += hotspot.samples
    return shares
