"""forktail hotspots"""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, Any

import click

from forktail.cli import options, period
from forktail.cli.output import new_page, show, write
from forktail.wording.numbers import duration

if TYPE_CHECKING:
    from forktail.analysis.selection import Selection
    from forktail.lines.page import Page
    from forktail.model.instructions import Disassembly
    from forktail.recording import Recording

_ROWS, _LISTINGS = 25, 5


def _settle_asm(given: dict[str, Any]) -> None:
    """In `--asm REC`, the option has taken the recording for a function."""
    if given["off_cpu"]:
        raise click.UsageError("a wait runs no instructions; use --lines with --off-cpu")
    from forktail.recording.load.folder import newest_part

    name = given["asm"]
    is_folder = name and os.path.exists(os.path.join(newest_part(name), "trace", "metadata"))
    if given["path"] is None and is_folder:
        given["path"], given["asm"] = name, ""


def _disassembly(recording: Recording, given: dict[str, Any]) -> tuple[list[Disassembly], bool]:
    """Also whether the name matches more functions."""
    name, top = given["asm"] or None, given["top"]
    top = (_LISTINGS if name else 1) if top is None else top
    found = recording.disassembly(
        name,
        given["process"],
        thread=given["thread"],
        top=top + bool(name),
        min_percent=0 if given["as_json"] else given["min_percent"],
        **period.resolve(given, recording),
    )
    return (found[:top], len(found) > top) if name else (found, False)


def _add_instructions(
    page: Page, recording: Recording, selection: Selection, given: dict[str, Any]
) -> None:
    from forktail.report.instructions import add_instructions

    found, has_more = _disassembly(recording, given)
    add_instructions(page, recording, found, selection.total_ns)
    if has_more:
        page.add((f"More functions match {given['asm']!r} (--top N shows more)", "dim"))
    elif not found and given["top"] != 0:
        page.add(f"There are no samples here{' in ' * bool(given['asm'])}{given['asm']}")


def _add_view(
    page: Page, recording: Recording, selection: Selection, given: dict[str, Any]
) -> None:
    from forktail.report import hotspots as report

    top = given["top"]
    rows = (_LISTINGS if given["lines"] else _ROWS) if top is None else top
    least = given["min_percent"] / 100
    if not selection.total_ns and given["by"] == "function":
        lasted = duration(recording.end_ns - recording.start_ns)
        page.add(f"There are no samples here; the recording lasted {lasted}")
    elif given["asm"] is not None:
        _add_instructions(page, recording, selection, given)
    elif given["top_down"] or given["bottom_up"]:
        report.add_call_tree(
            page, selection, bottom_up=given["bottom_up"], least_share=least, top=top
        )
    elif given["lines"]:
        report.add_lines(page, recording, selection, least, rows)
    elif given["by"] != "function":
        # A fork on its way to an exec is listed only if it took some time.
        chosen = recording.tree(given["process"])
        ids = [p.id for p in chosen if p.origin == "exec" or not (p.end and p.end.exec)]
        report.add_groups(page, recording, selection, given["by"], ids, rows)
    elif selection.off_cpu and given["sort"] == "self":
        report.add_waits(page, selection, rows)
    else:
        report.add_flat(page, selection, rows, by_total=given["sort"] == "total")


@click.command("hotspots")
@options.reading
@options.process
@options.thread
@options.filters
@period.options("From this moment.", "Until this one.")
@click.option("--top-down", is_flag=True, help="A call tree, from main down.")
@click.option("--bottom-up", is_flag=True, help="The hottest functions, with their callers.")
@click.option("--lines", is_flag=True, help="The hottest functions' source, with time by line.")
@click.option(
    "--asm",
    is_flag=False,
    flag_value="",
    metavar="[FUNCTION]",
    help="The instructions of the hottest function, or of this one, with their time.",
)
@click.option(
    "--by",
    type=click.Choice(["function", "process", "executable", "thread", "module"]),
    default="function",
    show_default=True,
    help="What a row is.",
)
@click.option(
    "--sort",
    type=click.Choice(["self", "total"]),
    default="self",
    show_default=True,
    help="Order functions by their own time, or with all that they call.",
)
@click.option("--off-cpu", is_flag=True, help="Where threads waited, in place of where they ran.")
@click.option(
    "--min-percent",
    type=click.FloatRange(0, 100),
    default=1.0,
    show_default=True,
    metavar="N",
    help="Leave smaller functions out of a tree or of --lines, and fold colder code in --asm.",
)
@options.top
def command(**given: Any) -> int:
    """Show where CPU time went, or where threads waited.

    \b
    forktail hotspots --top-down --process 'worker*' --begin +10s
    forktail hotspots --by executable
    forktail hotspots --asm parse_request
    forktail hotspots --focus parse_request --hide 'libc.so*'
    """
    from forktail.analysis.selection import Selection
    from forktail.lines.cpu import add_agent_advice, add_heading
    from forktail.lines.gaps import add_gaps
    from forktail.lines.notes import add_progress
    from forktail.lines.selection import add_filters, add_share
    from forktail.report import documents

    layouts = given["top_down"], given["bottom_up"], given["lines"], given["by"] != "function"
    if sum(layouts) + (given["sort"] != "self") + (given["asm"] is not None) > 1:
        raise click.UsageError(
            "choose one of --top-down, --bottom-up, --lines, --asm, --by and --sort"
        )
    if given["asm"] is not None:
        _settle_asm(given)
    if given["off_cpu"] and given["by"] == "module":
        raise click.UsageError("every wait is in the kernel; leave out --by module")
    whole = options.open_recording(given["path"], options.lookup(given))
    recording = options.narrowed(whole, given)
    process, off_cpu = given["process"], given["off_cpu"]
    span = period.resolve(given, recording)

    def select(source: Recording) -> Selection:
        hotspots = source.hotspot_rows(process, thread=given["thread"], off_cpu=off_cpu, **span)
        has_rest = not off_cpu and not given["thread"]  # the kernel's account is of whole processes
        return Selection(hotspots, source.remainders(process, **span) if has_rest else [], off_cpu)

    selection = select(recording)
    gaps = [gap for gap in recording.gaps(process) if gap.concerns_cpu]
    if given["as_json"]:
        fields = documents.cpu_fields(recording, selection, given["top"])
        if given["asm"] is not None:
            del fields["stacks"]
            fields["functions"] = _disassembly(recording, given)[0]
        content = documents.document(recording, gaps, **fields, processes=recording.tree(process))
        write(sys.stdout, documents.encode(content))
    else:
        page = new_page(sys.stdout)
        add_progress(page, recording)
        add_heading(page, recording, selection)
        add_filters(page, recording)
        if recording.focus is not None:
            add_share(page, selection, select(whole))
        add_agent_advice(page, selection)
        page.space()
        _add_view(page, recording, selection, given)
        add_gaps(page, recording, gaps)
        show(sys.stdout, page)
    return options.reading_status(recording)
