"""forktail heap"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import click

from forktail.cli import options
from forktail.cli.output import new_page, show, write

if TYPE_CHECKING:
    from forktail.recording.recording import SiteOrder

_SITES, _MAPPINGS = 10, 3
_ORDERS: dict[str, SiteOrder] = {
    "peak": "peak_bytes",
    "allocations": "allocations",
    "allocated": "allocated_bytes",
    "live": "live_bytes",
    "temporary": "temporary",
}


@click.command("heap")
@options.reading
@options.process
@options.top
@click.option(
    "--sort",
    type=click.Choice(list(_ORDERS)),
    default="peak",
    show_default=True,
    help="What to rank sites by.",
)
def command(**given: Any) -> int:
    """Show heap and RSS over time, and where memory was allocated.

    \b
    forktail heap --process p12 --sort temporary
    """
    from forktail.report import documents
    from forktail.report.gaps import add_gaps
    from forktail.report.heap import add_heap

    recording = options.open_recording(given["path"], given["debug_dirs"], given["sysroot"])
    process, top = given["process"], given["top"]
    is_brief = top is None and not given["as_json"]
    usage, gaps = recording.usage(process), recording.gaps(process)
    sites = recording.heap(process, by=_ORDERS[given["sort"]], top=_SITES if is_brief else top)
    mappings = recording.mappings(process, top=_MAPPINGS if is_brief else top)
    if given["as_json"]:
        content = documents.document(recording, gaps, sites=sites, mappings=mappings, usage=usage)
        write(sys.stdout, documents.encode(content))
    else:
        page = new_page(sys.stdout)
        add_heap(page, recording, usage, sites, mappings)
        apart = ("leak-scan", "cpu", "events")
        shown = [gap for gap in gaps if gap.what not in apart or gap.code == "spool-full"]
        add_gaps(page, recording, shown)
        show(sys.stdout, page)
    return options.reading_status(recording)
