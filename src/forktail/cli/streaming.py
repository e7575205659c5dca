"""The part of forktail record that is about --to."""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from forktail.capture.destination import UNSENT_FILE, Address, Destination, parse_address
from forktail.cli import options
from forktail.cli.output import complain
from forktail.errors import InputError

if TYPE_CHECKING:
    from forktail.capture.session import Session


def address(_context: click.Context, _option: click.Parameter, text: str | None) -> Address | None:
    try:
        return None if text is None else parse_address(text)
    except InputError as error:
        raise click.BadParameter(str(error)) from None


_OPTIONS = (
    click.option(
        "--to",
        metavar="HOST:PORT",
        callback=address,
        help="Stream to a relay, and keep only what it does not take. -o names the recording.",
    ),
    click.option(
        "--token-file", metavar="FILE", help="The relay's token; by default FORKTAIL_TOKEN."
    ),
    click.option(
        "--spool",
        metavar="SIZE",
        callback=options.parse_size,
        help="How much may wait in memory for the relay; by default 256M, or an eighth of it.",
    ),
    click.option(
        "--relay-timeout",
        metavar="TIME",
        callback=options.parse_time,
        help="How long the end waits for a relay that makes no progress; 10s by default.",
    ),
)


def flags(function: options.Function) -> options.Function:
    for option in reversed(_OPTIONS):
        function = option(function)
    return function


def destination(given: dict[str, Any]) -> Destination | None:
    settings = given["token_file"], given["spool"], given["relay_timeout"]
    if not given["to"]:
        unused = settings if given["host"] is None else settings[:1]
        if any(setting is not None for setting in unused):
            raise click.UsageError("--token-file, --spool and --relay-timeout need --to")
        return None
    for name, flag in (
        ("fail_on_leak", "--fail-on-leak"),
        ("suppressions", "--suppressions"),
        ("no_default_suppressions", "--no-default-suppressions"),
        ("debug_dirs", "--debug-dir"),
        ("sysroot", "--sysroot"),
        ("as_json", "--json"),
    ):
        if given[name]:
            raise click.UsageError(
                f"with --to the recording is read where the relay is; give {flag} to "
                "forktail leaks or another command there"
            )
    return Destination(given["to"], *settings)


def output(given: dict[str, Any]) -> str | None:
    """A device's current folder is often read-only, and the control socket needs a place."""
    if given["to"] and given["output"] is None and not os.access(".", os.W_OK):
        return os.path.join(os.environ.get("TMPDIR") or "/tmp", "forktail-%t-%p")
    chosen: str | None = given["output"]
    return chosen


def teller(quiet: bool) -> Callable[[str, str], None]:
    def tell(word: str, sentence: str) -> None:
        if word != "sent" or not quiet:
            complain(sentence)

    return tell


def has_left(session: Session, relay: Destination) -> bool:
    """Whether nothing is here to report on. If no relay took the recording, it is."""
    if os.path.isdir(os.path.join(session.folder, "trace")):
        return False
    if not session.finished:
        cause = session.unwritten or "it was killed"
        complain(f"the collector has ended early: {cause}; the relay has what was sent until then")
    if os.path.exists(os.path.join(session.folder, UNSENT_FILE)):
        complain(f"to send the rest, run: {shlex.join(relay.resume_command(session.folder))}")
    elif not session.finished:
        import shutil

        shutil.rmtree(session.folder, ignore_errors=True)
    return True
