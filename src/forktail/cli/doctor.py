"""forktail doctor"""

from __future__ import annotations

import sys

import click

from forktail.cli import options
from forktail.cli.output import new_page, show, write
from forktail.lines.page import Piece


@click.command("doctor")
@options.as_json
def command(as_json: bool) -> int:
    """Show what works here, and how to fix what does not.

    \b
    forktail doctor
    """
    from forktail.analysis.doctor import diagnose
    from forktail.report import documents

    checks = diagnose()
    if as_json:
        write(sys.stdout, documents.encode(documents.document(None, [], checks=checks)))
    else:
        page = new_page(sys.stdout)
        for check in checks:
            state: Piece = ("failed ", "bad") if check.required else ("limited", "warning")
            page.add(
                ("ok     ", "good") if check.ok else state,
                f" {check.name:<13}",
                check.detail,
                cut=False,
            )
            if check.remedy:
                page.add(f"{'fix:':>20} {check.remedy}", cut=False)
        show(sys.stdout, page)
    return int(any(check.required and not check.ok for check in checks))
