"""The source lines around a page's frames."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from forktail.html.frames import Frames, text
from forktail.recording import Recording
from forktail.wording.frames import relative
from forktail.wording.numbers import counted

_AROUND = 3
_WIDEST = 200
_OWN_SOURCE = 5
"""The least `blame.suspicion` of a frame in the user's own source."""

Excerpts = dict[int, dict[int, str]]
"""By file number and line."""


def around(lines: Sequence[str], numbers: Iterable[int]) -> dict[int, str]:
    near = {n for line in numbers for n in range(max(line - _AROUND, 1), line + _AROUND + 1)}
    return {n: text(lines[n - 1].expandtabs(4), _WIDEST) for n in near if n <= len(lines)}


def excerpts(recording: Recording, frames: Frames, budget: int) -> tuple[Excerpts, int]:
    """Also how many files did not fit. Frames are numbered as met, so leaks' files come first."""
    wanted: defaultdict[int, set[int]] = defaultdict(set)
    for _, file, line, _, suspicion in frames.rows:
        if file and suspicion >= _OWN_SOURCE:
            wanted[file].add(line)
    paths = list(frames.files)
    found: Excerpts = {}
    left_out = 0
    for file, numbers in wanted.items():
        shown = around(recording.source_lines(paths[file]), numbers)
        if (cost := sum(map(len, shown.values()))) > budget:
            left_out += 1
        elif shown:
            found[file] = shown
            budget -= cost
    return found, left_out


def staleness(recording: Recording, frames: Frames) -> list[str]:
    own = {file for _, file, _, _, suspicion in frames.rows if suspicion >= _OWN_SOURCE}
    paths = (path for path, number in frames.files.items() if number and number in own)
    edited = [path for path in paths if recording.is_edited(path, frames.module_of[path])]
    if not edited:
        return []
    others = f" and {counted(len(edited) - 1, 'more file')}" * bool(edited[1:])
    return [
        f"{text(relative(edited[0]))}{others} changed after the program was built, so quoted lines "
        "may be the wrong ones, or left out; build and record again"
    ]
