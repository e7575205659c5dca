"""Where threads waited. The total is that of `forktail hotspots --off-cpu`."""

from __future__ import annotations

from functools import partial

from forktail.analysis.views._definition import Definition
from forktail.analysis.views._samples import sampled_cells, sampled_rows
from forktail.analysis.views._table import Table

VIEW = Definition(
    name="off-cpu",
    title="Waiting",
    order=20,
    unit="ns",
    counts="samples",
    needs="off-cpu",
    pprof_types=("samples", "off_cpu"),
    bears_on=lambda gap: gap.concerns_cpu,
    empty="no chosen thread waited long enough to be sampled in a recording of {lasted}",
    rows=partial(sampled_rows, off_cpu=True),
    table=Table(
        "waits",
        "a look at a blocked thread",
        "process tid:n thread_name time_ns:n wait_ns:n stack_id:n",
        lambda recording: iter([sampled_cells(recording, off_cpu=True)]),
    ),
    has_periods=True,
    timeline="waits",
    has_own_panels=True,
)
