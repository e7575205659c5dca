"""Why the holders of a process that was scanned are not known."""

from __future__ import annotations

from forktail.model.gaps import Gap, explain
from forktail.model.processes import Process
from forktail.recording.heap.holdings import Holdings
from forktail.recording.heap.image import ImageHeap
from forktail.recording.holders.rows import chosen_scans

_AGAIN = "record again with --holders"
_WORDS = {
    "too-costly": ("finding them would have delayed its exit noticeably", _AGAIN),
    "no-copy": (
        "it could not be copied for the scan, and would have been paused for longer",
        _AGAIN,
    ),
    "one-scan": (
        "it was not scanned twice",
        "scan it with forktail control REC scan while it is recorded, or leave --begin out",
    ),
    "damaged": ("that part of the recording is missing", "record again"),
    "memory-limit": ("there was not enough memory to find them", "raise the process's limit"),
    "scan-timeout": ("finding them took too long", "scan it again when the machine is less busy"),
}


def _code(heap: ImageHeap, scans: list[Holdings], compares: bool) -> str:
    last = scans[-1]
    if last.cause == "skipped":
        return "no-copy" if last.is_live else "too-costly"
    if not last.is_written and last is heap.holdings[-1] and heap.held("reachable").site:
        return "damaged"
    return last.cause or ("one-scan" if compares and not scans[1:] else "")


def holder_gaps(process: Process, heap: ImageHeap, begin: int | None, end: int | None) -> list[Gap]:
    """Those of the scan itself are not among them. A heap that an exec ends is of no interest."""
    scans = chosen_scans(heap, begin, end)
    if not scans or (process.end and process.end.exec and scans[-1].cause == "skipped"):
        return []
    if not (code := _code(heap, scans, begin is not None)):
        return []
    it = explain(process.id, "leak-scan", code)
    reason, remedy = _WORDS.get(code, (it.reason, it.remedy))
    return [Gap(process.id, "holders", code, None, reason, remedy)]
