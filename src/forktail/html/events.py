"""The event table, of a recording's tracepoints or of any CTF trace."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

from forktail.bulk import Numbering
from forktail.ctf import EnumValue, Event, Trace
from forktail.ctf.damage import OnLoss
from forktail.html.frames import text
from forktail.html.limits import Limits
from forktail.html.payload import Column, Data, column
from forktail.html.thinning import UNFINISHED, Kept, Thinned
from forktail.html.threads import Threads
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


def _written(fields: Iterable[tuple[str, Any]], hexadecimal: Collection[str]) -> str:
    pairs = (f"{name} = {_value(value, name in hexadecimal)}" for name, value in fields)
    return "\n".join(map(printable, pairs))


def _context_types(trace: Trace) -> Iterator[tuple[str, Any]]:
    for stream in (stream for folder in trace.folders for stream in folder.plan.streams):
        for scope in (stream.packet_context, stream.context, *(e.context for e in stream.events)):
            yield from ((node.name, node.type) for node in (scope.children if scope else ()))


def _in_hex(types: Iterable[tuple[str, Any]]) -> set[str]:
    return {field for field, type in types if getattr(type, "base", 10) == 16}


def _fields(trace: Trace, found: list[Row]) -> list[str]:
    """Each row's fields, one to a line."""
    in_hex = {name: _in_hex(fields.items()) for name, fields in _declared(trace).items()}

    def written(event: Event) -> str:
        shown = (item for item in event.fields.items() if item[0] != STACK)
        return _written(shown, in_hex.get(event.name, ()))

    return [written(row.kept.event) for row in found]


def _contexts(trace: Trace, found: list[Row]) -> tuple[list[str], Column]:
    """The distinct ones, which are mostly few, and each row's."""
    in_hex = _in_hex(_context_types(trace))
    texts: Numbering[str] = Numbering()
    known: dict[str, int] = {}

    def number(context: dict[str, Any]) -> int:
        if (key := repr(context)) not in known:
            known[key] = texts[_written(context.items(), in_hex)]
        return known[key]

    numbers = column(number(row.kept.event.context) for row in found)
    return list(texts), numbers


def _cut_at(texts: list[str], budget: int) -> int:
    """The length at which all of them fit; 0 if they do as they are."""
    lengths, widest = column(map(len, texts)), _WIDEST_FIELDS
    while widest > 20 and lengths.clip(max=widest).sum() > budget:
        widest = widest * 3 // 4
    return widest if (lengths > widest).any() else 0


def is_date(time_ns: int) -> bool:
    """Whether it is from a clock that counts from the epoch."""
    return 10**18 < time_ns < 10**19


def first_integer(context: dict[str, Any], names: tuple[str, ...]) -> int | None:
    return next((context[name] for name in names if type(context.get(name)) is int), None)


def table(
    trace: Trace,
    found: list[Row],
    owners: list[int],
    threads: Threads,
    start_ns: int,
    counters: Collection[str],
    limits: Limits,
) -> Data:
    """`owners` has each row's process or lane."""
    types: Numbering[tuple[str, bool]] = Numbering()
    fields, (contexts, context) = _fields(trace, found), _contexts(trace, found)
    if cut_at := _cut_at(fields + contexts, limits.event_bytes):
        fields, contexts = ([shorten(it, cut_at) for it in each] for each in (fields, contexts))

    def thread(row: Row, owner: int) -> int:
        own = row.kept.event.context
        return threads.of_event(owner, first_integer(own, _THREAD_FIELDS), own.get("procname"))

    content: Data = {
        # A damaged trace can have times that are ages apart.
        "time": column(min(max(row.kept.time_ns - start_ns, -(1 << 61)), 1 << 61) for row in found),
        "duration": column(min(row.kept.duration_ns or 0, 1 << 61) for row in found),
        "type": column(types[row.name, row.kept.duration_ns is not None] for row in found),
        "process": column(owners),
        "thread": column(map(thread, found, owners)),
        "weight": column(row.weight for row in found),
        "fields": fields,
        "context": context,
        "contexts": contexts,
        # In two parts, since a script's numbers have too few digits.
        "origin": divmod(start_ns, 10**9) if is_date(start_ns) else None,
    }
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
