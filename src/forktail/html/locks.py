"""Contended locks, in the words of `forktail locks`."""

from __future__ import annotations

from forktail.analysis.blame import blamed
from forktail.html.frames import text
from forktail.html.payload import Data
from forktail.model.frames import Stack, down_to_entry
from forktail.model.locks import Lock
from forktail.model.processes import process_index
from forktail.recording.masked import MaskedRecording
from forktail.wording import locks as words
from forktail.wording.frames import brief_name, fitted_chain, place
from forktail.wording.numbers import counted
from forktail.wording.text import capitalized

_MOST_LOCKS, _MOST_STACKS, _MOST_FRAMES = 100, 8, 40
_LABEL_WIDTH = 70


def _steps(stack: Stack) -> list[Data]:
    frames, culprit = down_to_entry(stack), blamed(stack)
    steps: list[Data] = [
        {
            "name": text(brief_name(frame)) if frame.function else "?",
            "place": text(place(frame).rpartition("/")[2]),
            "title": text(f"{frame.function or '?'} at {place(frame)}"),
            "culprit": index == culprit,
        }
        for index, frame in enumerate(frames[:_MOST_FRAMES])
    ]
    rest = len(frames) - len(steps)
    return steps + [{"omission": f"... {counted(rest, 'more frame')}"}] * bool(rest)


def _parts(callers: list[words.Caller]) -> list[Data]:
    parts: list[Data] = [
        {
            "ns": it.wait_ns,
            "label": text(fitted_chain(words.own_frames(it.stack), _LABEL_WIDTH)),
            "steps": _steps(it.stack),
        }
        for it in callers[:_MOST_STACKS]
    ]
    if rest := callers[_MOST_STACKS:]:
        label = counted(len(rest), "more stack")
        parts.append({"ns": sum(it.wait_ns for it in rest), "label": label, "steps": []})
    return parts


def _lock(number: int, it: Lock) -> Data:
    holders = _parts(words.callers(it.holders, by_line=False))
    if ns := words.unknown_ns(it):
        holders.append({"ns": ns, "label": f"{words.UNKNOWN} {words.why_unknown(it)}", "steps": []})
    return {
        "id": str(number),
        "title": text(words.title(it)),
        "remark": words.remark(it),
        "process": process_index(it.process),
        "ns": it.wait_ns,
        "holder": text(words.main_holder(it) or words.UNKNOWN),
        "allocated": _steps(it.allocated_stack) if it.allocated_stack else None,
        "waiters": _parts(words.callers(it.waiters, by_line=True)),
        "holders": holders,
    }


def lock_list(recording: MaskedRecording, locks: list[Lock]) -> Data:
    notes = {f"{capitalized(gap.reason)}; {gap.remedy}." for gap in recording.lock_gaps()}
    if rest := len(locks[_MOST_LOCKS:]):
        notes.add(f"{counted(rest, 'more lock')} did not fit; forktail locks has them all.")
    rows = [_lock(number, it) for number, it in enumerate(locks[:_MOST_LOCKS], 1)]
    return {"rows": rows, "notes": sorted(notes)}
