"""forktail holders"""

from __future__ import annotations

import sys
from typing import Any

import click

from forktail.cli import options, period
from forktail.cli.output import new_page, show, write

_SITES, _SITES_IN_JSON = 3, 20


@click.command("holders")
@options.reading
@options.process
@options.top
@click.option(
    "--sites",
    type=click.IntRange(min=0),
    metavar="N",
    help=f"Show this many sites below each holder; {_SITES}, or {_SITES_IN_JSON} with --json.",
)
@period.options(
    "Show whose share grew since the scan that is nearest to this moment.",
    "Take the scan that is nearest to this moment; by default the last.",
)
def command(**given: Any) -> int:
    """Show which variables and frames keep memory alive, with the sites of what they hold.

    It reads the scan at each exit, or those of forktail control scan.

    \b
    forktail holders
    forktail holders --process worker --sites 10
    forktail holders --begin +1m --end +10m
    """
    recording = options.open_recording(given["path"], options.lookup(given))
    process, top, sites = given["process"], given["top"], given["sites"]
    span = period.resolve_within(given, recording)
    gaps = recording.holder_gaps(process, **span)
    if given["as_json"]:
        from forktail.report import documents

        sites = _SITES_IN_JSON if sites is None else sites
        holders = recording.holders(process, top=top, sites=sites, **span)
        write(sys.stdout, documents.encode(documents.document(recording, gaps, holders=holders)))
    else:
        from forktail.report.holders import add_holders

        page, rows = new_page(sys.stdout), recording.holder_rows(process, **span)
        add_holders(page, recording, rows, gaps, top, _SITES if sites is None else sites)
        show(sys.stdout, page)
    return options.reading_status(recording)
