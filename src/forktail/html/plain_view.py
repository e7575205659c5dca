"""A view that has no panels of its own, for the flame graph and the table of functions."""

from __future__ import annotations

from forktail import bulk
from forktail.analysis.views import View
from forktail.html.payload import Data
from forktail.html.stacks import Stacks


def plain_view(view: View, stacks: Stacks) -> Data:
    rows = {
        "process": bulk.viewed(view.rows.process),
        "stack": bulk.viewed(view.shown),
        "value": bulk.viewed(view.rows.value),
    }
    return {
        "title": view.definition.title,
        "unit": view.unit,
        "part": view.definition.needs,
        "rows": stacks.table(view.name, f"{view.name} view", rows, rows["value"]),
    }
