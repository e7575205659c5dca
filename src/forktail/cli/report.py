"""forktail report"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, TextIO

import click

from forktail.cli import options
from forktail.cli.output import new_page, show, write

if TYPE_CHECKING:
    from forktail.analysis.error_gate import CheckedErrors
    from forktail.analysis.gate import Checked
    from forktail.recording import Recording


def print_summary(
    stream: TextIO,
    recording: Recording,
    check: Checked | None,
    errors: CheckedErrors | None,
    as_json: bool,
) -> None:
    if as_json:
        assert errors
        from forktail.report import documents

        write(stream, documents.encode(documents.summary(recording, check, errors)))
    else:
        from forktail.report.summary import add_summary

        page = new_page(stream)
        add_summary(page, recording, check, errors)
        show(stream, page)


def _print_view(recording: Recording, name: str, as_json: bool) -> None:
    from forktail.analysis import gate, views
    from forktail.report import documents
    from forktail.report.functions import add_functions, functions_document

    if views.named(name).of_verdicts:
        gate.require_whole_heap(recording)
    view = views.view(recording, name)
    if as_json:
        write(sys.stdout, documents.encode(functions_document(recording, view)))
    else:
        add_functions(page := new_page(sys.stdout), recording, view)
        show(sys.stdout, page)


@click.command("report")
@options.reading
@click.option("--view", type=options.ViewNames(), help="Show only this view, by function.")
def command(path: str | None, as_json: bool, view: str | None, **given: Any) -> int:
    """Show one screen: errors, leaks, peak, hotspots and gaps.

    REC defaults to the newest recording in this folder.

    \b
    forktail report --json
    forktail report --view allocated
    """
    from forktail.analysis import gate

    recording = options.open_recording(path, options.lookup(given))
    if view:
        _print_view(recording, view, as_json)
        return options.reading_status(recording)
    check = gate.check(recording, with_reachable=as_json) if "heap" in recording.recorded else None
    errors = gate.notable_errors(recording, always=as_json)
    print_summary(sys.stdout, recording, check, errors, as_json)
    return options.reading_status(recording)
