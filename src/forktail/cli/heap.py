"""forktail heap"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import click

from forktail.cli import options, period
from forktail.cli.output import new_page, show, write

if TYPE_CHECKING:
    from forktail.lines.page import Page
    from forktail.recording import Recording, SiteOrder
    from forktail.report.documents import Document

_SITES, _MAPPINGS = 10, 3
_ORDERS: dict[str, SiteOrder] = {
    "peak": "peak_bytes",
    "allocations": "allocations",
    "allocated": "allocated_bytes",
    "live": "live_bytes",
    "temporary": "temporary",
}


def _sites(recording: Recording, given: dict[str, Any], page: Page | None) -> Document:
    from forktail.report.heap import add_heap, add_period

    process, top, span = given["process"], given["top"], period.resolve_within(given, recording)
    is_brief, order = top is None and page, _ORDERS[given["sort"] or "peak"]
    usage = recording.usage(process)
    sites = recording.site_rows(process, by=order, top=_SITES if is_brief else top, **span)
    mappings = recording.mappings(process, top=_MAPPINGS if is_brief else top, **span)
    fields: Document = {"sites": sites, "mappings": mappings, "usage": usage}
    if period.is_given(given):
        fields["periods"] = recording.periods(process, **span)
        if page:
            add_period(page, recording, fields["periods"], sites.objects(), mappings)
    elif page:
        add_heap(page, recording, usage, sites.objects(), mappings)
    return fields


def _growth(recording: Recording, given: dict[str, Any], page: Page | None) -> Document:
    from forktail.report.growth import OTHER_SITES, add_growth

    process, top, span = given["process"], given["top"], period.resolve_within(given, recording)
    trends = recording.trends(process, **span)
    if page:
        top = _SITES if top is None else top
        shared = recording.shared_growth(process, top=top + OTHER_SITES, **span)
        add_growth(page, recording, trends, shared, top)
        return {}
    sites = recording.growth(process, top=top, **span)
    return {"sites": sites, "trends": trends, "usage": recording.usage(process)}


def _changes(recording: Recording, given: dict[str, Any], page: Page | None) -> Document:
    from forktail.report.growth import add_changes

    process, top, span = given["process"], given["top"], period.resolve_within(given, recording)
    comparisons, periods = (
        recording.comparisons(process, **span),
        recording.periods(process, **span),
    )
    sites = recording.changes(process, top=_SITES if top is None and page else top, **span)
    if page:
        add_changes(page, recording, comparisons, periods, sites)
        return {}
    usage = recording.usage(process)
    return {"sites": sites, "comparisons": comparisons, "periods": periods, "usage": usage}


@click.command("heap")
@options.reading
@options.process
@options.filters
@options.top
@click.option(
    "--sort",
    type=click.Choice(list(_ORDERS)),
    help="What to rank sites by; peak by default.",
)
@click.option("--growth", is_flag=True, help="Rank the sites whose live bytes keep rising.")
@period.options(
    "Compare this moment with --end; with --sort or --growth, look only at the time from it.",
    "The later moment; by default the last.",
)
def command(**given: Any) -> int:
    """Show heap and RSS over time, and where memory was allocated, or keeps growing.

    \b
    forktail heap --process p12 --sort temporary
    forktail heap --growth
    forktail heap --begin +1m --end +10m
    forktail heap --begin +1m --sort allocations --focus render
    """
    from forktail.lines.gaps import add_gaps

    if given["sort"] and given["growth"]:
        raise click.UsageError("--sort does not go with --growth; leave it out")
    compares = period.is_given(given) and not given["sort"]
    view = _growth if given["growth"] else _changes if compares else _sites
    recording = options.narrowed(
        options.open_recording(given["path"], options.lookup(given)), given
    )
    page = None if given["as_json"] else new_page(sys.stdout)
    fields, gaps = view(recording, given, page), recording.gaps(given["process"])
    if page:
        apart = ("leak-scan", "cpu", "events", "errors")
        shown = [gap for gap in gaps if gap.what not in apart or gap.code == "spool-full"]
        add_gaps(page, recording, shown)
        show(sys.stdout, page)
    else:
        from forktail.report import documents

        write(sys.stdout, documents.encode(documents.document(recording, gaps, **fields)))
    return options.reading_status(recording)
