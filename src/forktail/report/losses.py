"""What a trace has lost, as text and as JSON."""

from __future__ import annotations

from typing import TYPE_CHECKING

from forktail.ctf.damage import Damage, Discard
from forktail.lines.page import Page
from forktail.wording.losses import (
    REMEDIES,
    Document,
    gap,
    period_of,
    place_of,
    reason_of,
    subject_of,
)
from forktail.wording.numbers import counted, size
from forktail.wording.text import capitalized

if TYPE_CHECKING:
    from forktail.ctf.check import Suspect, Verdict


def damage_row(damage: Damage) -> Document:
    names = ("file", "offset", "bytes", "begin_ns", "end_ns", "event", "field", "code", "cause")
    return {name: getattr(damage, name) for name in (*names, "after", "packets", "line")}


def _suspicion(suspect: Suspect) -> str:
    how = f"fails in its field {suspect.field}" if suspect.field else "is followed by a failure"
    return (
        f"{suspect.event} {how} {suspect.failures:,} times, so the tracer's definition of that "
        "event is the likely fault: it does not match what the tracer writes"
        + ("" if suspect.field else ", unless the metadata lacks the type that comes next")
    )


def totals(verdict: Verdict) -> Document:
    gaps = []
    if verdict.damaged:
        reason = f"the trace is damaged in {counted(verdict.damaged, 'place')}"
        gaps.append(gap("damaged", verdict.damaged, reason))
    if discarded := verdict.discarded:
        gaps.append(gap("discarded", discarded, reason_of(Discard("", 0, discarded))))
    return {
        "gaps": gaps,
        "events": verdict.events,
        "discarded": verdict.discarded,
        "checksummed": verdict.checksummed,
        "suspects": [{**vars(each), "cause": _suspicion(each)} for each in verdict.suspects],
        "event_counts": verdict.counts,
    }


def add_damage(page: Page, damage: Damage) -> None:
    page.add((place_of(damage), "bold"), ": ", (damage.code, "bad"), cut=False)
    page.add(f"    {capitalized(damage.cause)}", cut=False)
    if subject := subject_of(damage):
        page.add(f"    {'In ' + subject if damage.event else 'A' + subject[1:]}", cut=False)
    if damage.bytes or period_of(damage):
        lost = (f"{size(damage.bytes)} lost" * bool(damage.bytes) + period_of(damage)).lstrip()
        page.add((f"    {capitalized(lost)}", "dim"), cut=False)


def add_verdict(page: Page, verdict: Verdict) -> None:
    events = counted(verdict.events, "event")
    if verdict.damaged:
        lost = f", {size(verdict.lost_bytes)} lost" if verdict.lost_bytes else ""
        places = f"Damaged in {counted(verdict.damaged, 'place')}"
        page.add((places, "bad"), f"{lost}; {events} can be read")
    else:
        page.add(("No damage found", "good"), f" in {events}")
    if verdict.discarded:
        page.add(
            (f"The tracer discarded {counted(verdict.discarded, 'event')}", "warning"),
            f"; {REMEDIES['discarded']}",
            cut=False,
        )
    for suspect in verdict.suspects:
        page.add((_suspicion(suspect), "warning"), cut=False)
    if verdict.checksummed:
        page.add("Every packet that was read matches its checksum")
    else:
        unverified = "a changed byte that still decodes goes unnoticed"
        page.add(f"The trace has no checksums, so values are unverified: {unverified}", cut=False)
