"""Options that several commands share."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from forktail.analysis.suppressing import Rules
    from forktail.recording import Recording

Function = TypeVar("Function", bound=Callable[..., Any])

_SECONDS = {"ms": 0.001, "s": 1, "": 1, "m": 60, "h": 3600}
_KINDS = ("lost", "indirect", "possible", "reachable", "unfreed")


def parse_time(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if match := re.fullmatch(r"(\d+\.?\d*|\.\d+) *(ms|s|m|h|)", text.strip()):
        return float(match[1]) * _SECONDS[match[2]]
    raise click.BadParameter(f"{text!r} is not a time; write it as 500ms, 30s, 5m or 2h")


def parse_size(_context: click.Context, _option: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    if match := re.fullmatch(r"(\d+\.?\d*|\.\d+) *([kmg]?)(i?b)?", text.strip().lower()):
        return int(float(match[1]) * 1024 ** " kmg".index(match[2] or " "))
    raise click.BadParameter(f"{text!r} is not a size; write it as 512K, 64M or 1G")


def parse_pids(
    _context: click.Context, _option: click.Parameter, given: tuple[str, ...]
) -> list[int]:
    """Takes the output of pgrep and pidof as it is."""
    words = [word for text in given for word in re.split(r"[,\s]+", text.strip(", \n"))]
    for word in words:
        if not (word.isascii() and word.isdigit() and int(word)):
            raise click.BadParameter(f"{word!r} is not a pid")
    return list(map(int, words))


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

top = click.option("--top", type=click.IntRange(min=0), metavar="N", help="Only the first N rows.")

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
)

reading = _together(click.argument("path", metavar="[REC]", required=False), as_json, symbols)

tracing = _together(
    click.option(
        "--trace",
        "globs",
        metavar="GLOB",
        multiple=True,
        help="Record these tracepoints, or with a leading !, leave them out. Repeatable.",
    ),
    click.option(
        "--trace-level",
        type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
        help="Only tracepoints of this level or above.",
    ),
    click.option(
        "--trace-stacks",
        metavar="GLOB",
        multiple=True,
        help="Give these tracepoints' events a stack. Repeatable.",
    ),
    click.option(
        "--trace-buffer",
        metavar="SIZE",
        callback=parse_size,
        help="How much each process may write ahead of the collector; 128M by default.",
    ),
    click.option(
        "--usdt-binary",
        type=click.Path(exists=True, dir_okay=False),
        metavar="FILE",
        multiple=True,
        help="Also look for USDT probes in this program or library. Repeatable.",
    ),
    click.option(
        "--flight-recorder",
        metavar="SIZE",
        callback=parse_size,
        help="Keep only the latest events, and write them at a snapshot, a crash and the end.",
    ),
)

ssh = _together(
    click.option(
        "--ssh", "host", metavar="[USER@]HOST", help="Do it on that machine, through ssh."
    ),
    click.option(
        "--ssh-command",
        metavar="COMMAND",
        help="ssh with its options, such as 'ssh -p 2222'; by default FORKTAIL_SSH, or ssh.",
    ),
)

no_default_suppressions = click.option(
    "--no-default-suppressions",
    is_flag=True,
    help="Apply neither the built-in rules nor those that a program has for LeakSanitizer.",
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
    click.option(
        "--suppressions",
        metavar="FILE",
        multiple=True,
        help="Leaks to leave out, in valgrind's or LeakSanitizer's format. Repeatable.",
    ),
    no_default_suppressions,
)


def leak_rules(given: dict[str, Any]) -> Rules:
    from forktail.analysis.gate import load_rules

    return load_rules(given["suppressions"], not given["no_default_suppressions"])


def open_recording(path: str | None, debug_dirs: tuple[str, ...], sysroot: str | None) -> Recording:
    from forktail.recording import Recording, newest_recording

    chosen = newest_recording() if path is None else path
    return Recording(chosen, debug_dirs=debug_dirs, sysroot=sysroot)


def reading_status(recording: Recording) -> int:
    """Damage is a finding."""
    return int(any(gap.code == "damaged" for gap in recording.gaps()))
