"""What leaked and is not suppressed. The total is that of `forktail leaks`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from forktail.analysis.views._definition import Choice, Definition, StackId, Table, TableRows
from forktail.analysis.views._rows import Row, Trimmer

if TYPE_CHECKING:
    from forktail.recording import Recording


def _rows(recording: Recording, choice: Choice) -> list[Row]:
    from forktail.analysis import gate

    trim, leaks = Trimmer(), choice.leaks
    if leaks is None:
        leaks = gate.check(recording, process=choice.process).leaks
    return [
        Row(each.process, trim(each.stack, each.complete), each.bytes, each.blocks, kind=each.kind)
        for each in leaks
    ]


def _table(recording: Recording, stack_id: StackId) -> TableRows:
    from forktail.analysis.suppressing import Suppressing

    leaks = recording.leaks()
    suppressors = Suppressing(recording).judge(leaks)
    for it in leaks:
        rule = suppressors.get((it.process, it.id))
        by = rule and (rule.name if rule.source == "built-in" else rule.source)
        stack = stack_id(it.stack, it.complete)
        yield it.id, it.process, stack, it.kind, it.bytes, it.blocks, it.allocator, by


VIEW = Definition(
    name="leaks",
    title="Leaks",
    order=50,
    unit="bytes",
    counts="blocks",
    needs="heap",
    pprof_types=("leaked_objects", "leaked_space"),
    bears_on=lambda gap: gap.what not in ("cpu", "events"),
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
