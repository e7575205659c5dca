"""Batches of samples, added up by process, thread and stack."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import compress
from typing import NamedTuple

from forktail.recording.load.clock import ALWAYS, Span
from forktail.recording.load.cpu import SampleBatch


class Tally(NamedTuple):
    pid: int
    seen: int
    """A moment at which `pid` was the process that is meant."""
    tid: int
    thread_name: str
    locations: tuple[int, ...]
    """Outermost first."""
    ending: str
    samples: int
    weight_ns: int


def _stacks(batch: SampleBatch) -> list[tuple[int, ...]]:
    frames, at = tuple(batch.frames), 0
    stacks: list[tuple[int, ...]] = []
    for base, kept, fresh in zip(batch.base, batch.kept, batch.fresh, strict=True):
        stacks.append((stacks[base][:kept] if kept else ()) + frames[at : at + fresh])
        at += fresh
    return stacks


def tallies(batch: SampleBatch, span: Span) -> Iterator[Tally]:
    rows: Iterator[tuple[int, int, int]]
    rows = zip(batch.thread, batch.stack, batch.weight_ns, strict=True)
    if span != ALWAYS:
        rows = compress(rows, map(_within(span), batch.at))
    counts = Counter(rows)  # nearly all weights are the same, so this does the bulk of the work
    stacks = _stacks(batch) if counts else []
    threads = list(zip(batch.pid, batch.seen, batch.tid, batch.name, strict=True))
    endings = [batch.endings[index] for index in batch.ending]
    for (thread, stack, weight), count in counts.items():
        yield Tally(*threads[thread], stacks[stack], endings[stack], count, count * weight)


def _within(span: Span) -> Callable[[int], bool]:
    begin, end = span
    return lambda at: begin <= at <= end
