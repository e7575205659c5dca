"""Any view by function, as text and as JSON."""

from __future__ import annotations

from forktail.analysis.functions import by_function
from forktail.analysis.names import function_name
from forktail.analysis.views import View
from forktail.lines.cpu import function_label
from forktail.lines.gaps import add_gaps
from forktail.lines.page import Page
from forktail.recording import Recording
from forktail.report.documents import Document, document
from forktail.wording.notes import notes
from forktail.wording.numbers import amount, counted, percent
from forktail.wording.text import capitalized

_ROWS = 25


def add_functions(page: Page, recording: Recording, view: View) -> None:
    whole, shares = view.total, [each for each in by_function(view) if each.own]
    page.add((f"{view.title}: ", "bold"), amount(whole, view.unit, view.estimated))
    for note in notes(recording, [view]):
        page.add((capitalized(note), "dim"), cut=False)
    if shares:
        page.space()
        page.add((f"{'SELF':>6} {'TOTAL':>7} {'AMOUNT':>11}  FUNCTION", "bold"))
    for each in shares[:_ROWS]:
        own = amount(each.own, view.unit, view.estimated)
        figures = f"{percent(each.own, whole):>6} {percent(each.total, whole):>7} {own:>11}  "
        page.add(figures, *function_label(each.frame, page.width - len(figures)), cut=False)
        page.shows([each.frame])
    if rest := len(shares[_ROWS:]):
        page.add((f"... {counted(rest, 'more function')} (--json has all)", "dim"))
    add_gaps(page, recording, view.gaps)


def functions_document(recording: Recording, view: View) -> Document:
    functions = [
        {
            "function": function_name(it.frame),
            "module": it.frame.module,
            "own": it.own,
            "total": it.total,
        }
        for it in by_function(view)
    ]
    about = {"view": view.name, "unit": view.unit, "estimated": view.estimated}
    return document(recording, view.gaps, **about, total=view.total, functions=functions)
