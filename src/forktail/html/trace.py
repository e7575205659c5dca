"""The page of a plain CTF trace: its timeline and its events."""

from __future__ import annotations

import time
from collections.abc import Hashable
from functools import cache
from typing import Any

from forktail.ctf import Damage, Discard, Event, Trace
from forktail.ctf.damage import Loss
from forktail.html import events
from forktail.html.document import Written, report
from forktail.html.frames import text
from forktail.html.limits import USUAL, Limits
from forktail.html.payload import Data
from forktail.html.threads import Threads
from forktail.masking import Mask
from forktail.masking.events import learn_events
from forktail.wording import losses
from forktail.wording.numbers import counted, duration

_LOSSES_SHOWN = 200
_LANE_FIELDS = {"vpid": "pid", "pid": "pid", "cpu_id": "CPU"}


def date(time_ns: int) -> str:
    """Empty for a clock that does not count from the epoch."""
    utc = events.is_date(time_ns) and time.gmtime(time_ns // 10**9)
    return time.strftime("%F %T UTC", utc) if utc else ""


def _lane(event: Event) -> Hashable:
    """Its process if the tracer says, or else its CPU, or else its file."""
    context = event.context
    for name, kind in _LANE_FIELDS.items():
        if type(number := context.get(name)) is int:
            return kind, number
    return "stream", f"{event.trace}/{event.stream}".removeprefix("./").lstrip("/")


def _lanes(rows: list[events.Row], first_ns: int, last_ns: int, mask: Mask) -> dict[Hashable, Data]:
    lanes: dict[Any, Data] = {}
    path = cache(mask.path)
    for row in rows:
        kind, number = row.lane
        name = row.kept.event.context.get("procname") if kind == "pid" else None
        label = text(path(number) if kind == "stream" else f"{kind} {number}")
        lane = lanes.setdefault(row.lane, {"parent": -1, "start": 0, "end": last_ns - first_ns})
        if kind == "pid":
            lane["pid"] = number
        lane["name"], lane["command"] = (
            (text(name), label) if isinstance(name, str) else (label, "")
        )
    return {key: lanes[key] for key in sorted(lanes)}


def _gaps(found: list[Loss], first_ns: int, last_ns: int, mask: Mask) -> list[Data]:
    """The first few of each kind have their times, and the rest are summed up."""

    def gap(is_damage: bool, reason: str, code: str) -> Data:
        title, remedy = (
            "Damage" if is_damage else "Events missing",
            losses.gap(code, 0, "")["remedy"],
        )
        return {
            "title": title,
            "reason": text(mask.path(reason)),
            "remedy": remedy,
            "processes": [],
        }

    def timed(loss: Loss) -> Data:
        told = losses.loss_gap(loss)
        entry = gap(isinstance(loss, Damage), losses.warning(loss, utc=True), told["code"])
        if loss.begin_ns is None or loss.end_ns is None or told["code"] == "truncated":
            return entry
        begin, end = (min(max(at, first_ns), last_ns) for at in (loss.begin_ns, loss.end_ns))
        return entry | {"from": begin - first_ns, "until": end - first_ns}

    damage = [each for each in found if isinstance(each, Damage)]
    discards = [each for each in found if isinstance(each, Discard)]
    gaps = list(map(timed, [*damage[:_LOSSES_SHOWN], *discards[:_LOSSES_SHOWN]]))
    if rest := len(damage[_LOSSES_SHOWN:]):
        gaps.append(gap(True, f"in {counted(rest, 'more place')}, which forktail check lists", ""))
    if rest := sum(each.count for each in discards[_LOSSES_SHOWN:]):
        gaps.append(gap(False, f"the tracer discarded {counted(rest, 'more event')}", "discarded"))
    return gaps


def _why_empty(trace: Trace) -> str:
    if trace.damage:
        return "No event could be read, because of the damage that is listed under Gaps."
    if trace.discarded:
        return "The tracer discarded every event; give it larger buffers."
    declared = counted(len(trace.names), "type")
    return f"Its metadata declares {declared} of event, but its streams hold none."


def trace_page(
    trace: Trace,
    title: str,
    progress: events.Progress = lambda *_: None,
    limits: Limits = USUAL,
    *,
    keep_secrets: bool = False,
) -> Written:
    learn_events(mask := Mask(keep_secrets), trace)
    found: list[Loss] = []
    thinned = events.read(trace, _lane, limits.events, progress, found.append)
    progress("Writing the page", 0, 0)
    rows, first, last = events.masked_rows(trace, thinned, mask), thinned.first_ns, thinned.last_ns
    lanes = _lanes(rows, first, last, mask)
    numbers = {lane: number for number, lane in enumerate(lanes)}
    owners, threads = [numbers[row.lane] for row in rows], Threads(limits.threads)
    table = events.table(trace, rows, owners, threads, first, (), limits)

    facts = [counted(thinned.count, "event")]
    facts += [f"{trace.discarded:,} discarded"] if trace.discarded else []
    facts += [duration(last - first), date(first)] if thinned.timed else ["no clock"]
    facts += [text(mask.path(str(trace.env.get(key, "")))) for key in ("hostname", "tracer_name")]
    data = {
        "subject": "trace",
        "title": text(mask.path(title)),
        "facts": list(filter(None, facts)),
        "duration": last - first,
        "clockless": not thinned.timed,
        "processes": list(lanes.values()),
        "threads": threads.data(),
        "events": table,
        "gaps": _gaps(found, first, last, mask),
        "absent": {} if rows else {"events": _why_empty(trace)},
        "empty": not rows,
        "pruned": {},
    }
    return report(data, mask)
