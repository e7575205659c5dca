"""A view that has no panels of its own, for the flame graph and the table of functions."""

from __future__ import annotations

from forktail.analysis.views import View
from forktail.html.payload import Data, column
from forktail.html.stacks import Stacks
from forktail.recording.heap.columns import process_index


def plain_view(view: View, stacks: Stacks) -> Data:
    rows = {
        "process": column(process_index(row.process) for row in view.rows),
        "stack": stacks.trimmed(row.stack for row in view.rows),
        "value": column(row.value for row in view.rows),
    }
    return {
        "name": view.name,
        "title": view.definition.title,
        "unit": view.unit,
        "part": view.definition.needs,
        "rows": stacks.table(view.name, f"{view.name} view", rows, rows["value"]),
    }
