"""Crashes and heap errors, in the words of `forktail errors`.

Their stacks are not in the page's tree, which is pruned by weight, and has no way to fold one.
"""

from __future__ import annotations

from forktail.analysis.blame import is_own_source
from forktail.analysis.error_gate import CheckedErrors, blindness
from forktail.analysis.error_stacks import Call, Cut, Repeat, to_fix
from forktail.html.frames import text
from forktail.html.payload import Data
from forktail.html.sources import around
from forktail.lines.errors import add_remarks
from forktail.lines.page import Page
from forktail.model.errors import ProgramError
from forktail.model.frames import Frame
from forktail.model.processes import process_index
from forktail.recording.masked import MaskedRecording
from forktail.wording import errors as words
from forktail.wording.error_stories import Part, omission, parts
from forktail.wording.frames import brief_name, place
from forktail.wording.numbers import counted
from forktail.wording.text import capitalized

_MOST_STACKS = 50
_LABEL_WIDTH = 100


def _short_place(frame: Frame) -> str:
    return text(place(frame).rpartition("/")[2])


class _Writer:
    def __init__(self, recording: MaskedRecording, with_source: bool, has_memcheck: bool) -> None:
        self._recording = recording
        self._with_source = with_source
        self._has_memcheck = has_memcheck

    def _source(self, frame: Frame) -> Data:
        if not (self._with_source and frame.file and frame.line and is_own_source(frame)):
            return {}
        lines = around(self._recording.source_lines(frame.file), [frame.line])
        is_edited = self._recording.is_edited(frame.file, frame.module)
        return {"source": lines, "line": frame.line, "edited": is_edited} if lines else {}

    def _step(self, step: Call | Repeat | Cut) -> Data:
        if not isinstance(step, Call):
            return {"omission": omission(step)}
        frame = step.frame
        return {
            "name": text(brief_name(frame)) if frame.function else "?",
            "place": _short_place(frame) + " (inlined)" * frame.inlined,
            "title": text(f"{frame.function or '?'} at {place(frame)}"),
            "culprit": step.is_culprit,
        } | (self._source(frame) if step.is_culprit else {})

    def _part(self, part: Part) -> Data:
        steps = list(map(self._step, part.steps))
        steps += [] if part.complete else [{"omission": "[truncated]"}]
        return {"title": text(part.title) or "Stack", "role": part.role, "steps": steps}

    def error(self, it: ProgramError) -> Data:
        stacks, culprit = list(parts(it)), to_fix(it)[:1]
        notes = [words.sequel(it), words.advice(it, self._has_memcheck)]
        notes += [None if it.stack else words.lateness(it)]
        if rest := len(stacks[_MOST_STACKS:]):
            notes.append(f"Threads in {counted(rest, 'more place')} are left out")
        return {
            "id": it.id,
            "isCrash": it.kind == "crash",
            "headline": text(words.headline(it)),
            "where": text(words.where(it, _LABEL_WIDTH)),
            "place": _short_place(culprit[0]) if culprit else "",
            "count": it.count,
            "processes": list(map(process_index, it.processes)),
            "time": max(it.time_ns - self._recording.start_ns, 0),
            "thread": text(f"{it.thread} ({it.tid})") if it.tid else "",
            "notes": [text(note) for note in notes if note],
            "stacks": list(map(self._part, stacks[:_MOST_STACKS])),
        }


def error_list(
    recording: MaskedRecording, check: CheckedErrors, with_source: bool, most: int
) -> Data:
    """Beyond `most`, those that ended a process are the last to be left out."""
    add_remarks(page := Page(width=1000), check, limit=5)
    notes = [f"{capitalized(gap.reason)}; {gap.remedy}" for gap in blindness(recording)]
    kept = {it.id for it in sorted(check.errors, key=lambda it: not it.signal)[:most]}
    if rest := len(check.rows) - len(kept):
        notes.append(f"{counted(rest, 'more error')} did not fit; forktail errors has them all")
    writer = _Writer(recording, with_source, check.guarding is not None)
    return {
        "rows": [writer.error(it) for it in check.errors if it.id in kept],
        "notes": notes + list(map(recording.mask.path, page.lines)),
        "unchecked": sorted({process_index(gap.process) for gap in check.unchecked}),
        "suppressed": len(check.suppressed),
        "leftOut": rest,
    }
