"""Which tracepoints to record, as the collector's rules."""

from __future__ import annotations

import os
from collections.abc import Sequence

from forktail.errors import LaunchError

_SHADES_OF_DEBUG = ("system", "program", "process", "module", "unit", "function", "line")
LEVELS = (
    *("emerg", "alert", "crit", "error", "warning", "notice", "info"),
    *(f"debug_{shade}" for shade in _SHADES_OF_DEBUG),
    "debug",
)
"""In the order of LTTng's numbers."""


def checked_glob(glob: str) -> str:
    if not glob or ";" in glob or not glob.isprintable():
        raise LaunchError(f"{glob!r} cannot match an event; write a glob such as 'app:*'")
    return glob


def wanted(globs: Sequence[str]) -> list[str]:
    """A glob that starts with ! leaves events out, wherever it stands."""
    return [glob for glob in globs if not glob.startswith("!")] or ["*"]


def rule_arguments(globs: Sequence[str], level: str | None, stacks: Sequence[str]) -> list[str]:
    rules = [f"L{chr(ord('a') + LEVELS.index(level))}"] if level else []
    rules += [f"T{glob}" for glob in wanted(globs)]
    rules += [f"X{glob[1:]}" for glob in globs if glob.startswith("!")]
    rules += [f"S{glob}" for glob in stacks]
    arguments = [f"--rule={rule}" for rule in rules]
    arguments += ["--no-ticks"] if os.environ.get("FORKTAIL_NO_TSC") else []
    return arguments + ([] if globs else ["--rules-by-default"])
