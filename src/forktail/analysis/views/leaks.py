"""What leaked and is not suppressed. The total is that of `forktail leaks`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from forktail import bulk
from forktail.analysis.views._definition import Choice, Definition
from forktail.analysis.views._rows import Weights, weighed
from forktail.analysis.views._table import Coded, StackIds, Table, TableRows, processes
from forktail.model.heap import LEAK_KINDS

if TYPE_CHECKING:
    from forktail.recording import Recording


def _rows(recording: Recording, choice: Choice) -> Weights:
    from forktail.analysis import gate

    leaks = choice.leaks
    if leaks is None:
        leaks = recording.narrow_leaks(gate.check(recording, process=choice.process).rows)
    return replace(weighed(leaks, leaks.bytes, leaks.blocks), kind=leaks.kind, kinds=LEAK_KINDS)


def _table(recording: Recording) -> TableRows:
    from forktail.analysis.suppressing import Suppressing

    whole = recording.whole_leak_rows()
    names: bulk.Numbering[str | None] = bulk.Numbering([None])
    suppressed_by = bulk.filled(0, len(whole))
    for row, rule in Suppressing(recording).judge(whole).items():
        suppressed_by[row] = names[rule.name if rule.source == "built-in" else rule.source]
    leaks = whole.shown()
    if leaks is not whole:  # a rule may cover only some parts of a folded leak
        parts = {
            n: whole.where(rows).shown() for n, rows in bulk.partitioned(suppressed_by).items()
        }
        leaks = leaks[:0].followed_by(*parts.values())
        suppressed_by = bulk.joined(bulk.repeated(n, len(it)) for n, it in parts.items())
    yield (
        leaks.ids(),
        processes(leaks.process),
        StackIds(leaks.stack),
        Coded(leaks.kind, LEAK_KINDS.__getitem__),
        leaks.bytes,
        leaks.blocks,
        Coded(leaks.allocator, leaks.allocators.__getitem__),
        Coded(suppressed_by, names.keys_in_order.__getitem__),
    )


VIEW = Definition(
    name="leaks",
    title="Leaks",
    order=50,
    unit="bytes",
    counts="blocks",
    needs="heap",
    pprof_types=("leaked_objects", "leaked_space"),
    bears_on=lambda gap: gap.what not in ("cpu", "events", "errors"),
    empty="nothing leaked, or all that did is suppressed",
    rows=_rows,
    table=Table(
        "leaks",
        "what one process held from one stack, with one verdict",
        "id process stack_id:n kind bytes:n blocks:n allocator suppressed_by",
        _table,
        added="suppressed_by",
    ),
    of_verdicts=True,
    has_own_panels=True,
)
