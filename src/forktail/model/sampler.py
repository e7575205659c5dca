"""How CPU samples were taken."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Sampler:
    name: Literal["cycles", "cpu-clock", "ptrace"]
    frequency: int
    sees_system_time: bool
