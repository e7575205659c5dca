"""Which tracepoints to record, and how, as the collector's arguments."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass

from forktail.errors import LaunchError
from forktail.model.tracepoints import is_served_by_kernel

LEVELS = ("debug", "info", "warning", "error")
_LEAST_BUFFER, _LARGEST_BUFFER = 128 << 10, 1 << 30
_LEAST_FLIGHT = 4 << 10


def checked_glob(glob: str) -> str:
    if not glob or ";" in glob or not glob.isprintable():
        raise LaunchError(f"{glob!r} cannot match an event; write a glob such as 'app:*'")
    return glob


@dataclass(frozen=True, slots=True)
class Tracing:
    globs: Sequence[str] = ()
    """One that starts with ! leaves events out, wherever it stands."""
    level: str | None = None
    stacks: Sequence[str] = ()
    buffer_bytes: int | None = None
    flight_bytes: int | None = None
    usdt_binaries: Sequence[str] = ()

    @property
    def needs_kernel(self) -> bool:
        return any(map(is_served_by_kernel, self.globs))

    @property
    def needs_agent(self) -> bool:
        wanted = [glob for glob in self.globs if not glob.startswith("!")]
        return not wanted or not all(map(is_served_by_kernel, wanted))

    @property
    def has_settings(self) -> bool:
        sizes = (self.buffer_bytes, self.flight_bytes)
        return bool(self.level or self.stacks) or sizes != (None, None)

    def _rules(self) -> list[str]:
        if self.level and self.level not in LEVELS:
            raise LaunchError(f"{self.level!r} is no level; choose from {', '.join(LEVELS)}")
        wanted = [glob for glob in self.globs if not glob.startswith("!")]
        rules = [f"L{LEVELS.index(self.level)}"] if self.level else []
        rules += [f"T{checked_glob(glob)}" for glob in wanted or ["*"]]
        rules += [f"X{checked_glob(glob[1:])}" for glob in self.globs if glob.startswith("!")]
        return rules + [f"S{checked_glob(glob)}" for glob in self.stacks]

    def collector_arguments(self) -> list[str]:
        arguments = [f"--rule={rule}" for rule in self._rules()]
        if self.buffer_bytes is not None:
            if not _LEAST_BUFFER <= self.buffer_bytes <= _LARGEST_BUFFER:
                raise LaunchError("--trace-buffer takes a size from 128K to 1G")
            arguments.append(f"--trace-buffer={self.buffer_bytes}")
        if self.flight_bytes is not None:
            if self.flight_bytes < _LEAST_FLIGHT:
                raise LaunchError("--flight-recorder takes a size of 4K or more")
            arguments.append(f"--flight-recorder={self.flight_bytes}")
        arguments += ["--no-ticks"] if os.environ.get("FORKTAIL_NO_TSC") else []
        return arguments + ([] if self.globs else ["--rules-by-default"])
