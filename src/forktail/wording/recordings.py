"""What a recording is of, how it ended, and its own moments and estimates."""

from __future__ import annotations

from typing import TYPE_CHECKING

from forktail.recording import Recording
from forktail.wording.numbers import counted, duration, size
from forktail.wording.processes import quoted

if TYPE_CHECKING:
    from forktail.model.usage import Usage


def about(recording: Recording) -> str:
    """The mark before a heap figure that is an estimate."""
    return "~" if recording.heap_sample_bytes else ""


def heap_size(recording: Recording, count: int) -> str:
    return about(recording) + size(count)


def lasted(recording: Recording) -> str:
    return duration(recording.end_ns - recording.start_ns)


def moment(recording: Recording, time_ns: int) -> str:
    return f"+{duration(max(time_ns - recording.start_ns, 0))}"


ENDINGS = {
    "duration": "stopped by --duration",
    "wait-timeout": "stopped by --wait-timeout",
    "signal": "stopped by a signal",
    "control": "stopped by forktail control",
    "rotated": "continued in the next chunk",
    None: "cut short",
}


def subject(recording: Recording) -> str:
    if recording.target == "pids":
        roots = [each for each in recording.tree() if not each.parent]
        return ", ".join(f"{each.name} (pid {each.pid})" for each in roots)
    if recording.target == "machine":
        return "the whole machine"
    return recording.target if recording.attached else quoted(recording.command)


def headline_facts(recording: Recording, usage: list[Usage]) -> list[str]:
    facts = [
        counted(len({process.pid for process in recording.tree()}), "process"),
        lasted(recording),
    ]
    if "heap" in recording.recorded:
        allocations = sum(each.allocations for each in usage)
        facts.insert(1, about(recording) + counted(allocations, "allocation"))
    if recording.status is not None:
        facts.append(f"exit status {recording.status}")
    if recording.in_progress:
        facts.append("in progress")
    elif recording.ended_by in ENDINGS:
        facts.append(ENDINGS[recording.ended_by])
    return facts
