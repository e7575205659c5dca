"""A recording as weighted stacks: what a flame graph, an export or a diff divides up.

Each public module here defines one view, as `VIEW`, and every output finds it by `registry`. The
command line lists them for its help, so they import what reads a recording only when they need it.
"""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING

from forktail.analysis.views._definition import Choice, Definition, Unit
from forktail.analysis.views._rows import View, Weights, weighed
from forktail.analysis.views._table import Cells, Coded, StackIds, Table, TableRows, processes
from forktail.errors import InputError

if TYPE_CHECKING:
    from forktail.recording import Recording, Selectors
    from forktail.recording.heap.leaks import LeakRows

__all__ = [
    "Cells",
    "Choice",
    "Coded",
    "Definition",
    "StackIds",
    "Table",
    "TableRows",
    "Unit",
    "View",
    "Weights",
    "available",
    "default",
    "named",
    "processes",
    "registry",
    "view",
    "weighed",
]


@cache
def registry() -> Mapping[str, Definition]:
    """By name, in the order in which they are shown."""
    modules = (each.name for each in pkgutil.iter_modules(__path__) if each.name[0] != "_")
    found = [importlib.import_module(f"{__name__}.{module}").VIEW for module in modules]
    return {each.name: each for each in sorted(found, key=lambda each: each.order)}


def named(name: str) -> Definition:
    if name not in registry():
        raise InputError(f"{name!r} is no view; choose from {', '.join(registry())}")
    return registry()[name]


def available(recording: Recording) -> list[Definition]:
    return [each for each in registry().values() if each.needs in recording.recorded]


def default(recording: Recording) -> Definition:
    """With none available it is one that is not, whose error says what to record."""
    return next(each for each in (*available(recording), *registry().values()) if each.is_default)


def view(
    recording: Recording,
    name: str,
    process: Selectors = None,
    *,
    begin_ns: int | None = None,
    end_ns: int | None = None,
    leaks: LeakRows | None = None,
    thread: Selectors = None,
) -> View:
    """The arguments are those of a `Choice`."""
    definition = named(name)
    is_partial = begin_ns is not None or end_ns is not None
    if is_partial and not definition.has_periods:
        raise InputError(f"the {name} view is of the whole recording; leave out --begin and --end")
    if thread and not definition.timeline:
        raise InputError(f"the {name} view is of whole processes; leave out --thread")
    rows = definition.rows(recording, Choice(process, begin_ns, end_ns, leaks, thread))
    has_edges = is_partial and definition.of_heap
    return View(
        definition,
        rows,
        [gap for gap in recording.gaps(process) if definition.bears_on(gap)],
        definition.of_heap and bool(recording.heap_sample_bytes),
        recording.periods(process, begin_ns=begin_ns, end_ns=end_ns) if has_edges else None,
    )
