"""Runs SQL over recordings, traces or a Parquet export, and reads only the tables that it names."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from forktail.errors import InputError
from forktail.model.gaps import Gap
from forktail.model.lookup import USUAL_PLACES, Lookup
from forktail.output.sources import Source, State, caveats, find, opened
from forktail.output.watcher import Watcher, unwatched
from forktail.recording import Recording
from forktail.sql import event_types, macros, parquet
from forktail.sql.answer import Answer
from forktail.sql.engine import Connection, connected, interruptible
from forktail.sql.schema import ERROR_TABLES, KEYS, LOCK_TABLES, TABLES, quote_name, quote_text
from forktail.sql.staging import Staging
from forktail.sql.statements import names_in, needs_all_stacks
from forktail.sql.view_tables import VIEW_TABLES

_ROWS_AT_ONCE = 2048
_LATER_TABLES = (*ERROR_TABLES, *LOCK_TABLES, "holders", "instructions")
"""Those that the first release's exports lack."""
_HEAP_TABLES = ("processes", *(name for name, table in TABLES.items() if table.needs == "heap"))


def _refusal(columns: dict[str, str], reason: str) -> str:
    """A table that can be described, but whose lack of rows cannot pass for an answer."""
    error = f"error({quote_text(reason)})"  # in each column, or a filter would be optimised first
    values = ", ".join(f"{error}::{type} AS {quote_name(name)}" for name, type in columns.items())
    return f"SELECT {values} WHERE {error}"


def _create(connection: Connection, name: str, select: str) -> None:
    connection.execute(f"CREATE VIEW IF NOT EXISTS {quote_name(name)} AS {select}")


def _why_not(name: str, is_named: bool, parts: set[str]) -> str | None:
    needs = TABLES[name].needs
    if needs and needs not in parts:
        if "tree" not in parts:
            return f"a plain CTF trace has no {name}, only events and gaps; give a recording"
        flag = "--trace '*'" if needs == "trace" else f"--{needs}"
        return f"there are no {name}, since {flag} was not recorded; record again with it"
    return None if is_named else f"{name} was not read; write its name in the statement itself"


def _rows(connection: Connection, types: list[str]) -> Iterator[tuple[Any, ...]]:
    decoded = [index for index, type in enumerate(types) if type == "JSON"]
    while batch := interruptible(connection, lambda: connection.fetchmany(_ROWS_AT_ONCE)):
        for row in batch if decoded else ():
            values = list(row)
            for index in decoded:
                values[index] = values[index] and json.loads(values[index])
            yield tuple(values)
        if not decoded:
            yield from batch


def _unique(names: list[str]) -> list[str]:
    found: dict[str, None] = {}
    for name in names:
        while name in found:
            name += "_"
        found[name] = None
    return list(found)


def _bears_on(gap: Gap, wanted: Callable[[str], bool], reads_events: bool) -> bool:
    if gap.code == "damaged" or gap.what == "processes":
        return True
    if any(map(wanted, ERROR_TABLES)) and (gap.what == "errors" or gap.may_hide_errors):
        return True
    if gap.what == "errors":
        return False
    if gap.what == "events":
        return reads_events
    if gap.what in ("cpu", "symbols") and wanted("instructions"):
        return True
    if gap.what == "heap" and (wanted("memory") or wanted("readings")):
        return True
    if gap.what in ("heap", "leak-scan") and wanted("holders"):
        return True
    if gap.what == "cpu" and any(map(wanted, LOCK_TABLES)):
        return True
    if gap.what in ("heap", "leak-scan", "cpu"):
        return any(wanted(name) and view.bears_on(gap) for name, (_, view) in VIEW_TABLES.items())
    return any(map(wanted, ("stacks", "frames") if gap.what == "symbols" else TABLES))


@dataclass
class _Inputs:
    """What the recordings, or the exports, turned out to hold."""

    select: Callable[[str], str]
    """The statement that gives a table."""
    parts: list[set[str]] = field(default_factory=list)
    states: list[State] = field(default_factory=list)
    event_types: dict[str, event_types.Fields] = field(default_factory=dict)


def _read_exports(connection: Connection, folders: Sequence[str], answer: Answer) -> _Inputs:
    def select(name: str) -> str:
        is_newer = name in macros.TABLES or name in _LATER_TABLES
        if is_newer and (old := [it for it in folders if parquet.lacks(it, name)]):
            reason = f"{old[0]} has recordings without {name}; export them again"
            return _refusal(KEYS | TABLES[name].columns, reason)
        return " UNION ALL ".join(parquet.select(folder, name) for folder in folders)

    inputs = _Inputs(select)
    facts = f"SELECT recorded, end_ns, {', '.join(State._fields)} FROM ({select('recordings')})"
    for recorded, end_ns, *state in connection.execute(facts).fetchall():
        inputs.parts.append({*recorded, *(["tree"] if end_ns else [])})
        inputs.states.append(State(*state))
    answer.gaps = [Gap(*row[len(KEYS) :]) for row in connection.execute(select("gaps")).fetchall()]
    return inputs


