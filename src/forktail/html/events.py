"""The event table, of a recording's tracepoints or of any CTF trace."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable
from functools import cache
from typing import Any, NamedTuple

from forktail.bulk import Numbering
from forktail.ctf import EnumValue, Event, Trace
from forktail.ctf.damage import OnLoss
from forktail.html.frames import text
from forktail.html.limits import Limits
from forktail.html.payload import Data, column
from forktail.html.thinning import UNFINISHED, Kept, Thinned
from forktail.masking import Mask
from forktail.masking.events import EventMask
from forktail.wording.text import printable, shorten

Progress = Callable[[str, float, float], object]

_WIDEST_FIELDS = 1000
_THREAD_FIELDS = ("vtid", "tid")
STACK = "forktail_stack"


class Row(NamedTuple):
    kept: Kept
    name: str
    lane: Any
    weight: int
    """How many events it stands for; 0 for a span that is here only for being long."""


def _declared(trace: Trace) -> dict[str, dict[str, Any]]:
    """By event name, the type of each field."""
    events = (event for folder in trace.folders for event in folder.plan.events)
    return {e.name: {n.name: n.type for n in e.payload.children} for e in events if e.payload}


def read(
    trace: Trace,
    lane: Callable[[Event], Hashable],
    most: int,
    progress: Progress,
    on_loss: OnLoss | None = None,
) -> Thinned:
    names = set(trace.names)
    ends = (name for name, fields in _declared(trace).items() if "duration_ns" in fields)
    spans = [name[:-4] for name in ends if name.endswith("_end") and f"{name[:-4]}_begin" in names]
    thinned, total = Thinned(spans, lane, most), trace.count(on_loss=on_loss)
    thinned.read(trace.events(), lambda done: progress("Reading events", done, total))
    return thinned


def rows(thinned: Thinned) -> list[Row]:
    """In time order, with a span before those inside it."""
    found = [
        Row(kept, name, lane, min(series.stride, series.count - index * series.stride))
        for (lane, name), series in thinned.series.items()
        for index, kept in enumerate(series.kept)
    ]
    present = {id(row.kept) for row in found}
    for name, longest in thinned.longest.items():
        found += [Row(kept, name, lane, 0) for *_, lane, kept in longest if id(kept) not in present]

    def place(row: Row) -> tuple[int, bool, int]:
        time, duration, _ = row.kept
        return time, duration != UNFINISHED, -(duration or 0)

    return sorted(found, key=place)


def masked_rows(trace: Trace, thinned: Thinned, mask: Mask) -> list[Row]:
    """Only the events that the page keeps are worth masking."""
    found, name_of = rows(thinned), cache(mask.path)
    masked = EventMask(mask, trace)(row.kept.event for row in found)
    return [
        row
        if event is row.kept.event
        else row._replace(kept=row.kept._replace(event=event), name=name_of(row.name))
        for row, event in zip(found, masked, strict=True)
    ]


def _value(value: Any, is_hex: bool = False) -> str:
    if isinstance(value, str):
        return f'"{value[:_WIDEST_FIELDS]}"'
    if isinstance(value, EnumValue):
        return f"{'|'.join(value.labels)} ({value.value})".lstrip()
    if isinstance(value, dict):
        return f"{{{', '.join(f'{name} = {_value(each)}' for name, each in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value[: _WIDEST_FIELDS // 2]))}]"
    if isinstance(value, bytes):
        return value[:_WIDEST_FIELDS].hex()
    return hex(value) if is_hex and isinstance(value, int) else str(value)


def _fields(trace: Trace, found: list[Row], budget: int) -> tuple[list[str], int]:
    """Each row's fields, one to a line, and the length at which they are cut so that all fit."""
    in_hex = {
        name: {field for field, type in fields.items() if getattr(type, "base", 10) == 16}
        for name, fields in _declared(trace).items()
    }

    def written(event: Event) -> str:
        hexadecimal = in_hex.get(event.name, ())
        shown = (item for item in event.fields.items() if item[0] != STACK)
        pairs = (f"{name} = {_value(value, name in hexadecimal)}" for name, value in shown)
        return "\n".join(map(printable, pairs))

    lines = [written(row.kept.event) for row in found]
    lengths, widest = column(map(len, lines)), _WIDEST_FIELDS
    while widest > 20 and lengths.clip(max=widest).sum() > budget:
        widest = widest * 3 // 4
    return [shorten(line, widest) for line in lines], widest if (lengths > widest).any() else 0


def first_integer(context: dict[str, Any], names: tuple[str, ...]) -> int | None:
    return next((context[name] for name in names if type(context.get(name)) is int), None)


def table(
    trace: Trace, found: list[Row], start_ns: int, counters: Collection[str], limits: Limits
) -> Data:
    """Without its `process` column."""
    types: Numbering[tuple[str, bool]] = Numbering()
    threads: Numbering[int | None] = Numbering([None])
    fields, cut_at = _fields(trace, found, limits.event_bytes)
    contexts = (row.kept.event.context for row in found)
    content: Data = {
        # A damaged trace can have times that are ages apart.
        "time": column(min(max(row.kept.time_ns - start_ns, -(1 << 61)), 1 << 61) for row in found),
        "duration": column(min(row.kept.duration_ns or 0, 1 << 61) for row in found),
        "type": column(types[row.name, row.kept.duration_ns is not None] for row in found),
        "thread": column(threads[first_integer(each, _THREAD_FIELDS)] for each in contexts),
        "weight": column(row.weight for row in found),
        "fields": fields,
    }
    content["threads"] = ["" if tid is None else str(tid) for tid in threads]
    content["types"] = [
        {
            "name": text(name),
            "kind": "span" if is_span else "counter" if name in counters else "event",
        }
        for name, is_span in types
    ]
    notes = content["notes"] = []
    total = sum(row.weight for row in found)
    content["thinned"] = any(row.weight != 1 for row in found)
    if content["thinned"]:
        notes.append(
            f"To keep the page small, it has {len(found):,} of {total:,} events: all of the rare "
            "ones, the longest spans, and an even share of the rest. Figures with ~ are estimated "
            "from those; forktail events has them all."
        )
    if cut_at:
        notes.append(f"An event's fields are cut at {cut_at:,} characters.")
    return content
