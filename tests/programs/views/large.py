"""A view that forktail does not have: what was allocated in blocks of 1,000 bytes or more."""

from forktail.analysis.views import Definition, Row, Trimmer


def rows(recording, choice):
    trim = Trimmer()
    for site in recording.heap(choice.process):
        if site.allocated_bytes >= 1000 * site.allocations:
            stack = trim(site.stack, site.complete)
            yield Row(site.process, stack, site.allocated_bytes, site.allocations)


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
