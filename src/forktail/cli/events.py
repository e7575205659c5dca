"""forktail events"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from forktail.cli.moments import parse_moment
from forktail.cli.output import complain, write
from forktail.cli.progress import Progress
from forktail.errors import InputError

if TYPE_CHECKING:
    from forktail.ctf import Trace
    from forktail.ctf.damage import Loss


@click.command("events")
@click.argument("paths", metavar="[TRACE]...", nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
@click.option("--count", is_flag=True, help="Print only the number of events.")
@click.option(
    "--name", "names", metavar="GLOB", multiple=True, help="Only these types. Repeatable."
)
@click.option("--begin", metavar="TIME", callback=parse_moment, help="Seek to this time.")
@click.option("--end", metavar="TIME", callback=parse_moment, help="Stop after this time.")
@click.option("--clock-seconds", is_flag=True, help="Print times as seconds from the epoch.")
@click.option("--clock-cycles", is_flag=True, help="Print times as the clock's own values.")
@click.option("--clock-date", is_flag=True, help="Print the date too.")
@click.option("--clock-gmt", is_flag=True, help="Print and read times in UTC, not local time.")
@click.option("--no-delta", is_flag=True, help="Leave out the time since the event before.")
@click.option("--follow", is_flag=True, help="Print events as they come, until recording ends.")
@click.option("--list", "binary", metavar="BINARY", help="Show the tracepoints that a file offers.")
def command(**given: Any) -> int:
    """Print the events of any CTF trace, in time order.

    Every trace in or below the folders is read, past any damage. TIME is 14:05:09.25,
    '2026-03-01 14:05', seconds from the epoch, or +500ms from the first event.

    \b
    forktail events ~/lttng-traces/session --name 'sched_*' --end +500ms
    forktail events --list ./app
    """
    if given["binary"] is not None:
        from forktail.cli.listing import list_offers

        return list_offers(given["binary"], given["names"], given["as_json"])
    if given["follow"] and (given["count"] or given["begin"] or given["end"]):
        raise click.UsageError("--follow does not go with --count, --begin or --end")

    from forktail.cli.traces import choose, is_in_progress, open_traces, recording_of
    from forktail.ctf.printing import print_events
    from forktail.wording import losses

    paths = choose(given["paths"])
    put, folder = _put, recording_of(paths)
    if folder and not given["count"]:
        from forktail.cli.event_stacks import EventStacks

        put = EventStacks(folder, given["as_json"], _put).put

    def warn(loss: Loss) -> None:
        complain(losses.warning(loss, utc=given["clock_gmt"], seconds=given["clock_seconds"]))

    def print_gap(loss: Loss) -> None:
        import json

        _put(json.dumps({"gap": losses.loss_gap(loss)}, separators=(",", ":")).encode() + b"\n")

    on_loss = print_gap if given["as_json"] else warn
    if given["follow"]:
        return _follow(paths, given, put, on_loss)
    if in_progress := is_in_progress(paths):
        complain(
            "the recording is in progress: these are its events so far; --follow waits for more"
        )
    trace = open_traces(_for_a_person(paths, given), in_progress=in_progress)
    names, (begin, end) = _names(trace, given["names"]), _period(trace, given)
    if given["count"]:
        with Progress("Counting") as progress:
            if begin is None and end is None:
                progress.reading(paths)
            count = trace.count(names, begin=begin, end=end, on_loss=warn)
        write(sys.stdout, [f"{count}\n"])
    else:
        # Events on the screen, or in a pager, are their own sign of life.
        with (
            contextlib.suppress(BrokenPipeError),
            Progress("Printing", _goes_to_file()) as progress,
        ):
            if begin is None and end is None:
                progress.reading(paths)
            print_events(trace, trace.request(names, begin, end), _style(given), put, on_loss)
    return int(bool(trace.damage))


def _goes_to_file() -> bool:
    return os.path.isfile("/dev/stdout")


def _for_a_person(paths: Sequence[str], given: dict[str, Any]) -> Sequence[str]:
    """On a terminal, a program's events would be lost among those that hold the profile."""
    is_plain = os.isatty(1) and not (given["names"] or given["count"] or given["as_json"])
    if not is_plain or len(paths) != 1:
        return paths
    from forktail.capture.chunk_folders import latest_run

    places = [os.path.join(part, "events") for part in latest_run(paths[0]) or paths]
    if events := [place for place in places if os.path.isfile(f"{place}.copy")]:
        complain("these are the tracepoints; --name 'forktail:*' shows the recording's own events")
    return events or paths


def _follow(
    paths: Sequence[str],
    given: dict[str, Any],
    put: Callable[[bytes], None],
    on_loss: Callable[[Loss], None],
) -> int:
    from forktail.cli.follow import passes
    from forktail.ctf.follow import Follower
    from forktail.ctf.printing import Style, print_events

    follower, style, damaged = Follower(), _style(given) | Style.NO_DELTA, False
    with contextlib.suppress(BrokenPipeError, KeyboardInterrupt):
        for trace in passes(paths):
            request = trace.request(given["names"] or None)
            print_events(trace, request, style, put, on_loss, follower.sources)
            damaged |= bool(trace.damage)
    return int(damaged)


def _put(lines: bytes) -> None:
    if sys.stdout is None:
        raise BrokenPipeError
    sys.stdout.buffer.write(lines)
    sys.stdout.buffer.flush()


def _style(given: dict[str, Any]) -> int:
    from forktail.ctf.printing import Style

    styles = {
        "as_json": Style.JSON,
        "clock_seconds": Style.SECONDS,
        "clock_cycles": Style.CYCLES,
        "clock_date": Style.DATE,
        "clock_gmt": Style.UTC,
        "no_delta": Style.NO_DELTA,
    }
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    color = Style.COLOR if os.isatty(1) and not plain else 0
    return color + sum(bit for option, bit in styles.items() if given[option])


def _names(trace: Trace, globs: tuple[str, ...]) -> tuple[str, ...] | None:
    """A glob that matches no type is most likely a slip, and must not pass for "no events"."""
    from forktail.ctf.request import matches, no_such_event

    names = trace.names
    unmatched = [glob for glob in globs if not any(matches(name, [glob]) for name in names)]
    if unmatched and len(unmatched) == len(globs):
        raise InputError(no_such_event(unmatched, names))
    if unmatched:
        complain(no_such_event(unmatched, names))
    return globs or None


def _period(trace: Trace, given: dict[str, Any]) -> tuple[int | None, int | None]:
    @functools.cache
    def start() -> int:
        return trace.start_ns or 0

    begin, end = (
        given[name] and given[name](start, given["clock_gmt"]) for name in ("begin", "end")
    )
    if begin is not None and end is not None and begin > end:
        raise click.UsageError("--begin is later than --end")
    return begin, end
