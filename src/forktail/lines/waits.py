"""Time off the CPU by place. Every wait ends in the same few functions of libc, so a place is told
by what lies above them."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field

from forktail.analysis.names import function_key
from forktail.lines.page import Page
from forktail.model.frames import Stack
from forktail.recording.cpu.samples import HotspotRows
from forktail.wording.frames import brief_name

_CALLERS = 5


@dataclass
class Wait:
    call: str
    callers: Stack
    ns: int = 0
    threads: set[tuple[str, int]] = field(default_factory=set)


def _place(stack: Stack) -> Wait:
    calls = [frame for frame in stack if frame.kind != "syscall"]
    own = [frame for frame in calls if "/libc.so" not in (frame.module or "")]
    is_in_call = stack and stack[0].kind == "syscall"
    call = stack[0].function or str(stack[0].offset) if is_in_call else "(no system call)"
    return Wait(call, tuple(own or calls)[:_CALLERS])


def waits(hotspots: HotspotRows) -> list[Wait]:
    """The longest first."""
    found: dict[Hashable, Wait] = {}
    for hotspot in hotspots.objects():
        wait = _place(hotspot.stack)
        wait = found.setdefault((wait.call, *map(function_key, wait.callers)), wait)
        wait.ns += hotspot.cpu_ns
        wait.threads.add((hotspot.process, hotspot.tid))
    return sorted(found.values(), key=lambda wait: -wait.ns)


def add_wait(page: Page, figures: str, wait: Wait) -> None:
    names = [wait.call, *map(brief_name, wait.callers)]
    while len(names) > 2 and len(figures + " < ".join(names)) > page.width:
        names.pop()
    page.shows(wait.callers[:1])
    page.add(figures, " < ".join(names), cut=False)
