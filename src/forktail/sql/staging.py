"""Hands rows to DuckDB as files of JSON lines, so that no text ever becomes part of a statement."""

from __future__ import annotations

import json
import os
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from glob import escape
from itertools import islice, repeat

from forktail import bulk
from forktail.analysis.views import Cells, Coded, StackIds
from forktail.ctf.printing import Style, print_events
from forktail.ctf.writer import open_privately
from forktail.errors import InputError
from forktail.masking.json_lines import JsonMask
from forktail.output.sources import Source
from forktail.sql import error_rows, event_types, holder_rows, lock_rows, rows
from forktail.sql.schema import KEYS, TABLES, quote_name, quote_text
from forktail.sql.stacks import Stacks
from forktail.sql.view_tables import VIEW_TABLES

_PLACE = ("function", "file", "line", "module", "address", "inlined", "symbol", "kind")
_FILES = {name: table.columns for name, table in TABLES.items() if name != "frames"} | {
    "stacks": {"stack_id": "BIGINT", "stack_key": "VARCHAR", "places": "INT[]", "complete": "BOOL"},
    "places": {"place": "INT"} | {name: TABLES["frames"].columns[name] for name in _PLACE},
}
_EVENT = re.compile(rb'\n\{(?=(?:"time_ns":(\d+),"name":".*?","context":\{"pid":(\d+))?)')
_TIME = re.compile(rb'\{"time_ns":(-?\d+)')
_LINES_AT_ONCE = 256
_LONGEST_LINE = 1 << 28
# An escaped backslash and a surrogate pair are matched so as to be passed over.
_ESCAPE = re.compile(rb"\\\\|\\ud[89ab]..\\ud[c-f]..|\\udc([89a-f].)|\\(ud[89a-f]..)")


def _valid(lines: bytes) -> bytes:
    """A byte that is not UTF-8 is a lone surrogate in JSON. DuckDB gets the text \\xNN."""

    def spelled(found: re.Match[bytes]) -> bytes:
        return b"\\\\x" + found[1] if found[1] else b"\\\\" + found[2] if found[2] else found[0]

    return _ESCAPE.sub(spelled, lines) if b"\\ud" in lines else lines


_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def _json(value: object) -> bytes:
    return _valid(_encode(value).encode())


def _slot(cells: Cells, stacks: Stacks) -> tuple[bytes, Iterable[object]]:
    """How a column is written in a pattern, and the values to put there."""
    match cells:
        case Coded(codes, meaning):
            return b"%b", map(cache(lambda code: _json(meaning(code))), codes)
        case StackIds(numbers):
            return b"%d", stacks.ids(numbers)
        case list():
            return b'"%b"', map(str.encode, cells)
        case str() | None:
            return b"%b", repeat(_json(cells))
    return b"%d", cells


def _keys(name: str) -> list[str]:
    """In a file's lines. Names would be most of its bytes, but events come with theirs."""
    names = [*KEYS, *_FILES[name]]
    return names if name == "events" else [f"{number:x}" for number in range(len(names))]


def _pattern(name: str, source: Source, slots: Iterable[bytes]) -> bytes:
    """For a line of a file."""
    constants = (_json(each).replace(b"%", b"%%") for each in (source.host, source.name))
    fields = zip(map(str.encode, _keys(name)), (*constants, *slots), strict=True)
    return b"{%b}\n" % b",".join(b'"%b":%b' % each for each in fields)


def _check_times(source: Source, lines: bytes) -> None:
    """Events come in order of time, so the first and the last tell."""
    for start in (0, lines.rfind(b"\n", 0, -1) + 1):
        if (time := _TIME.match(lines, start)) and abs(int(time[1])) >> 63:
            raise InputError(
                f"the clock of {source.name} puts an event at {int(time[1]):,} ns, and SQL has "
                "times only for the years 1678 to 2261; correct the clock's offset in the trace's "
                "metadata, or read it with forktail events"
            )


