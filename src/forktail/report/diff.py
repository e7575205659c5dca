"""A comparison of two recordings, as text and as JSON."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from forktail.analysis.diff import Comparison, FunctionChange
from forktail.analysis.views import named
from forktail.lines.page import Page, Piece
from forktail.model.frames import Frame
from forktail.wording.frames import brief_name
from forktail.wording.numbers import amount, counted

_NAME = Frame(None, None, None, None, None)


def _change(comparison: Comparison, before: int, after: int) -> str:
    sign = "+" if after > before else "-"
    mark = "~" * comparison.estimated
    return mark + sign + amount(abs(after - before), comparison.unit) if after != before else "0"


def _percent(comparison: Comparison) -> str:
    return "from nothing" if comparison.percent is None else f"{comparison.percent:+.1f}%"


def _add_function(page: Page, comparison: Comparison, f: FunctionChange) -> None:
    own, total = _change(comparison, f.before, f.after), (f.total_before, f.total_after)
    before, after = (
        amount(x, comparison.unit, comparison.estimated) if x else "-" for x in (f.before, f.after)
    )
    fits = len(f.function) <= page.width - 56
    page.add(
        (f"{own:>12}", "bad" if "+" in own else "good" if "-" in own else "plain"),
        f"{before:>12}{after:>12}{_change(comparison, *total):>12}  ",
        f.function if fits else brief_name(replace(_NAME, function=f.function)),
        ("  new" if not total[0] else "  gone" if not total[1] else "", "dim"),
    )


def add_comparison(page: Page, comparison: Comparison, top: int) -> None:
    it = comparison
    before, after = (amount(value, it.unit, it.estimated) for value in (it.before, it.after))
    change = f"{_change(it, it.before, it.after)}, {_percent(it)}"
    figures = f"{before} -> {after} ({change})" if it.before != it.after else f"{after}, unchanged"
    page.space()
    page.add((f"{named(it.view).title}: ", "bold"), figures)
    changed = [f for f in it.functions if f.before != f.after]
    changed = changed or [f for f in it.functions if f.total_before != f.total_after]
    if changed[:top]:
        names = ("SELF CHANGE", "BEFORE", "AFTER", "WITH CALLS")
        page.add((f"{''.join(f'{name:>12}' for name in names)}  FUNCTION", "bold"))
    for function in changed[:top]:
        _add_function(page, it, function)
    if rest := len(changed[top:]):
        page.add((f"... {counted(rest, 'more function')} (--top N shows more)", "dim"))


def add_verdict(page: Page, comparisons: Sequence[Comparison], limit: float) -> None:
    page.space()
    for it in comparisons:
        failed: Piece = ("Failed: ", "bad")
        if it.grew_over(limit):
            by = _percent(it).replace("+", "by ")
            page.add(
                failed, f"the {it.view} view grew {by}, and the limit is {limit:g}%", cut=False
            )
        elif not it.passes(limit):
            causes = (f"{gap.reason}; {gap.remedy}" for gap in it.unchecked)
            cause = next(causes, "no process was selected")
            page.add(failed, f"the {it.view} view could not be checked: {cause}", cut=False)
    if all(it.passes(limit) for it in comparisons):
        names = ", ".join(it.view for it in comparisons)
        page.add(("Passed: ", "good"), f"no growth over {limit:g}% in {names}", cut=False)


def fields(it: Comparison, limit: float | None, top: int | None) -> dict[str, Any]:
    return {
        **{name: getattr(it, name) for name in ("view", "unit", "before", "after", "percent")},
        "estimated": it.estimated,
        "passed": None if limit is None else it.passes(limit),
        "unchecked": it.unchecked,
        "functions": it.functions[:top],
        "stacks": it.stacks[:top],
    }
