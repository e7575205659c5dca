"""A table for each type of event, whose columns are its fields."""

from __future__ import annotations

from collections.abc import Iterator

from forktail.ctf import Trace
from forktail.ctf.model import Array, BitMap, Boolean, Enum, Float, Number, String, Type
from forktail.sql.schema import KEYS, TABLES, quote_name, quote_text
from forktail.wording.text import printable

Fields = dict[str, str]
"""SQL types, by name."""

COMMON = (*KEYS, "time_ns", "process", "context")


def _sql_type(type: Type) -> str:
    if isinstance(type, Boolean | Float):
        return "BOOLEAN" if isinstance(type, Boolean) else "DOUBLE"
    if isinstance(type, Number):
        whole = "BIGINT" if type.bits < 64 or getattr(type, "signed", False) else "HUGEINT"
        is_labelled = isinstance(type, Enum | BitMap)
        return f"STRUCT(value {whole}, labels VARCHAR[])" if is_labelled else whole
    is_text = isinstance(type, String) or (isinstance(type, Array) and type.encoding)
    return "VARCHAR" if is_text else "JSON"


def declared(trace: Trace) -> Iterator[tuple[str, Fields]]:
    for plan in dict.fromkeys(folder.plan for folder in trace.folders):
        for event in plan.events:
            nodes = event.payload.children if event.payload else ()
            yield event.name, {node.name: _sql_type(node.type) for node in nodes}


def merge(known: Fields, more: Fields) -> None:
    """One name may have several definitions."""
    for name, type in more.items():
        both = {known.get(name, type), type}
        widest = "HUGEINT" if both == {"BIGINT", "HUGEINT"} else "JSON"
        known[name] = type if len(both) == 1 else widest


def table_name(event: str) -> str | None:
    """None for a type that can only be had from `events`."""
    is_usable = event and printable(event) == event and event.lower() not in TABLES
    return event if is_usable else None


def columns(fields: Fields) -> dict[str, str]:
    """By column, its field. One whose name is taken gets an underscore at its end."""
    taken, found = set(COMMON), {}
    for field in (each for each in fields if printable(each) == each):
        name = field or "_"
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        found[name] = field
    return found


def select(event: str, fields: Fields, source: str) -> str:
    values = []
    for name, field in columns(fields).items():
        pointer = quote_text("/" + field.replace("~", "~0").replace("/", "~1"))
        value = f"json_extract_string(fields, {pointer})"
        if fields[field] == "JSON" or fields[field].startswith("STRUCT"):
            value = f"json_extract(fields, {pointer})"
        values.append(f"CAST({value} AS {fields[field]}) AS {quote_name(name)}")
    chosen = ", ".join([*COMMON[:-1], *values, COMMON[-1]])
    return f"SELECT {chosen} FROM {source} WHERE name = {quote_text(event)}"
