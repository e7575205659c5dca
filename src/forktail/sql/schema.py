"""The tables and their columns. Integers are signed, since Spark and Trino have no others."""

from __future__ import annotations

from typing import NamedTuple

from forktail.sql.view_tables import VIEW_TABLES

_TYPES = {"": "VARCHAR", "n": "BIGINT", "b": "BOOLEAN", "list": "VARCHAR[]", "json": "JSON"}
KEYS = {"host": "VARCHAR", "recording": "VARCHAR"}
"""Every table starts with these, and Parquet is partitioned by them."""
ERROR_TABLES = ("errors", "error_threads")
LOCK_TABLES = ("locks", "lock_stacks", "deadlocks")


class Table(NamedTuple):
    row: str
    needs: str | None
    """The part of a recording without which it has no rows."""
    columns: dict[str, str]


def _table(row: str, needs: str | None, columns: str) -> Table:
    pairs = (word.partition(":")[::2] for word in columns.split())
    return Table(row, needs, {name: _TYPES[type] for name, type in pairs})


TABLES = {
    "recordings": _table(
        "a recording, or a trace",
        None,
        "uuid path command:list start_ns:n end_ns:n status:n ended_by recorded:list attached:b "
        "heap_sample_bytes:n in_progress:b",
    ),
    "processes": _table(
        "a program image",
        "tree",
        "process parent pid:n name exe argv:list names:list origin start_ns:n end_ns:n exit_code:n "
        "exit_signal:n exec_to heap peak_heap_bytes:n peak_rss_bytes:n scanned_ns:n",
    ),
    "stacks": _table(
        "a distinct stack",
        "tree",
        "stack_id:n stack_key function file line:n module functions:list complete:b",
    ),
    "frames": _table(
        "a frame of a stack",
        "tree",
        "stack_id:n depth:n function file line:n module address:n inlined:b symbol kind",
    ),
    **{name: _table(it.row, view.needs, it.columns) for name, (it, view) in VIEW_TABLES.items()},
    "instructions": _table(
        "an instruction at which a process was sampled",
        "cpu",
        "process function module address:n instruction target inlined_function file line:n "
        "samples:n cpu_ns:n problem",
    ),
    "errors": _table(
        "a crash or a heap error, however often it happened",
        "tree",
        "id process processes:list tid:n thread_name time_ns:n kind headline count:n signal:n "
        "address:n place access size:n offset:n noticed message exception stack_id:n "
        "allocated_stack_id:n freed_stack_id:n function file line:n",
    ),
    "error_threads": _table(
        "another thread at the time of a crash",
        "tree",
        "error_id process tid:n thread_name stack_id:n",
    ),
    "holders": _table(
        "a site's blocks that one root keeps alive",
        "heap",
        "process time_ns:n kind root module shared_by:list bytes:n blocks:n stack_id:n "
        "via_stack_id:n",
    ),
    "locks": _table(
        "a lock that threads waited for",
        "off-cpu",
        "lock_id:n process name kind address:n module allocated_stack_id:n block_offset:n "
        "wait_ns:n",
    ),
    "lock_stacks": _table(
        "a stack that waited for a lock, or held it meanwhile",
        "off-cpu",
        "lock_id:n process role wait_ns:n quality stack_id:n function file line:n",
    ),
    "deadlocks": _table(
        "a thread that can never go on",
        "off-cpu",
        "deadlock_id:n process tid:n thread_name kind name owner:n function file line:n",
    ),
    "memory": _table(
        "a process's memory at one moment",
        "heap",
        "process time_ns:n heap_bytes:n mapped_bytes:n rss_bytes:n private_bytes:n shared_bytes:n "
        "file_bytes:n",
    ),
    "readings": _table(
        "how many allocations a process had made by one moment",
        "heap",
        "process time_ns:n allocations:n",
    ),
    "events": _table(
        "an event",
        "trace",
        "time_ns:n name process fields:json context:json trace stream",
    ),
    "gaps": _table("something that is missing", None, "process what code count:n reason remedy"),
}


def quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quote_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
