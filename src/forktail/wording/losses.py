"""What a trace has lost, in words."""

from __future__ import annotations

import time
from typing import Any

from forktail.ctf.damage import Damage, Discard, Loss
from forktail.wording.numbers import counted, size

Document = dict[str, Any]
REMEDIES = {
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


def period_of(loss: Loss, **form: bool) -> str:
    begin, end = (None if t is None else moment(t, **form) for t in (loss.begin_ns, loss.end_ns))
    if begin and end:
        return f" between {begin} and {end}"
    return f" after {begin}" if begin else f" before {end}" if end else ""


def place_of(loss: Loss) -> str:
    is_whole_file = isinstance(loss, Damage) and loss.code == "bad-metadata"
    return loss.file if is_whole_file else f"{loss.file} at byte {loss.offset}"


def subject_of(damage: Damage) -> str:
    parts = [f"event {damage.event}"] if damage.event else []
    parts += [f"field {damage.field}"] if damage.field else []
    return ", ".join(parts) or (f"after an event {damage.after}" if damage.after else "")


def reason_of(loss: Loss) -> str:
    if isinstance(loss, Discard):
        return f"the tracer discarded {counted(loss.count, 'event')}"
    assert isinstance(loss, Damage)
    return f"{loss.cause} ({subject})" if (subject := subject_of(loss)) else loss.cause


def warning(loss: Loss, **form: bool) -> str:
    """One line, for among the events."""
    if isinstance(loss, Discard):
        return f"{loss.file}: {reason_of(loss)}{period_of(loss, **form)}"
    lost = f"; {size(loss.bytes)} lost" if isinstance(loss, Damage) and loss.bytes else ""
    return f"{place_of(loss)}: {reason_of(loss)}{lost}{period_of(loss, **form)}"


def gap(code: str, count: int | None, reason: str) -> Document:
    remedy = REMEDIES.get(code, _USUAL_REMEDY)
    head = {"process": None, "what": "events", "code": code, "count": count}
    return {**head, "reason": reason, "remedy": remedy}


def loss_gap(loss: Loss) -> Document:
    code = loss.code if isinstance(loss, Damage) else "discarded"
    count = loss.count if isinstance(loss, Discard) else None
    place = {name: getattr(loss, name) for name in ("file", "offset", "begin_ns", "end_ns")}
    return gap(code, count, reason_of(loss)) | place
