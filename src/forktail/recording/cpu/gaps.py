"""What sampling lost, and what its stops did to the program."""

from __future__ import annotations

from collections import Counter

from forktail.model.gaps import HARM, Gap, explain
from forktail.recording.load.contents import Contents
from forktail.recording.tree.census import Census


def sampling_gaps(contents: Contents, census: Census, has_sampler: bool) -> list[Gap]:
    """Scans and attaches stop threads too, so harm is told of with or without a sampler."""
    counts: Counter[tuple[str | None, str]] = Counter()
    for loss in contents.cpu_losses:
        node = census.lineage.node_at(loss.pid, loss.at)
        if (has_sampler or loss.cause in HARM) and (not loss.pid or node in census.ids):
            counts[census.ids[node] if node else None, loss.cause] += loss.amount
    return [
        explain(id, "processes" if code in HARM else "cpu", code, count or None)
        for (id, code), count in counts.items()
    ]
