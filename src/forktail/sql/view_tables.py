"""The tables that hold the views."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from forktail.analysis import views
from forktail.analysis.views import Coded, Definition, StackIds, Table, TableRows, processes

if TYPE_CHECKING:
    from forktail.recording import Recording


def _plain_rows(name: str, recording: Recording) -> TableRows:
    rows = views.view(recording, name).rows
    tids, names = zip(*(each or (None, None) for each in rows.threads), strict=True)
    thread = Coded(rows.thread, tids.__getitem__), Coded(rows.thread, names.__getitem__)
    kind = Coded(rows.kind, rows.kinds.__getitem__)
    yield processes(rows.process), *thread, StackIds(rows.stack), rows.value, rows.number, kind


def _plain_table(view: Definition) -> Table:
    counted = f", and a number of {view.counts}" if view.counts else ""
    return Table(
        f"view_{view.name.replace('-', '_')}",
        f"a stack of the {view.name} view, with a value in {view.unit}{counted}",
        "process tid:n thread_name stack_id:n value:n number:n kind",
        partial(_plain_rows, view.name),
    )


def _tables() -> dict[str, tuple[Table, Definition]]:
    found: dict[str, tuple[Table, Definition]] = {}
    for view in views.registry().values():
        table = view.table or _plain_table(view)
        found.setdefault(table.name, (table, view))
    return found


VIEW_TABLES = _tables()
"""By name, each with the first view that it holds, whose needs and gaps are the table's."""
