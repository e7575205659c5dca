"""What a recording's tracepoints add up to."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Tracepoint:
    name: str
    kind: Literal["event", "span", "counter"]
    count: int
    """Of events, or of spans that began, including any that the flight recorder let go."""
    dropped: int
    """Events that found no room. A span is two."""
    median_ns: int | None = None
    """This and the rest are of the spans whose ends are in the recording."""
    p99_ns: int | None = None
    max_ns: int | None = None


def is_served_by_kernel(glob: str) -> bool:
    """Whether its events come without the agent."""
    return glob.startswith(("kernel:", "usdt:"))
