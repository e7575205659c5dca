"""How much a page may hold. Beyond these it gives up detail, never a total, and says so."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    nodes: int = 2_000_000
    """Of the tree of all stacks."""
    samples: int = 400_000
    sites: int = 300_000
    steps: int = 500_000
    """Rows of the sites' figures over time."""
    errors: int = 500
    holders: int = 300
    trends: int = 200
    threads: int = 2_000
    events: int = 100_000
    event_bytes: int = 8 << 20
    source_bytes: int = 2 << 20


USUAL = Limits()
