"""The command line: the only part that prints or exits."""

from __future__ import annotations

import gc
import importlib
import io
import os
import signal
import sys
from typing import NoReturn

import click

from forktail import __version__
from forktail.cli.output import complain, complain_at_length
from forktail.cli.progress import Progress
from forktail.cli.tuning import spare_the_cores
from forktail.errors import ForktailError, LaunchError

_COMMANDS = (
    "record",
    "report",
    "errors",
    "leaks",
    "heap",
    "holders",
    "hotspots",
    "locks",
    "tree",
    "html",
    "diff",
    "export",
    "query",
    "live",
    "stacks",
    "events",
    "check",
    "repair",
    "control",
    "relay",
    "resume",
    "push",
    "kit",
    "cflags",
    "completion",
    "doctor",
)
_REPORTS = frozenset({"report", "errors", "leaks", "heap", "holders", "hotspots", "locks", "tree"})
_CANNOT_RECORD, _CANNOT_READ = 125, 2


class _Commands(click.Group):
    """Imports only the command that is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        if "_FORKTAIL_COMPLETE" in os.environ:
            importlib.import_module(f"{__name__}.completion").offer_paths(command)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Click would cut each summary to one line."""
        commands = ((name, self.get_command(ctx, name)) for name in _COMMANDS)
        with formatter.section("Commands"):
            formatter.write_dl([(name, it.get_short_help_str(200)) for name, it in commands if it])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="forktail")
@click.pass_context
def forktail(context: click.Context) -> None:
    """Find the leaks, the crashes and the hotspots in a whole process tree.

    \b
    forktail record -- ./app
    forktail errors
    forktail leaks
    forktail hotspots
    """
    if context.invoked_subcommand != "record":
        spare_the_cores()


def _run() -> int:
    # The statuses of `record` are its command's, so its own failures have one that is rarely used.
    failure = _CANNOT_RECORD if sys.argv[1:2] == ["record"] else _CANNOT_READ
    try:
        with Progress("Reading the recording", not _REPORTS.isdisjoint(sys.argv[1:2])):
            return int(forktail.main(prog_name="forktail", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show(text := io.StringIO())
        complain_at_length(text.getvalue())
        return failure
    except click.Abort:
        return 128 + signal.SIGINT
    except (ForktailError, OSError) as error:
        complain(str(error))
        for note in getattr(error, "__notes__", ()):
            complain_at_length(f"{note}\n")
        return error.status if isinstance(error, LaunchError) else failure


def main() -> NoReturn:
    # A recording is millions of small objects with no garbage among them, and they need no freeing.
    gc.disable()
    os._exit(_run())
