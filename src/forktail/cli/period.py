"""--begin and --end on the commands that read a recording."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypedDict

import click

from forktail.cli.moments import parse_moment
from forktail.cli.options import Function
from forktail.wording.numbers import duration

if TYPE_CHECKING:
    from forktail.recording import Recording


class Period(TypedDict):
    """As the methods of a recording take it."""

    begin_ns: int | None
    end_ns: int | None


def options(begin: str, end: str) -> Callable[[Function], Function]:
    """Given what each means for the command."""
    forms = "TIME is a time of day, or +TIME from the start."
    first = click.option("--begin", metavar="TIME", callback=parse_moment, help=f"{begin} {forms}")
    last = click.option("--end", metavar="TIME", callback=parse_moment, help=end)
    return lambda function: first(last(function))


def is_given(given: dict[str, Any]) -> bool:
    return bool(given["begin"] or given["end"])


def resolve(given: dict[str, Any], recording: Recording) -> Period:
    begin_ns, end_ns = (
        given[name] and given[name](lambda: recording.start_ns, False) for name in ("begin", "end")
    )
    if begin_ns is not None and end_ns is not None and begin_ns > end_ns:
        raise click.UsageError("--begin is later than --end")
    return {"begin_ns": begin_ns, "end_ns": end_ns}


def resolve_within(given: dict[str, Any], recording: Recording) -> Period:
    """A span that misses the recording is a slip, and must not pass for "nothing found"."""
    period = resolve(given, recording)
    lasted = duration(recording.end_ns - recording.start_ns)
    advice = f"which lasted {lasted}; write a time from its start with a plus, as in +1s"
    if period["begin_ns"] is not None and period["begin_ns"] > recording.end_ns:
        raise click.UsageError(f"--begin is after the end of the recording, {advice}")
    if period["end_ns"] is not None and period["end_ns"] < recording.start_ns:
        raise click.UsageError(f"--end is before the start of the recording, {advice}")
    return period
