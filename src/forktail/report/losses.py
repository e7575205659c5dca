"""What a trace has lost, as text and as JSON."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

from forktail.ctf.damage import Damage, Discard, Loss
from forktail.report.page import Page, counted, size

if TYPE_CHECKING:
    from forktail.ctf.check import Suspect, Verdict

Document = dict[str, Any]

_REMEDIES = {
    "discarded": "give the tracer larger buffers, or enable fewer events",
    "missing-packets": "look for a file that was not copied, or give the tracer larger buffers",
    "bad-metadata": "restore the metadata file, or take it from another run of the same tracer",
    "bad-index": "delete the index, or copy the trace again if its file was cut short",
    "unreadable": "check the file's permissions and its disk",
}
_USUAL_REMEDY = "copy the trace again from its source; forktail repair keeps what is left"
_LAST_SECOND_OF_9999 = 253_402_300_799


def moment(time_ns: int, *, utc: bool = False, seconds: bool = False) -> str:
    """In a form that --begin takes."""
    whole, part = divmod(abs(time_ns), 10**9)
    if seconds or time_ns < 0 or whole > _LAST_SECOND_OF_9999:
        return f"{'-' * (time_ns < 0)}{whole}.{part:09}"
    return f"{time.strftime('%T', time.gmtime(whole) if utc else time.localtime(whole))}.{part:09}"


def _period(loss: Loss, **form: bool) -> str:
    begin, end = (None if t is None else moment(t, **form) for t in (loss.begin_ns, loss.end_ns))
    if begin and end:
        return f" between {begin} and {end}"
    return f" after {begin}" if begin else f" before {end}" if end else ""


def _place(loss: Loss) -> str:
    is_whole_file = isinstance(loss, Damage) and loss.code == "bad-metadata"
    return loss.file if is_whole_file else f"{loss.file} at byte {loss.offset}"


def _subject(damage: Damage) -> str:
    parts = [f"event {damage.event}"] if damage.event else []
    parts += [f"field {damage.field}"] if damage.field else []
    return ", ".join(parts) or (f"after an event {damage.after}" if damage.after else "")


def _reason(loss: Loss) -> str:
    if isinstance(loss, Discard):
        return f"the tracer discarded {counted(loss.count, 'event')}"
    assert isinstance(loss, Damage)
    return f"{loss.cause} ({subject})" if (subject := _subject(loss)) else loss.cause


def warning(loss: Loss, **form: bool) -> str:
    """One line, for among the events."""
    if isinstance(loss, Discard):
        return f"{loss.file}: {_reason(loss)}{_period(loss, **form)}"
    lost = f"; {size(loss.bytes)} lost" if isinstance(loss, Damage) and loss.bytes else ""
    return f"{_place(loss)}: {_reason(loss)}{lost}{_period(loss, **form)}"


def gap(code: str, count: int | None, reason: str) -> Document:
    remedy = _REMEDIES.get(code, _USUAL_REMEDY)
    head = {"process": None, "what": "events", "code": code, "count": count}
    return {**head, "reason": reason, "remedy": remedy}


def loss_gap(loss: Loss) -> Document:
    code = loss.code if isinstance(loss, Damage) else "discarded"
    count = loss.count if isinstance(loss, Discard) else None
    place = {name: getattr(loss, name) for name in ("file", "offset", "begin_ns", "end_ns")}
    return gap(code, count, _reason(loss)) | place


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
        gaps.append(gap("discarded", discarded, _reason(Discard("", 0, discarded))))
    return {
        "gaps": gaps,
        "events": verdict.events,
        "discarded": verdict.discarded,
        "checksummed": verdict.checksummed,
        "suspects": [{**vars(each), "cause": _suspicion(each)} for each in verdict.suspects],
        "event_counts": verdict.counts,
    }


def add_damage(page: Page, damage: Damage) -> None:
    page.add((_place(damage), "bold"), ": ", (damage.code, "bad"), cut=False)
    page.add(f"    {damage.cause[0].upper()}{damage.cause[1:]}", cut=False)
    if subject := _subject(damage):
        page.add(f"    {'In ' + subject if damage.event else 'A' + subject[1:]}", cut=False)
    if damage.bytes or _period(damage):
        lost = (f"{size(damage.bytes)} lost" * bool(damage.bytes) + _period(damage)).lstrip()
        page.add((f"    {lost[0].upper()}{lost[1:]}", "dim"), cut=False)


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
            f"; {_REMEDIES['discarded']}",
            cut=False,
        )
    for suspect in verdict.suspects:
        page.add((_suspicion(suspect), "warning"), cut=False)
    if verdict.checksummed:
        page.add("Every packet that was read matches its checksum")
    else:
        unverified = "a changed byte that still decodes goes unnoticed"
        page.add(f"The trace has no checksums, so values are unverified: {unverified}", cut=False)
