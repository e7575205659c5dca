"""forktail html"""

from __future__ import annotations

import os
import sys
from typing import Any

import click

from forktail.cli import options
from forktail.cli.output import complain, complain_of, write_bytes
from forktail.errors import InputError
from forktail.wording.numbers import size


@click.command("html")
@click.argument("path", metavar="[REC]", required=False)
@click.option(
    "-o", "--output", metavar="FILE", required=True, help="The page to write, or - for stdout."
)
@click.option("--no-source", is_flag=True, help="Leave the program's source lines out of the page.")
@options.suppressions("Leaks and errors to leave out, as for forktail leaks. Repeatable.")
@options.filters
@options.no_default_suppressions
@options.keep_secrets
@options.symbols
def command(**given: Any) -> int:
    """Write one web page with the findings, a timeline and flame graphs.

    It works offline, and secrets are masked. REC is a recording or any CTF trace, and defaults to
    the newest recording in this folder.

    \b
    forktail html -o report.html
    forktail html --focus handle_request --hide 'std::*' -o request.html
    forktail html ~/lttng-traces/session -o trace.html
    """
    from forktail.cli import traces
    from forktail.cli.progress import Progress
    from forktail.html import recording_page, trace_page
    from forktail.output.files import written_whole

    path = traces.choose([] if given["path"] is None else [given["path"]])[0]
    rules, keep = options.leak_rules(given), given["keep_secrets"]
    with Progress(f"Reading {path}") as progress:
        if traces.is_recording([path]) or _has_lost_its_copy(path):
            recording = options.open_recording(path, options.lookup(given))
            with_source = not given["no_source"]
            page = recording_page(
                options.narrowed(recording, given),
                rules=rules,
                with_source=with_source,
                keep_secrets=keep,
                progress=progress,
            )
            status = options.reading_status(recording)
        elif given["focus"] is not None or given["hide"]:
            raise InputError("a plain CTF trace has no stacks; leave out --focus and --hide")
        else:
            trace = traces.open_traces([path], in_progress=traces.is_in_progress([path]))
            if sum("forktail_format" in each.plan.env for each in trace.folders) > 1:
                raise InputError(f"{path} holds recordings, and a page is of one; name its folder")
            title = os.path.basename(os.path.abspath(path))
            page = trace_page(trace, title, progress, keep_secrets=keep)
            status = int(bool(trace.damage))
    content = page.html.encode()
    if given["output"] == "-":
        write_bytes(sys.stdout, [content])
    else:
        with written_whole(given["output"], private=keep) as file:
            file.write(content)
    damage = "; the input is damaged, and the page's gaps say where" * status
    complain(f"wrote {given['output']}: {size(len(content))}{damage}")
    complain_of(page.notes)
    if page.why_empty:
        complain(f"{path} is empty. {page.why_empty}")
    return status


def _has_lost_its_copy(path: str) -> bool:
    """A recording opens with either copy of its metadata."""
    return os.path.isfile(os.path.join(path, "trace", "spare"))
