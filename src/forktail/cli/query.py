"""forktail query"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

import click

from forktail.cli import options
from forktail.cli.output import complain_at_length, complain_of, new_page, show, write
from forktail.errors import InputError

if TYPE_CHECKING:
    from forktail.sql.answer import Answer


def _list_tables(paths: Sequence[str]) -> int:
    import textwrap

    from forktail.sql.query import event_tables
    from forktail.sql.schema import TABLES, quote_name

    page = new_page(sys.stdout)
    tables = {name: (f"a row is {it.row}", it.columns) for name, it in TABLES.items()}
    for name, columns in event_tables(paths).items():
        shown = name if name.isidentifier() else quote_name(name)
        tables[shown] = "events of this type", dict.fromkeys(["time_ns", "process", *columns], "")
    page.add("Every table also has host and recording. 'DESCRIBE leaks' gives the columns' types.")
    for name, (about, columns) in tables.items():
        page.space()
        page.add((name, "bold"), (f"  {about}", "dim"), cut=False)
        for line in textwrap.wrap(", ".join(columns), page.width - 2):
            page.add(f"  {line}", cut=False)
    show(sys.stdout, page)
    return 0


def _lines(answer: Answer, format: str) -> Iterator[str]:
    from forktail.report import documents, rows

    if format == "json":
        content = documents.document(None, answer.gaps, **answer.about, columns=answer.columns)
        *head, _ = documents.encode(content)
        return chain(head, rows.as_json(answer.columns, answer.rows))
    if not answer.columns:
        return iter(())
    if format == "csv":
        return rows.as_csv(answer.columns, answer.rows)
    room = new_page(sys.stdout).width if os.isatty(1) else None
    return rows.as_table(answer.columns, answer.rows, room)


def _statement(sql: str) -> str:
    data = sys.stdin.buffer.read() if sql == "-" else os.fsencode(sql)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"the query is not UTF-8 at byte {error.start}; save it as that") from None


@click.command("query")
@click.argument("sql", required=False)
@click.argument("paths", metavar="[REC]...", nargs=-1)
@click.option(
    "--format",
    type=click.Choice(["table", "csv", "json"]),
    default="table",
    show_default=True,
    help="How to print the rows.",
)
@click.option("--csv", "as_csv", is_flag=True, help="The same as --format csv.")
@options.as_json
@click.option("--tables", is_flag=True, help="List the tables and their columns, in place of SQL.")
@options.symbols
def command(**given: Any) -> int:
    """Ask a question in SQL, of recordings or of any CTF trace.

    REC may also be a relay's folder or a Parquet export. SQL is DuckDB's; - reads it from stdin.

    \b
    forktail query --tables
    forktail query "SELECT bytes, function FROM leaks
                    JOIN stacks USING (stack_id) WHERE kind = 'lost'"
    forktail query 'SELECT name, count(*) FROM events GROUP BY 1' my-trace
    """
    from forktail.cli.progress import Progress
    from forktail.cli.traces import choose
    from forktail.sql.query import answered
    from forktail.wording.gaps import gap_notes

    if given["tables"]:
        paths = [given["sql"], *given["paths"]] if given["sql"] else []
        try:
            paths = list(choose(paths))
        except InputError:
            paths = []
        return _list_tables(paths)
    if given["sql"] is None or os.path.isdir(given["sql"]):
        raise click.UsageError("give the SQL first, then the recordings; --tables lists the tables")
    format = "json" if given["as_json"] else "csv" if given["as_csv"] else given["format"]
    sql, paths = _statement(given["sql"]), list(choose(given["paths"]))
    try:
        with (
            Progress("Reading") as progress,
            answered(sql, paths, watch=progress.over, lookup=options.lookup(given)) as answer,
        ):
            write(sys.stdout, _lines(answer, format))
    except InputError as error:
        # DuckDB points at the mistake on a line of its own.
        complain_at_length(f"forktail: {error}")
        return 2
    complain_of(answer.notes + ([] if format == "json" else gap_notes(answer.gaps)))
    return int(any(gap.code == "damaged" for gap in answer.gaps))
