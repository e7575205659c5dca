"""--begin and --end: babeltrace2's forms of a time, and +TIME from the start."""

from __future__ import annotations

import re
from collections.abc import Callable

import click

# From a function that gives the start, and whether dates are in UTC, to nanoseconds.
Moment = Callable[[Callable[[], int], bool], int]

_SECOND = 10**9
_UNITS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": _SECOND, "m": 60 * _SECOND, "h": 3600 * _SECOND}
_NUMBER = r"(?=\.?\d)(\d{0,30})(?:\.(\d{0,30}))?"
_CLOCK = r"(?:(\d{4}-\d\d-\d\d)(?:[ T]|$))?(?:(\d\d?):(\d\d)(?::(\d\d)(?:\.(\d{1,9}))?)?)?"


def _scaled(whole: str, fraction: str | None, unit: int) -> int:
    """Exactly, since a float cannot hold today's date in nanoseconds."""
    fraction = fraction or ""
    return int(whole + fraction) * unit // int(10 ** len(fraction))


def parse_moment(
    _context: click.Context, _option: click.Parameter, text: str | None
) -> Moment | None:
    if text is None:
        return None
    # As copied from a line of events.
    text = text.strip().removeprefix("[").removesuffix("]")
    if match := re.fullmatch(rf"\+{_NUMBER} *(ns|us|ms|s|m|h|)", text):
        since = _scaled(match[1], match[2], _UNITS[match[3] or "s"])
        return lambda start, _: start() + since
    if match := re.fullmatch(rf"(-?){_NUMBER}", text):
        time_ns = _scaled(match[2], match[3], _SECOND) * (-1 if match[1] else 1)
        return lambda *_: time_ns
    if text and (match := re.fullmatch(_CLOCK, text)):
        try:
            return _on_the_clock(match)
        except ValueError as error:
            raise click.BadParameter(f"{text!r} is not a time: {error}") from None
    raise click.BadParameter(
        f"{text!r} is not a time; write it as 14:05:09.25, '2026-03-01 14:05', seconds from the "
        "epoch, or +500ms from the first event"
    )


def _on_the_clock(match: re.Match[str]) -> Moment:
    import datetime

    day = datetime.date.fromisoformat(match[1]) if match[1] else None
    hour = datetime.time(int(match[2] or 0), int(match[3] or 0), int(match[4] or 0))

    def resolve(start: Callable[[], int], utc: bool) -> int:
        zone = datetime.UTC if utc else None
        try:
            date = day or datetime.datetime.fromtimestamp(start() // _SECOND, zone).date()
            seconds = int(datetime.datetime.combine(date, hour, zone).timestamp())
        except (OverflowError, ValueError, OSError):
            raise click.UsageError("the date is out of range; give the time in seconds") from None
        return seconds * _SECOND + _scaled("0", match[5], _SECOND)

    return resolve
