"""A view that forktail does not have: what was allocated in blocks of 1,000 bytes or more."""

from forktail.analysis.views import Definition, weighed
from forktail.bulk import column


def rows(recording, choice):
    sites = recording.site_rows(choice.process)
    sizes = enumerate(zip(sites.allocated_bytes, sites.allocations, strict=True))
    large = sites.where(column(row for row, (size, count) in sizes if size >= 1000 * count))
    return weighed(large, large.allocated_bytes, large.allocations)


VIEW = Definition(
    name="large",
    title="Large blocks",
    order=35,
    unit="bytes",
    counts="blocks",
    needs="heap",
    pprof_types=("large_objects", "large_space"),
    bears_on=lambda gap: gap.what == "heap",
    empty="no block was large",
    rows=rows,
)
