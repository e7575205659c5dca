"""forktail export"""

from __future__ import annotations

import io
import os
import sys
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from forktail.cli import options, period
from forktail.cli.output import complain, complain_of, write_bytes
from forktail.exports import FORMATS

if TYPE_CHECKING:
    from forktail.cli.progress import Progress
    from forktail.output.exported import Exported

_BINARY = ("pprof", "perfetto")
_FILTERS = (
    "view",
    "process",
    "thread",
    "focus",
    "hide",
    "begin",
    "end",
    "suppressions",
    "no_default_suppressions",
    "fail_on_leak",
    "fail_on_error",
)


def _refuse(given: dict[str, Any], names: tuple[str, ...], why: str) -> None:
    for name in names:
        if given[name]:
            raise click.UsageError(f"{why}; leave out --{name.replace('_', '-')}")


def _parquet(given: dict[str, Any], paths: list[str], progress: Progress) -> Exported:
    from forktail.output import sources
    from forktail.sql import parquet

    _refuse(given, _FILTERS, "Parquet holds whole recordings, for a query to choose from")
    if given["output"] == "-":
        raise click.UsageError("Parquet is a folder; name one with -o")
    found = sources.opened(sources.find(paths), options.lookup(given), progress.over)
    return parquet.write(found, given["output"], given["keep_secrets"])


def _ctf(given: dict[str, Any], path: str, progress: Progress) -> tuple[Exported, bool]:
    from forktail.exports import ctf
    from forktail.recording import Recording

    others = tuple(name for name in _FILTERS if name not in ("process", "begin", "end"))
    _refuse(given, others, "CTF holds events, which are chosen only by process and time")
    if given["output"] == "-":
        raise click.UsageError("CTF is a folder; name one with -o")
    recording = Recording(path, **options.lookup(given))
    span = period.resolve_within(given, recording)
    progress("Writing events")
    exported = ctf.write(
        recording,
        given["output"],
        given["keep_secrets"],
        given["process"],
        span.get("begin_ns"),
        span.get("end_ns"),
    )
    return exported, bool(options.reading_status(recording))


def _one_file(
    given: dict[str, Any], format: str, path: str, progress: Progress, file: BinaryIO
) -> tuple[Exported, bool]:
    """Also whether a gate that was asked for failed."""
    from forktail.analysis import gate
    from forktail.ctf import open_trace
    from forktail.exports import formats, perfetto
    from forktail.exports.job import Job
    from forktail.output.sources import find, is_recording
    from forktail.recording import Recording

    if not is_recording(path) and (found := find([path])[0]).path != path:
        raise click.UsageError(
            f"only Parquet takes a folder of recordings; name one, as {found.path}"
        )
    if format == "perfetto" and not is_recording(path):
        of_stacks = "view", "process", "thread", "focus", "hide", "fail_on_leak", "fail_on_error"
        _refuse(given, of_stacks, "a plain CTF trace has only events")
        trace = open_trace(path)
        progress("Writing events")
        start = trace.start_ns or 0
        begin, end = (given[at] and given[at](lambda: start, False) for at in ("begin", "end"))
        return perfetto.write_trace(trace, file, begin, end, given["keep_secrets"]), False
    rules = options.leak_rules(given)
    recording = options.narrowed(Recording(path, **options.lookup(given)), given)
    if given["fail_on_leak"]:
        _refuse(given, ("focus",), "the gate judges every leak that is not suppressed")
        gate.require_whole_heap(recording)
    span = period.resolve_within(given, recording)
    chosen = {"kinds": given["leak_kinds"], "rules": rules, "watch": progress.over}
    chosen["gates_errors"] = given["fail_on_error"]
    source = formats.source(format, recording, given["keep_secrets"])
    job = Job(source, given["view"], given["process"], **span, **chosen, thread=given["thread"])
    progress("Building stacks")
    failed = given["fail_on_leak"] and not job.check.passed
    failed |= bool(given["fail_on_error"] and job.errors and not job.errors.passed)
    return formats.write(format, job, file), failed or bool(options.reading_status(recording))


@click.command("export")
@click.argument("paths", metavar="[REC]...", nargs=-1)
@click.option("--format", type=click.Choice(FORMATS), help="By default, from the ending of PATH.")
@click.option(
    "-o",
    "--output",
    metavar="PATH",
    default="-",
    help="A file, or for Parquet and CTF a folder; by default, standard output.",
)
@click.option(
    "--view",
    type=options.ViewNames(),
    help="What the stacks weigh: cpu by default, or peak if only the heap was recorded.",
)
@options.process
@options.thread
@options.filters
@period.options("Only what happened from this moment.", "And until this one.")
@options.fail_on_error
@options.gate
@options.keep_secrets
@options.symbols
@click.option("-q", "--quiet", is_flag=True, help="Do not say what was written.")
def command(**given: Any) -> int:
    """Write a recording in another tool's format.

    Perfetto gets every view and the events; SARIF and JUnit, the errors and the leaks; CTF, the
    events, for LTTng's tools. Parquet takes any number of recordings, or a relay's folder. Perfetto
    and Parquet take any CTF trace too. Secrets are masked.

    \b
    forktail export --format pprof --view allocated -o heap.pb.gz
    forktail export --format folded | flamegraph.pl > cpu.svg
    forktail export --view allocated --begin +1m --focus render -o render.folded
    forktail export --format sarif --fail-on-leak -o leaks.sarif
    forktail export relay/ --format parquet -o fleet
    """
    from forktail.cli.progress import Progress
    from forktail.cli.traces import choose
    from forktail.exports.formats import choose_format
    from forktail.output.files import written_whole

    output = given["output"]
    if output == "-" and not given["format"]:
        raise click.UsageError(f"give --format, one of {', '.join(FORMATS)}")
    format, paths = choose_format(given["format"], output), list(choose(given["paths"]))
    if paths[1:] and format != "parquet":
        raise click.UsageError("only Parquet takes several recordings; export them one by one")
    if output == "-" and format in _BINARY and os.isatty(1):
        raise click.UsageError(f"{format} is not text; name a file with -o")
    with Progress(f"Reading {paths[0]}") as progress:
        if format == "parquet":
            exported, failed = _parquet(given, paths, progress), False
        elif format == "ctf":
            exported, failed = _ctf(given, paths[0], progress)
        elif output == "-":
            exported, failed = _one_file(given, format, paths[0], progress, held := io.BytesIO())
        else:
            with written_whole(output, private=given["keep_secrets"]) as file:
                exported, failed = _one_file(given, format, paths[0], progress, file)
    if output == "-":
        write_bytes(sys.stdout, [held.getvalue()])
    elif not given["quiet"]:
        complain(f"wrote {output}: {exported.summary}")
    complain_of(exported.notes)
    return int(failed or any(gap.code == "damaged" for gap in exported.gaps))
