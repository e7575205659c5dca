"""forktail leaks"""

from __future__ import annotations

import sys
from typing import Any

import click

from forktail.cli import options, period
from forktail.cli.output import new_page, show, write

_ROWS = 20


def _list_builtin_rules(as_json: bool) -> int:
    from forktail.report import documents
    from forktail.report.builtin_rules import add_builtin_rules, builtin_rule_rows

    if as_json:
        content = documents.document(None, [], builtin_rules=builtin_rule_rows())
        write(sys.stdout, documents.encode(content))
    else:
        add_builtin_rules(page := new_page(sys.stdout))
        show(sys.stdout, page)
    return 0


@click.command("leaks")
@options.reading
@options.process
@period.options(
    "Leave out what a scan or an exit before this moment had found.",
    "The verdicts of the last scan or exit until this moment.",
)
@options.top
@options.gate
@click.option("--gen-suppressions", is_flag=True, help="Print rules that suppress these leaks.")
@click.option(
    "--list-builtin-rules", is_flag=True, help="Print what libc and runtimes are allowed to keep."
)
def command(**given: Any) -> int:
    """List the leaks, biggest first, with their stacks.

    Reachable blocks are one line, unless --leak-kinds names them.

    \b
    forktail leaks --process worker
    forktail leaks --begin +10m
    forktail leaks --gen-suppressions > known.supp
    """
    from forktail.analysis import gate
    from forktail.report.leaks import add_leaks, add_span

    if given["list_builtin_rules"]:
        return _list_builtin_rules(given["as_json"])
    rules = options.leak_rules(given)
    recording = options.open_recording(given["path"], options.lookup(given))
    process, top, as_json = given["process"], given["top"], given["as_json"]
    if given["fail_on_leak"]:
        gate.require_whole_heap(recording)
    span = period.resolve_within(given, recording)
    if period.is_given(given):
        recording = recording.leaks_between(**span)
    check = gate.check(
        recording, kinds=given["leak_kinds"], rules=rules, process=process, with_reachable=as_json
    )
    generated = {}
    if given["gen_suppressions"]:
        from forktail.analysis.suppressions import generate

        generated["generated_suppressions"] = generate(check.failing_rows[:top].objects())

    if as_json:
        from forktail.report import documents

        fields = documents.leak_fields(check, top) | {"scans": recording.scans(process)} | generated
        content = documents.document(recording, recording.gaps(process), **fields)
        write(sys.stdout, documents.encode(content))
    elif generated:
        write(sys.stdout, generated.values())
    else:
        page = new_page(sys.stdout)
        if period.is_given(given):
            add_span(page, recording, **span)
        add_leaks(page, recording, check, process, _ROWS if top is None else top)
        show(sys.stdout, page)
    return int(given["fail_on_leak"] and not check.passed) or options.reading_status(recording)
