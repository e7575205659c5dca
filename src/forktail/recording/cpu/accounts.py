"""Reconciles samples with the CPU time that the kernel accounted."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, field

from forktail.model.cpu import Remainder, RemainderKind
from forktail.model.sampler import Sampler
from forktail.recording.load.clock import Span

# The kernel splits user from system time by timer ticks, and a few of those say nothing.
_LEAST_TICKED_NS = 20_000_000
_LEAST_SAMPLES_TO_SCALE = 20


@dataclass
class Account:
    """Of one pid. The kernel keeps no separate time for the programs that it execs."""

    readings: list[tuple[int, int, int, int]]
    """In order: the moment, and the total, user and system nanoseconds until then."""
    last_process: str | None
    sampled: dict[str | None, int] = field(default_factory=dict)
    """By process; None is for one that was not followed."""

    def _until(self, at: float) -> list[float]:
        index = bisect_left(self.readings, (at,))
        if index in (0, len(self.readings)):
            return list(self.readings[min(index, len(self.readings) - 1)][1:])
        (begin, *before), (end, *after) = self.readings[index - 1 : index + 1]
        part = (at - begin) / (end - begin)
        return [old + part * (new - old) for old, new in zip(before, after, strict=True)]

    def used(self, span: Span) -> tuple[float, float]:
        """All of its CPU time in the span, and the part of that spent in the kernel."""
        first, last = map(self._until, span)
        total, user, system = (new - old for old, new in zip(first, last, strict=True))
        ticked = user + system
        return total, total * system / ticked if ticked >= _LEAST_TICKED_NS else 0

    def cycle_scale(self, sampler: Sampler, span: Span) -> float:
        """Cycles were turned into time at one clock speed. This corrects for the real one."""
        total, system = self.used(span)
        visible, sampled = (
            total - system * (not sampler.sees_system_time),
            sum(self.sampled.values()),
        )
        is_long = min(visible, sampled) * sampler.frequency >= _LEAST_SAMPLES_TO_SCALE * 1e9
        return visible / sampled if is_long else 1.0


def reconcile(
    accounts: Mapping[object, Account], sampler: Sampler, span: Span, lost_ns: int, tree_ns: int
) -> list[Remainder]:
    """`tree_ns` also covers processes that came and went unseen; it is 0 if not known."""
    rows: list[tuple[str | None, float, float]] = []
    for account in accounts.values():
        total, system = account.used(span)
        sampled = sum(account.sampled.values())
        missing = max(total - sampled, 0)
        system = 0 if sampler.sees_system_time else min(system, missing)
        tree_ns -= round(sampled + missing)
        for process, weight in (account.sampled or {account.last_process: 1}).items():
            part = weight / (sampled or 1)
            if process:
                rows.append((process, system * part, (missing - system) * part))
    rows.append((None, 0, max(tree_ns, 0)))

    # Whose samples were lost is not known, but their time is among what is unexplained.
    unexplained = sum(row[2] for row in rows)
    lost_part = min(lost_ns / unexplained, 1) if unexplained else 0
    remainders = []
    for process, system, rest in rows:
        parts: dict[RemainderKind, float] = {
            "system": system,
            "lost": rest * lost_part,
            "unsampled": rest * (1 - lost_part),
        }
        remainders += [Remainder(process, kind, round(ns)) for kind, ns in parts.items() if ns >= 1]
    return remainders
