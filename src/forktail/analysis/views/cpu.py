"""Where threads ran. The total is that of `forktail hotspots`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from forktail import bulk
from forktail.analysis.names import REMAINDERS
from forktail.analysis.views._definition import Choice, Definition
from forktail.analysis.views._rows import Weights
from forktail.analysis.views._samples import sampled_cells, sampled_rows
from forktail.analysis.views._table import Coded, StackIds, Table, TableRows, processes
from forktail.bulk import column
from forktail.model.processes import process_index

if TYPE_CHECKING:
    from forktail.recording import Recording

_KINDS = (None, *REMAINDERS)


def _remainders(recording: Recording, choice: Choice) -> Weights:
    found = recording.remainders(choice.process, begin_ns=choice.begin_ns, end_ns=choice.end_ns)
    # The kernel's account is of whole processes.
    found = [each for each in found if each.cpu_ns and not choice.thread]
    table, zeros = recording.stack_table, bulk.filled(0, len(found))
    return Weights(
        process=column(process_index(each.process) for each in found),
        stack=column(table.marked(REMAINDERS[each.kind]) for each in found),
        value=column(each.cpu_ns for each in found),
        number=zeros,
        thread=zeros,
        kind=column(_KINDS.index(each.kind) for each in found),
        stacks=table,
        kinds=_KINDS,
    )


def _rows(recording: Recording, choice: Choice) -> Weights:
    rows, rest = sampled_rows(recording, choice, off_cpu=False), _remainders(recording, choice)
    return replace(rows.followed_by(rest), threads=rows.threads, kinds=_KINDS, times=rows.times)


def _table(recording: Recording) -> TableRows:
    yield *sampled_cells(recording, off_cpu=False), "sample"
    rest = _remainders(recording, Choice())
    kind = Coded(rest.kind, _KINDS.__getitem__)
    yield processes(rest.process), None, None, None, rest.value, StackIds(rest.stack), kind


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
    ),
    has_periods=True,
    timeline="samples",
    is_default=True,
    has_own_panels=True,
)
