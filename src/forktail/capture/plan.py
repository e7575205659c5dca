"""What to record, and the collector's command line for it."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from forktail.capture.staging import COLLECTOR, native_file, stage_agent


@dataclass(frozen=True, slots=True)
class Plan:
    command: Sequence[str]
    output: str | None = None
    only: Sequence[str] = ()
    skip: Sequence[str] = ()
    follow_fork: bool = True
    follow_exec: bool = True
    duration: float | None = None
    wait_timeout: float | None = None

    def collector_arguments(self) -> list[str]:
        """All but the output folder, the report descriptor and the command."""
        arguments = [native_file(COLLECTOR), f"--preload={stage_agent()}"]
        arguments += [f"--only={selector}" for selector in self.only]
        arguments += [f"--skip={selector}" for selector in self.skip]
        times = {"duration": self.duration, "wait-timeout": self.wait_timeout}
        arguments += [f"--{name}={value}" for name, value in times.items() if value is not None]
        switches = {
            "--select-afterwards": not all(map(_agent_can_match, [*self.only, *self.skip])),
            "--no-follow-fork": not self.follow_fork,
            "--no-follow-exec": not self.follow_exec,
            "--no-perf": bool(os.environ.get("FORKTAIL_NO_PERF")),
        }
        return arguments + [switch for switch, wanted in switches.items() if wanted]


def _agent_can_match(selector: str) -> bool:
    """Not ids, nor titles such as "nginx: worker", which only the collector sees."""
    return not re.search(r"^p?\d*$|[ :;]", selector) and selector.isascii()
