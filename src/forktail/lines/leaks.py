"""One leak as lines."""

from __future__ import annotations

from forktail.analysis.leak_groups import LeakGroup
from forktail.lines.page import Page
from forktail.lines.stacks import add_stack
from forktail.recording import Recording
from forktail.wording.leaks import amount
from forktail.wording.processes import commands
from forktail.wording.recordings import about

_FRAMES = 16


def add_leak(page: Page, recording: Recording, group: LeakGroup) -> None:
    leak = group.leak
    page.add(amount(group, about(recording)), (f"  id {leak.id}", "dim"))
    page.add("  in ", commands(recording, group.processes, page.width - 5))
    add_stack(page, recording, leak.stack, leak.complete, _FRAMES)
