"""The source lines around a page's frames."""

from __future__ import annotations

from collections import defaultdict

from forktail.recording import Recording
from forktail.report.html.frames import Frames, text

_AROUND = 3
_WIDEST = 200
_OWN_SOURCE = 3
"""The least `blame.suspicion` of a frame in the user's own source."""

Excerpts = dict[int, dict[int, str]]
"""By file number and line."""


def excerpts(recording: Recording, frames: Frames, budget: int) -> tuple[Excerpts, int]:
    """Also how many files did not fit. Frames are numbered as met, so leaks' files come first."""
    wanted: defaultdict[int, set[int]] = defaultdict(set)
    for _, file, line, _, suspicion in frames.rows:
        if file and suspicion >= _OWN_SOURCE:
            wanted[file].update(range(max(line - _AROUND, 1), line + _AROUND + 1))
    paths = list(frames.files)
    found: Excerpts = {}
    left_out = 0
    for file, numbers in wanted.items():
        lines = recording.source_lines(paths[file])
        shown = {n: text(lines[n - 1].expandtabs(4), _WIDEST) for n in numbers if n <= len(lines)}
        if (cost := sum(map(len, shown.values()))) > budget:
            left_out += 1
        elif shown:
            found[file] = shown
            budget -= cost
    return found, left_out
