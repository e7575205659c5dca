"""forktail repair"""

from __future__ import annotations

import os
import sys

import click

from forktail.cli import options
from forktail.cli.output import show
from forktail.cli.progress import Progress

# What a recording has beside its trace and the second copy of its metadata.
_SIDE_FILES = ("symbols", "binaries")


@click.command("repair")
@click.argument("paths", metavar="TRACE...", nargs=-1, required=True)
@click.option("-o", "--output", metavar="DIR", required=True, help="A new folder to write to.")
@options.as_json
def command(paths: tuple[str, ...], output: str, as_json: bool) -> int:
    """Write what is left of a CTF trace as a new one.

    The new trace is CTF 1.8 that babeltrace and babeltrace2 read to the end, with each loss marked.
    The original is never changed.

    \b
    forktail repair broken-trace -o mended-trace
    """
    from forktail.capture.chunk_folders import latest_run
    from forktail.cli import traces
    from forktail.report import losses
    from forktail.wording.numbers import counted

    if traces.is_recording(paths) and latest_run(paths[0]):
        raise click.UsageError(f"{paths[0]} is made of chunks; repair the damaged ones one by one")
    findings = traces.Findings(as_json)
    with Progress("Repairing") as progress:
        progress.reading(paths)
        verdict = traces.open_traces(paths).repair(output, findings.add)
    if traces.is_recording(paths):
        _copy_side_files(paths[0], output)
    written = verdict.events - verdict.unwritten
    if as_json:
        findings.end_json(losses.totals(verdict) | {"output": output, "written": written})
        return 0
    page = findings.summary(verdict)
    page.space()
    marked = ", with the losses marked" * bool(verdict.damaged or verdict.discarded)
    page.add(f"Wrote {counted(written, 'event')} to ", (output, "bold"), marked, cut=False)
    if verdict.unwritten:
        more = counted(verdict.unwritten, "more event")
        page.add((f"{more} had times that babeltrace refuses; marked as discarded", "warning"))
    show(sys.stdout, page)
    return 0


def _copy_side_files(recording: str, output: str) -> None:
    import shutil

    for name in _SIDE_FILES:
        source, target = os.path.join(recording, name), os.path.join(output, name)
        if os.path.isdir(source):
            shutil.copytree(source, target)
        elif os.path.isfile(source):
            shutil.copy(source, target)
    shutil.copy(os.path.join(output, "trace", "metadata"), os.path.join(output, "metadata.copy"))
