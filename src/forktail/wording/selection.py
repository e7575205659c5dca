"""What must be said of a part of a recording: its filters, the edges of its period, and sums."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from forktail.wording.numbers import duration, size
from forktail.wording.recordings import about

if TYPE_CHECKING:
    from forktail.analysis.views import View
    from forktail.model.usage import Period
    from forktail.recording import Recording


def filter_notes(recording: Recording) -> list[str]:
    focus, hide = recording.filters or (None, ())
    found = [] if focus is None else [f"only stacks through {focus} are shown, rooted there"]
    return found + [f"hidden, and charged to their callers: {', '.join(hide)}"] * bool(hide)


def _are_exact(periods: Sequence[Period]) -> bool:
    bounds = (
        it for each in periods for it in (each.allocations_bounds, each.allocated_bytes_bounds)
    )
    return all(least == most for least, most in bounds)


def count_mark(recording: Recording, periods: Sequence[Period]) -> str:
    """The mark before a count that is an estimate."""
    return about(recording) or ("" if _are_exact(periods) else "~")


def count_notes(periods: Sequence[Period]) -> list[str]:
    if _are_exact(periods):
        return []
    least, most = (sum(each.allocations_bounds[side] for each in periods) for side in (0, 1))
    return [
        f"an edge of the period falls between readings: it has from {least:,} to {most:,} "
        "allocations, and their bytes and sites are estimated"
    ]


def _slack(periods: Sequence[Period]) -> str:
    slack = max(each.slack_bytes for each in periods)
    return f"; a busy site may be off by {size(slack)}" if slack else ""


def peak_notes(periods: Sequence[Period]) -> list[str]:
    if not (rough := [each for each in periods if not each.has_own_peak]):
        return []
    return [f"a peak in the period is its highest reading, and may have been higher{_slack(rough)}"]


def end_notes(periods: Sequence[Period]) -> list[str]:
    if not (rough := [each for each in periods if each.read_ns != each.end_ns]):
        return []
    away = duration(max(abs(each.read_ns - each.end_ns) for each in rough))
    return [f"bytes at the period's end are from the nearest reading, {away} away{_slack(rough)}"]


def edge_notes(view: View) -> list[str]:
    return (peak_notes if view.definition.is_summed_from_peaks else count_notes)(view.periods or ())


def selection_notes(recording: Recording, views: Sequence[View]) -> list[str]:
    found = filter_notes(recording)
    for view in views:
        found += edge_notes(view)
        if count := view.summed_peaks:
            found.append(
                f"the {view.name} view is the sum of {count:,} processes' own peaks, "
                "which need not have come at one time"
            )
    return found


def why_none_chosen(recording: Recording, view: View) -> str | None:
    """For an empty view, if that may be due to the focus or the period."""
    where = " in this period" * (view.periods is not None)
    if recording.focus is not None:
        return f"none of its stacks goes through {recording.focus}{where}"
    return f"it has nothing{where}" if where else None
