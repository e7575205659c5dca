"""forktail errors"""

from __future__ import annotations

import sys
from typing import Any

import click

from forktail.cli import options
from forktail.cli.output import new_page, show, write

_ROWS = 20


@click.command("errors")
@options.reading
@options.process
@options.top
@options.fail_on_error
@options.suppressions("Errors to leave out, in valgrind's format. Repeatable.")
@click.option("--gen-suppressions", is_flag=True, help="Print rules that suppress these errors.")
def command(**given: Any) -> int:
    """List the crashes and heap errors, the earliest first, with their stacks.

    Crashes and bad frees are in any recording of the heap. Overflows and uses after free need
    record --memcheck.

    \b
    forktail errors --process worker
    forktail errors --gen-suppressions > known.supp
    forktail errors --fail-on-error --suppressions known.supp
    """
    from forktail.analysis.error_gate import check_errors
    from forktail.analysis.gate import load_rules
    from forktail.report.errors import add_errors, error_gaps

    rules, process, top = load_rules(given["suppressions"]), given["process"], given["top"]
    recording = options.open_recording(given["path"], options.lookup(given))
    check = check_errors(recording, rules.given, process)
    generated = {}
    if given["gen_suppressions"]:
        from forktail.analysis.suppressions.errors import generate

        generated["generated_suppressions"] = generate(check.rows[:top], recording.stack_table)

    if given["as_json"]:
        from forktail.report import documents

        fields = documents.error_fields(check, top) | generated
        content = documents.document(recording, error_gaps(recording, check, process), **fields)
        write(sys.stdout, documents.encode(content))
    elif generated:
        write(sys.stdout, generated.values())
    else:
        page = new_page(sys.stdout)
        add_errors(page, recording, check, process, _ROWS if top is None else top)
        show(sys.stdout, page)
    return int(given["fail_on_error"] and not check.passed) or options.reading_status(recording)