def _keyer(source: Source) -> Callable[[bytes], bytes]:
    """Puts the keys into lines of events. A join could find their processes, but not keep order."""
    keys = b"\n" + json.dumps({"host": source.host, "recording": source.name})[:-1].encode() + b","
    if not source.recording:
        return lambda lines: lines.replace(b"\n{", keys)
    images: dict[bytes, tuple[list[int], list[bytes]]] = {}
    for process in source.recording.tree():
        starts, heads = images.setdefault(b"%d" % process.pid, ([], []))
        starts.append(process.start_ns if starts else 0)
        heads.append(keys + b'"process":"%s",' % process.id.encode())

    def head(found: re.Match[bytes]) -> bytes:
        if not (known := images.get(found[2])):
            return keys
        return known[1][bisect_right(known[0], int(found[1])) - 1]

    return lambda lines: _EVENT.sub(head, lines)


class Staging:
    """`wanted` tells which tables, and which types of event, are worth the work.

    Without `needs_all_stacks`, only the stacks of the wanted tables are written.
    """

    def __init__(
        self, folder: str, wanted: Callable[[str], bool], needs_all_stacks: bool = True
    ) -> None:
        self._needs_all_stacks = needs_all_stacks
        self._folder = folder
        self._place_count = 0
        """Places are numbered across recordings, since a join on one integer is the quickest."""
        self._stack_count = 0
        self._coded: list[str] = []
        self._wanted = wanted
        self._longest = dict.fromkeys(_FILES, 0)
        self.event_types: dict[str, event_types.Fields] = {}
        for name in _FILES:
            with open(self._path(name), "wb", opener=open_privately):
                pass

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, f"{name}.json")

    def _write(self, name: str, lines: Iterable[bytes]) -> None:
        lines = iter(lines)
        with open(self._path(name), "ab") as file:
            while some := list(islice(lines, _LINES_AT_ONCE)):
                self._longest[name] = max(self._longest[name], *map(len, some))
                file.write(b"".join(some))

    def _append(self, name: str, source: Source, found: Iterable[tuple[object, ...]]) -> None:
        columns, keys = _keys(name), (source.host, source.name)
        self._write(
            name, (_json(dict(zip(columns, keys + row, strict=True))) + b"\n" for row in found)
        )

    def _append_columns(
        self, name: str, source: Source, stacks: Stacks, columns: Sequence[Cells]
    ) -> None:
        slots, values = zip(*(_slot(each, stacks) for each in columns), strict=True)
        self._write(name, map(_pattern(name, source, slots).__mod__, zip(*values, strict=False)))

    def _append_events(self, source: Source) -> None:
        if not (trace := source.events):
            return
        names = set()
        for name, fields in event_types.declared(trace):
            event_types.merge(self.event_types.setdefault(name, {}), fields)
            if self._wanted(name):
                names.add(escape(name))
        if not (names or self._wanted("events")):
            if self._wanted("gaps") and not source.recording:
                trace.count()
            return
        keyed, masked = _keyer(source), JsonMask(source.mask, trace)
        with open(self._path("events"), "ab") as file:

            def put(lines: bytes) -> None:
                _check_times(source, lines := masked(lines))
                self._longest["events"] = max(self._longest["events"], 2 * len(lines))
                file.write(_valid(keyed(b"\n" + lines)[1:]))

            request = trace.request(None if self._wanted("events") else names)
            print_events(trace, request, Style.JSON, put, lambda _: None)

    def add(self, source: Source) -> list[str]:
        """Returns why each wanted table that has nothing in it so far is empty."""
        self._append_all(source)
        empty = [name for name in TABLES if self._wanted(name) and self._longest.get(name) == 0]
        reasons = ((name, rows.why_none(source, name)) for name in empty)
        return [f"{name} is empty: {reason}" for name, reason in reasons if reason]

    def _append_all(self, source: Source) -> None:
        self._append_events(source)
        self._append("recordings", source, rows.recordings(source))
        self._append("gaps", source, rows.gaps(source))
        if not (recording := source.recording):
            return
        small = {"processes": rows.processes, "memory": rows.memory, "readings": rows.readings}
        small["instructions"] = rows.instructions
        for name, found in small.items():
            if self._wanted(name) and TABLES[name].needs in source.parts:
                self._append(name, source, found(recording))
        stacks = Stacks(source, recording.stack_table, self._place_count + 1)
        has_stacks = self._wanted("stacks") or self._wanted("frames")
        for name, (table, view) in VIEW_TABLES.items():
            is_wanted = self._wanted(name) or (
                has_stacks and self._needs_all_stacks and table.has_new_stacks
            )
            for columns in (
                table.rows(recording) if is_wanted and view.needs in source.parts else ()
            ):
                self._append_columns(name, source, stacks, columns)
        for name, make in {
            "errors": error_rows.errors,
            "error_threads": error_rows.threads,
            "holders": holder_rows.holders,
            "locks": lock_rows.locks,
            "lock_stacks": lock_rows.lock_stacks,
            "deadlocks": lock_rows.deadlocks,
        }.items():
            if self._wanted(name) or (has_stacks and self._needs_all_stacks):
                self._append(name, source, make(recording, stacks))
        if has_stacks:
            slots = b"%d", b'"%b"', b"[%b]", b"%b"
            self._write("stacks", stacks.lines(_pattern("stacks", source, slots)))
            self._append("places", source, stacks.places())
            self._place_count += stacks.place_count
            self._stack_count += stacks.count

    def _file(self, name: str) -> str:
        columns = KEYS | _FILES[name]
        keyed = zip(_keys(name), columns.values(), strict=True)
        types = ", ".join(f"{quote_name(key)}: '{type}'" for key, type in keyed)
        path = quote_text(escape(self._path(name)))
        limit = min(max(self._longest[name] + 1, 1 << 20), _LONGEST_LINE)
        return (
            f"(FROM read_json({path}, format = 'newline_delimited', "
            f"columns = {{{types}}}, maximum_object_size = {limit}, hive_partitioning = false) "
            f"AS staged({', '.join(map(quote_name, columns))}))"
        )

    def code_places(self) -> list[str]:
        """Statements to run before any `select`, after which the text of frames is of enum types.

        A writer of Parquet then has no need to look up each frame's text in its dictionaries.
        """
        if self._stack_count < bulk.LONG:
            return []
        self._coded = [name for name in _PLACE if _FILES["places"][name] == "VARCHAR"]
        return [
            f"CREATE OR REPLACE TYPE {name}_text AS ENUM (SELECT coalesce({quote_name(name)}, '') "
            f"FROM {self._file('places')} GROUP BY ALL ORDER BY ALL)"
            for name in self._coded
        ]

    def _places(self) -> str:
        if not self._coded:
            return self._file("places")
        casts = (f"{quote_name(it)}::{it}_text AS {quote_name(it)}" for it in self._coded)
        return f"(SELECT * REPLACE ({', '.join(casts)}) FROM {self._file('places')})"

    def _frames(self) -> str:
        spread = "unnest(places) AS place, generate_subscripts(places, 1) - 1 AS depth"
        stacks = f"(SELECT stack_id, {spread} FROM {self._file('stacks')})"
        return f"{stacks} JOIN {self._places()} USING (place)"

    def _stacks(self) -> str:
        # A join for each frame would cost far more than looking into one list.
        names = f"(SELECT list(function ORDER BY place) AS names FROM {self._places()})"
        stacks = (
            "(SELECT stack_id, stack_key, complete, places[1] AS place, "
            f"list_select(names, places) AS functions FROM {self._file('stacks')}, {names})"
        )
        return f"{stacks} JOIN {self._places()} USING (place)"

    def select(self, name: str) -> str:
        """The statement that gives a table."""
        columns = map(quote_name, KEYS | TABLES[name].columns)
        special = {"frames": self._frames, "stacks": self._stacks}
        source = special[name]() if name in special else self._file(name)
        return f"SELECT {', '.join(columns)} FROM {source}"
