"""Where threads ran. The total is that of `forktail hotspots`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from forktail.analysis.names import REMAINDERS
from forktail.analysis.views._definition import Choice, Definition, StackId, Table, TableRows
from forktail.analysis.views._rows import Row
from forktail.analysis.views._samples import sampled_rows, sampled_table

if TYPE_CHECKING:
    from forktail.recording import Recording


def _rows(recording: Recording, choice: Choice) -> list[Row]:
    rows = sampled_rows(recording, choice, off_cpu=False)
    rest = recording.remainders(choice.process, begin_ns=choice.begin_ns, end_ns=choice.end_ns)
    return rows + [Row(r.process, REMAINDERS[r.kind], r.cpu_ns, 0, kind=r.kind) for r in rest]


def _table(recording: Recording, stack_id: StackId) -> TableRows:
    yield from ((*row, "sample") for row in sampled_table(recording, stack_id, off_cpu=False))
    for rest in recording.remainders():
        stack = stack_id(REMAINDERS[rest.kind], True)
        yield rest.process, None, None, [None], [rest.cpu_ns], stack, rest.kind


VIEW = Definition(
    name="cpu",
    title="CPU time",
    order=10,
    unit="ns",
    counts="samples",
    needs="cpu",
    pprof_types=("samples", "cpu"),
    bears_on=lambda gap: gap.concerns_cpu,
    empty="no chosen thread ran long enough to be sampled in a recording of {lasted}",
    rows=_rows,
    table=Table(
        "samples",
        "a CPU sample, or CPU time that is in none",
        "process tid:n thread_name time_ns:n cpu_ns:n stack_id:n kind",
        _table,
        lists=("time_ns", "cpu_ns"),
    ),
    has_periods=True,
    timeline="samples",
    is_default=True,
    has_own_panels=True,
)
