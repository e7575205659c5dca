"""forktail diff"""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from forktail.cli import options
from forktail.cli.output import complain_of, new_page, show, write

if TYPE_CHECKING:
    from forktail.analysis.diff import Comparison
    from forktail.analysis.error_diff import ErrorChanges
    from forktail.analysis.suppressing import Rules
    from forktail.analysis.views import View
    from forktail.recording import Recording

_ROWS_OF_ONE, _ROWS_OF_SEVERAL = 25, 5


def _parse_percent(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    try:
        if text is None or 0 <= (value := float(text.strip().removesuffix("%"))) < math.inf:
            return text and value
    except ValueError:
        pass
    raise click.BadParameter(f"{text!r} is not a percentage; write it as 10 or 2.5%")


def _worth_a_note(views: Sequence[View]) -> list[View]:
    """Among several views, having no leaks needs no excuse."""
    return [each for each in views if each.rows or not (views[1:] and each.definition.of_verdicts)]


def _error_changes(
    given: dict[str, Any], both: Sequence[Recording], rules: Rules, always: bool = False
) -> ErrorChanges | None:
    """None, and nothing is loaded, if there is nothing to say."""
    if not (always or any(each.error_rows(given["process"]) for each in both)):
        return None
    from forktail.analysis.error_diff import compare_errors

    return compare_errors(both[0], both[1], rules.given, given["process"])


def _write_graph(
    given: dict[str, Any],
    both: Sequence[Recording],
    rules: Rules,
    comparisons: Sequence[Comparison],
    pairs: Sequence[tuple[View, View]],
    notes: list[str],
) -> list[str]:
    """Returns what is to be said of it."""
    from forktail.analysis import diff
    from forktail.analysis.views import named
    from forktail.html.diff import Compared, diff_page, most_changed
    from forktail.masking import Mask
    from forktail.output.files import written_whole
    from forktail.recording.masked import MaskedRecording, learn

    mask, names = Mask(given["keep_secrets"]), [each.view for each in comparisons]
    for recording in both:
        learn(mask, recording)
    before, after = (MaskedRecording(recording, mask) for recording in both)
    if before.has_masked_stacks or after.has_masked_stacks:
        pairs = diff.view_pairs(before, after, names, given["process"], rules)
        comparisons = diff.compare_all(before, after, pairs, 0)
    notes = list(map(mask.path, notes))
    if errors := _error_changes(given, (before, after), rules):
        from forktail.report.errors import change_notes

        notes = change_notes(errors) + notes
    notes = mask.notes() + notes

    def compared(it: Comparison, pair: tuple[View, View]) -> Compared:
        definition, rows = named(it.view), partial(diff.stack_changes, *pair)
        # A block is the share of the caller of an allocation wrapper, as in the text.
        own = ((f.function, f.before, f.after) for f in it.functions if definition.of_heap)
        return Compared(it.view, definition.title, it.unit, rows, it.estimated, own)

    views, opening = list(map(compared, comparisons, pairs)), most_changed(comparisons)
    page = diff_page(before.path, after.path, views, opening, notes)
    with written_whole(given["graph"], private=mask.keeps_secrets) as file:
        file.write(page.encode())
    which = "which opens on" if names[1:] else "of"
    return [f"wrote {given['graph']}, {which} the {opening} view", *mask.notes()]


@click.command("diff")
@click.argument("before", type=click.Path())
@click.argument("after", type=click.Path())
@click.option(
    "--view",
    "views",
    type=options.ViewNames(),
    multiple=True,
    help="What to compare; by default, all that both have. Repeatable.",
)
@click.option(
    "--fail-over",
    "limit",
    metavar="PERCENT",
    callback=_parse_percent,
    help="Exit with 1 if a view's total grew by more than this, or could not be checked.",
)
@click.option(
    "--fail-on-error",
    is_flag=True,
    help="Exit with 1 if AFTER has an error that BEFORE has not, or could not be checked.",
)
@click.option(
    "-o",
    "--html",
    "graph",
    metavar="FILE",
    help="Also write a page with a differential flame graph of each view.",
)
@options.suppressions("Leaks and errors to leave out on both sides. Repeatable.")
@options.no_default_suppressions
@options.keep_secrets
@options.process
@options.top
@options.as_json
@options.symbols
def command(**given: Any) -> int:
    """Compare two recordings, function by function.

    They may be of different builds: functions are matched by name.

    \b
    forktail diff before after --view cpu --html diff.html
    forktail diff before after --view peak --view leaks --fail-over 5
    """
    from forktail.analysis import diff
    from forktail.cli.progress import Progress
    from forktail.report import diff as report
    from forktail.report import documents
    from forktail.wording.gaps import gap_notes
    from forktail.wording.notes import notes

    rules, limit, top = options.leak_rules(given), given["limit"], given["top"]
    with Progress("Reading") as progress:
        both = [
            options.open_recording(given[side], options.lookup(given))
            for side in progress.over(("before", "after"), "Reading")
        ]
        progress("Building stacks")
        pairs = diff.view_pairs(both[0], both[1], given["views"], given["process"], rules)
        stacks = top if given["as_json"] else 0
        comparisons = diff.compare_all(both[0], both[1], progress.over(pairs, "Comparing"), stacks)
        sides = list(zip(both, zip(*pairs, strict=True), strict=True))
        gaps = [list(dict.fromkeys(g for view in views for g in view.gaps)) for _, views in sides]
        remarks = [
            f"{recording.path}: {note}"
            for (recording, views), its_gaps in zip(sides, gaps, strict=True)
            for note in notes(recording, _worth_a_note(views)) + gap_notes(its_gaps)
        ]
        unlike = list(diff.differences(both[0], both[1], given["views"]))
        remarks += unlike
        errors = _error_changes(given, both, rules, given["as_json"] or given["fail_on_error"])
        if given["graph"]:
            progress("Writing the flame graph")
            told = _write_graph(given, both, rules, comparisons, pairs, remarks)

    passed = limit is None or all(each.passes(limit) for each in comparisons)
    passed &= not (given["fail_on_error"] and errors and not errors.passed)
    if given["as_json"]:
        content = documents.document(
            both[1],
            gaps[1],
            before={"path": both[0].path, **documents.document(both[0], gaps[0])},
            after={"path": both[1].path},
            passed=None if limit is None and not given["fail_on_error"] else passed,
            errors=errors,
            views=[report.fields(each, limit, top) for each in comparisons],
        )
        del content["before"]["schema"]
        write(sys.stdout, documents.encode(content))
        complain_of(unlike)
    else:
        page = new_page(sys.stdout)
        rows = _ROWS_OF_SEVERAL if comparisons[1:] else _ROWS_OF_ONE
        if errors:
            from forktail.report.errors import add_change_verdict, add_changes

            add_changes(page, both[0], both[1], errors, _ROWS_OF_SEVERAL if top is None else top)
        for each in comparisons:
            report.add_comparison(page, each, rows if top is None else top)
        if remarks:
            page.space()
        for remark in remarks:
            page.add((remark, "warning"), cut=False)
        if limit is not None:
            report.add_verdict(page, comparisons, limit)
        if errors and given["fail_on_error"]:
            page.space()
            add_change_verdict(page, errors)
        show(sys.stdout, page)
    if given["graph"]:
        complain_of(told)
    return int(not passed) or max(map(options.reading_status, both))
