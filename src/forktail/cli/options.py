"""Options that several commands share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from forktail.analysis.suppressing import Rules
    from forktail.model.lookup import Lookup
    from forktail.recording import Recording

Function = TypeVar("Function", bound=Callable[..., Any])

_KINDS = ("lost", "indirect", "possible", "reachable", "unfreed")


def _parse_kinds(_context: click.Context, _option: click.Parameter, text: str) -> tuple[str, ...]:
    """Takes valgrind's words too."""
    synonyms = {"definite": ("lost",), "all": _KINDS}
    kinds: list[str] = []
    for word in text.lower().split(","):
        kinds += synonyms.get(word.strip(), [word.strip()])
    for kind in kinds:
        if kind not in _KINDS:
            raise click.BadParameter(f"{kind!r} is not one of {', '.join(_KINDS)} or all")
    return tuple(dict.fromkeys(kinds))


class ViewNames(click.Choice):  # type: ignore[type-arg]  # generic only from click 8.2
    """Lists the views when they are asked for, so that no command starts more slowly for them."""

    def __init__(self) -> None:
        self.case_sensitive = True

    @cached_property
    def choices(self) -> Sequence[str]:  # type: ignore[override]
        from forktail.analysis.views import registry

        return tuple(registry())


def _together(*decorators: Callable[[Any], Any]) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")

keep_secrets = click.option(
    "--keep-secrets",
    is_flag=True,
    help="Do not mask passwords, tokens and keys. The file is then private to you.",
)

process = click.option(
    "--process",
    metavar="SELECTOR",
    multiple=True,
    help="Only these processes: a pid, an id such as p12, or a glob on a name. Repeatable.",
)

thread = click.option(
    "--thread",
    metavar="SELECTOR",
    multiple=True,
    help="Only these threads: a tid, or a glob on a name. Repeatable.",
)


def _one_name(
    _context: click.Context, _option: click.Parameter, names: Sequence[str]
) -> str | None:
    """A second one would silently replace the first."""
    if names[1:]:
        raise click.BadParameter("give it once; a glob can match several functions")
    return names[0] if names else None


filters = _together(
    click.option(
        "--focus",
        metavar="FUNCTION",
        multiple=True,
        callback=_one_name,
        help="Only stacks through this function, rooted there.",
    ),
    click.option(
        "--hide",
        metavar="GLOB",
        multiple=True,
        help="Charge these functions or modules to their callers. Repeatable.",
    ),
)

top = click.option("--top", type=click.IntRange(min=0), metavar="N", help="Only the first N rows.")


def _needs_servers(_context: click.Context, _option: click.Parameter, is_given: bool) -> bool:
    if is_given:
        from forktail.installation import debuginfod_servers

        debuginfod_servers()
    return is_given


symbols = _together(
    click.option(
        "--debug-dir",
        "debug_dirs",
        type=click.Path(exists=True, file_okay=False),
        metavar="DIR",
        multiple=True,
        help="Also look for debug files here. Repeatable.",
    ),
    click.option(
        "--sysroot",
        type=click.Path(exists=True, file_okay=False),
        metavar="DIR",
        help="Look for binaries below this folder first.",
    ),
    click.option(
        "--debuginfod",
        is_flag=True,
        callback=_needs_servers,
        help="Fetch missing debug files from the servers in DEBUGINFOD_URLS.",
    ),
    click.option(
        "--interpreter-frames",
        is_flag=True,
        help="Show CPython's own native frames among the Python ones.",
    ),
)

reading = _together(click.argument("path", metavar="[REC]", required=False), as_json, symbols)

no_default_suppressions = click.option(
    "--no-default-suppressions",
    is_flag=True,
    help="Apply neither the built-in rules nor those that a program has for LeakSanitizer.",
)


def suppressions(help: str) -> Callable[[Function], Function]:
    return click.option("--suppressions", metavar="FILE", multiple=True, help=help)


fail_on_error = click.option(
    "--fail-on-error",
    is_flag=True,
    help="Fail on a crash or a heap error, or if a process could not be checked.",
)

gate = _together(
    click.option(
        "--fail-on-leak", is_flag=True, help="Fail on a leak, or if a process could not be checked."
    ),
    click.option(
        "--leak-kinds",
        metavar="KINDS",
        default="lost,indirect",
        show_default=True,
        callback=_parse_kinds,
        help=f"What counts as a leak, of {', '.join(_KINDS)}.",
    ),
    suppressions("What to leave out, in valgrind's or LeakSanitizer's format. Repeatable."),
    no_default_suppressions,
)


def leak_rules(given: dict[str, Any]) -> Rules:
    from forktail.analysis.gate import load_rules

    return load_rules(given["suppressions"], not given["no_default_suppressions"])


def lookup(given: dict[str, Any]) -> Lookup:
    """What the options in `symbols` say."""
    return {
        "debug_dirs": given["debug_dirs"],
        "sysroot": given["sysroot"],
        "debuginfod": given["debuginfod"],
        "interpreter_frames": given["interpreter_frames"],
    }


def open_recording(path: str | None, lookup: Lookup) -> Recording:
    from forktail.recording import Recording, newest_recording

    chosen = newest_recording() if path is None else path
    return Recording(chosen, **lookup)


def narrowed(recording: Recording, given: dict[str, Any]) -> Recording:
    """By the options in `filters`."""
    return recording.narrowed(given["focus"], given["hide"])


def reading_status(recording: Recording) -> int:
    """Damage is a finding."""
    return int(any(gap.code == "damaged" for gap in recording.gaps()))
