"""Tracepoints as text."""

from __future__ import annotations

from forktail.lines.page import Page
from forktail.model.tracepoints import Tracepoint
from forktail.recording import Recording
from forktail.wording.numbers import counted, short_time, size


def _add_row(page: Page, row: Tracepoint, width: int) -> None:
    times = ""
    if row.max_ns is not None:
        median, p99, longest = map(short_time, (row.median_ns, row.p99_ns, row.max_ns))
        times = f"  median {median}, p99 {p99}, max {longest}"
    dropped = f"  {row.dropped:,} dropped" if row.dropped else ""
    page.add(f"  {row.count:>11,}  {row.name:<{width}}{times}", (dropped, "warning"))


def add_tracepoints(page: Page, recording: Recording, limit: int) -> None:
    """Spans come first: there is more to say of them."""
    rows = sorted(recording.tracepoints(), key=lambda row: row.kind != "span")
    spans = sum(row.count for row in rows if row.kind == "span")
    facts = [counted(sum(row.count for row in rows) - spans, "event")]
    facts += [counted(spans, "span")] if spans else []
    if dropped := sum(row.dropped for row in rows):
        facts.append(f"{dropped:,} dropped")
    if recording.flight_bytes:
        facts.append(f"of which the latest {size(recording.flight_bytes)} were kept")
    if recording.event_filters:
        facts.append(f"filtered by {' and '.join(map(repr, recording.event_filters))}")
    page.space()
    page.add(("Tracepoints: ", "bold"), ", ".join(facts))
    shown = rows if len(rows) <= limit else rows[: limit - 1]
    width = min(max((len(row.name) for row in shown), default=0), 40)
    for row in shown:
        _add_row(page, row, width)
    if rest := len(rows) - len(shown):
        page.add((f"  and {counted(rest, 'more tracepoint')} (--json has all)", "dim"))
