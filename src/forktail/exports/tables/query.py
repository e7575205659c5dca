"""Runs SQL over recordings, traces or a Parquet export, and reads only the tables that it names."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from forktail.errors import InputError
from forktail.exports.job import Watcher, unwatched
from forktail.exports.tables import event_types, parquet
from forktail.exports.tables.answer import Answer
from forktail.exports.tables.engine import Connection, connected
from forktail.exports.tables.schema import KEYS, TABLES, quote_name, quote_text
from forktail.exports.tables.sources import find, opened
from forktail.exports.tables.staging import Staging
from forktail.model.gaps import Gap
from forktail.recording import Recording
from forktail.report.page import counted

_ROWS_AT_ONCE = 2048
_HEAP_TABLES = ("sites", "leaks", "memory", "processes")
_TOKENS = re.compile(r"""--[^\n]*|/\*.*?\*/|'((?:[^']|'')*)'|"((?:[^"]|"")*)"|(\w+)""", re.DOTALL)
_LOOKUP = re.compile(r"(?i)\bjoin\s+(stacks|frames)\s+(\w+\s+){0,2}?using\s*\(\s*stack_id\s*\)")
_OUTER = re.compile(r"(?i)\b(right|full)\b|\d{9}|[?$]|\.\w+'")  # or ids that come from outside
# Which gaps bear on which tables. Those of the tree bear on all.
_SUBJECTS = {
    "heap": _HEAP_TABLES[:3],
    "leak-scan": ("leaks",),
    "cpu": ("samples", "waits"),
    "symbols": ("stacks", "frames"),
}


def _names_in(sql: str) -> set[str]:
    """All that could be a table's. One too many only costs time."""
    names = {
        (quoted.replace('""', '"') or word).lower() for _, quoted, word in _TOKENS.findall(sql)
    }
    after_from = re.findall(r"(?i)\b(?:from|join)\s+'((?:[^']|'')*)'", sql)
    return names | {name.replace("''", "'").lower() for name in after_from}


def _needs_all_stacks(sql: str) -> bool:
    """Not if they are only looked up from other tables' rows. In doubt, it does."""
    others = _names_in(_LOOKUP.sub("", sql))
    return not others.isdisjoint({"stacks", "frames"}) or bool(_OUTER.search(sql))


def _refusal(columns: dict[str, str], reason: str) -> str:
    """A table that can be described, but whose lack of rows cannot pass for an answer."""
    nulls = ", ".join(f"NULL::{type} AS {quote_name(name)}" for name, type in columns.items())
    return f"SELECT {nulls} WHERE error({quote_text(reason)})"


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


def _stage(
    connection: Connection, staging: Staging, wanted: Callable[[str], bool], parts: set[str]
) -> None:
    for name, table in TABLES.items():
        reason = _why_not(name, wanted(name), parts)
        select = _refusal(KEYS | table.columns, reason) if reason else staging.select(name)
        _create(connection, name, select)
    for event, fields in staging.event_types.items():
        if wanted(event) and event_types.table_name(event):
            select = event_types.select(event, fields, f"({staging.select('events')})")
            _create(connection, event, select)


def _rows(connection: Connection, types: list[str]) -> Iterator[tuple[Any, ...]]:
    decoded = [index for index, type in enumerate(types) if type == "JSON"]
    while batch := connection.fetchmany(_ROWS_AT_ONCE):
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
    return reads_events if gap.what == "events" else any(map(wanted, _SUBJECTS[gap.what]))


@contextmanager
def answered(
    sql: str,
    roots: Sequence[str | Recording],
    *,
    parameters: Sequence[Any] = (),
    debug_dirs: Sequence[str] = (),
    sysroot: str | None = None,
    watch: Watcher = unwatched,
) -> Iterator[Answer]:
    """The answer's rows are fetched as they are needed, within the block."""
    names, answer = _names_in(sql), Answer([], [])
    exports = [each for each in roots if isinstance(each, str) and parquet.is_export(each)]
    if exports and len(exports) < len(roots):
        raise InputError(f"{exports[0]} is a Parquet export; query it apart from recordings")

    def wanted(name: str) -> bool:
        return name.lower() in names

    with connected() as (connection, scratch):
        if not connection.extract_statements(sql):
            raise InputError("the query is empty; try forktail query 'SELECT * FROM processes'")
        if exports:
            for name in filter(wanted, TABLES):
                selects = (parquet.select(folder, name) for folder in exports)
                _create(connection, name, " UNION ALL ".join(selects))
            answer.gaps, reads_events = _exported_gaps(connection, exports), wanted("events")
        else:
            staging, places = Staging(scratch, wanted, _needs_all_stacks(sql)), find(roots)
            parts: list[set[str]] = []
            estimated = 0
            for source in opened(places, debug_dirs, sysroot, watch):
                staging.add(source)
                parts.append(source.parts)
                answer.gaps += source.gaps()
                if it := source.recording:
                    estimated += bool(it.heap_sample_bytes)
                    if len(places) == 1:
                        facts = ("recorded", "attached", "heap_sample_bytes")
                        answer.about = {name: getattr(it, name) for name in facts}
            _stage(connection, staging, wanted, set().union(*parts))
            reads_events = any(map(wanted, ["events", *staging.event_types]))
            for name in filter(wanted, TABLES):
                needs = TABLES[name].needs
                lacking = sum(needs not in each for each in parts) if needs else 0
                if 0 < lacking < len(parts):
                    answer.notes.append(f"{lacking:,} of {len(parts):,} did not record {name}")
            if estimated and any(map(wanted, _HEAP_TABLES)):
                answer.notes.append(
                    f"heap figures are estimates in {counted(estimated, 'recording')}"
                )
        answer.gaps = [gap for gap in answer.gaps if _bears_on(gap, wanted, reads_events)]

        next(watch([], "Running the query"), None)
        description = connection.execute(sql, parameters or None).description or []
        answer.columns = _unique([column[0] for column in description])
        answer.rows = _rows(connection, [str(column[1]) for column in description])
        yield answer


def _exported_gaps(connection: Connection, exports: Sequence[str]) -> list[Gap]:
    selects = " UNION ALL ".join(parquet.select(folder, "gaps") for folder in exports)
    return [Gap(*row[len(KEYS) :]) for row in connection.execute(selects).fetchall()]


def event_tables(roots: Sequence[str]) -> dict[str, dict[str, str]]:
    """The columns that the table of each type of event has of its own."""
    found: dict[str, event_types.Fields] = {}
    places = find([each for each in roots if not parquet.is_export(each)])
    for source in opened(places, (), None, unwatched):
        for name, fields in event_types.declared(source.events) if source.events else ():
            event_types.merge(found.setdefault(name, {}), fields)
    return {
        name: {column: fields[field] for column, field in event_types.columns(fields).items()}
        for name, fields in sorted(found.items())
        if event_types.table_name(name)
    }