def _read_sources(staging: Staging, sources: Iterable[Source], answer: Answer) -> _Inputs:
    inputs = _Inputs(staging.select, event_types=staging.event_types)
    for number, source in enumerate(sources):
        answer.notes = staging.add(source) * (not number)
        answer.gaps += source.gaps()
        facts = ("recorded", *State._fields)
        is_alone = source.recording and not number
        answer.about = {name: getattr(source.recording, name) for name in facts if is_alone}
        inputs.parts.append(source.parts)
        inputs.states.append(source.state)
    return inputs


def _create_tables(connection: Connection, inputs: _Inputs, wanted: Callable[[str], bool]) -> None:
    parts = set[str]().union(*inputs.parts)
    for name, table in TABLES.items():
        reason = _why_not(name, wanted(name), parts)
        select = _refusal(KEYS | table.columns, reason) if reason else inputs.select(name)
        _create(connection, name, select)
    if wanted(macros.ALLOCATED_BETWEEN):
        connection.execute(macros.definition())
    for event, fields in inputs.event_types.items():
        if wanted(event) and event_types.table_name(event):
            select = event_types.select(event, fields, f"({inputs.select('events')})")
            _create(connection, event, select)


def _notes(inputs: _Inputs, wanted: Callable[[str], bool]) -> Iterator[str]:
    for name in filter(wanted, TABLES):
        needs = TABLES[name].needs
        lacking = sum(needs not in each for each in inputs.parts) if needs else 0
        if 0 < lacking < len(inputs.parts):
            yield f"{lacking:,} of {len(inputs.parts):,} did not record {name}"
    states = zip(inputs.parts, inputs.states, strict=True)
    blind = sum("heap" not in parts or bool(it.heap_sample_bytes) for parts, it in states)
    if blind and wanted("errors"):
        among = f"{blind:,} of {len(inputs.parts):,} recordings" if inputs.parts[1:] else "it"
        yield f"heap errors may be missing, since {among} did not record the whole heap"
    has_heap = any("heap" in each for each in inputs.parts)
    yield from caveats(inputs.states, has_heap and any(map(wanted, _HEAP_TABLES)))


@contextmanager
def answered(
    sql: str,
    roots: Sequence[str | Recording],
    *,
    parameters: Sequence[Any] = (),
    lookup: Lookup = USUAL_PLACES,
    watch: Watcher = unwatched,
) -> Iterator[Answer]:
    """The answer's rows are fetched as they are needed, within the block."""
    names, answer = macros.with_their_tables(names_in(sql)), Answer([], [])
    exports = [each for each in roots if isinstance(each, str) and parquet.is_export(each)]
    if exports and len(exports) < len(roots):
        raise InputError(f"{exports[0]} is a Parquet export; query it apart from recordings")

    def wanted(name: str) -> bool:
        return name.lower() in names

    with connected() as (connection, scratch):
        if not connection.extract_statements(sql):
            raise InputError("the query is empty; try forktail query 'SELECT * FROM processes'")
        if exports:
            inputs = _read_exports(connection, exports, answer)
        else:
            sources = opened(find(roots), lookup, watch)
            inputs = _read_sources(Staging(scratch, wanted, needs_all_stacks(sql)), sources, answer)
        _create_tables(connection, inputs, wanted)
        reads_events = any(map(wanted, ["events", *inputs.event_types]))
        answer.gaps = [gap for gap in answer.gaps if _bears_on(gap, wanted, reads_events)]
        answer.notes += _notes(inputs, wanted)

        next(watch([], "Running the query"), None)
        interruptible(connection, lambda: connection.execute(sql, parameters or None))
        description = connection.description or []
        answer.columns = _unique([column[0] for column in description])
        answer.rows = _rows(connection, [str(column[1]) for column in description])
        yield answer


def event_tables(roots: Sequence[str]) -> dict[str, dict[str, str]]:
    """The columns that the table of each type of event has of its own."""
    found: dict[str, event_types.Fields] = {}
    places = find([each for each in roots if not parquet.is_export(each)])
    for source in opened(places, USUAL_PLACES, unwatched):
        for name, fields in event_types.declared(source.events) if source.events else ():
            event_types.merge(found.setdefault(name, {}), fields)
    return {
        name: {column: fields[field] for column, field in event_types.columns(fields).items()}
        for name, fields in sorted(found.items())
        if event_types.table_name(name)
    }
