"""Keeps up with a recording in a thread of its own, and makes from it what the screen shows."""

from __future__ import annotations

import os
import queue
import time
from collections.abc import Callable
from dataclasses import dataclass

from forktail.analysis.error_gate import check_errors
from forktail.lines.charts import SERIES, chart, series
from forktail.lines.errors import add_error, verdict
from forktail.lines.gaps import add_gaps
from forktail.lines.notes import add_heap_notes
from forktail.lines.page import Page
from forktail.live.tabs import TABS, Row
from forktail.recording.watch import Watch
from forktail.wording.numbers import counted, duration, size
from forktail.wording.processes import commands
from forktail.wording.recordings import ENDINGS, about, subject
from forktail.wording.text import Style, shorten

_MOST_ERRORS = 100
_LEAST_PAUSE_S = 1.0
_PAUSE_PER_CPU_S = 10
# Totals are the costly part for the recording's size, so they are asked for at this rate at most.
_TOTALS_BYTES_PER_S = 4096


@dataclass(frozen=True, slots=True)
class Choice:
    """What the user wants to see."""

    view: int = 0
    order: str = TABS[0].orders[0]
    is_reversed: bool = False
    process: str | None = None
    is_frozen: bool = False
    width: int = 80


@dataclass(frozen=True, slots=True)
class Picture:
    choice: Choice
    head: Page
    caption: Page
    rows: list[Row]


def _cpu_seconds() -> float:
    """Debug information is read by children."""
    return sum(os.times()[:4])


def _state(watch: Watch, is_frozen: bool) -> tuple[str, Style]:
    if watch.in_progress:
        return ("frozen", "warning") if is_frozen else ("recording", "good")
    how = ENDINGS.get(watch.ended_by) or (
        watch.status is not None and f"exit status {watch.status}"
    )
    return f"the recording has ended{f': {how}' if how else ''}", "warning"


def _add_gauges(page: Page, watch: Watch, process: str | None) -> None:
    width = max(min(page.width - 36, 100), 8)
    timeline = watch.memory_in_all(process, width)
    for name, value in SERIES.items():
        mark, highest = about(watch) * (name == "heap"), max(map(value, timeline), default=0)
        if not highest:
            continue
        now, bars = mark + size(value(timeline[-1])), chart(series(timeline, name), width)
        page.add(f"{name:<9}{now:>10} {bars}", (f" max {mark}{size(highest)}", "dim"))
    if "cpu" in watch.recorded:
        used = sum(n for id, n in watch.cores_in_use.items() if process in (None, id))
        filled = min(round(width * used / (os.cpu_count() or 1)), width)
        page.add(f"{'CPU':<9}{used:>10.0%} ", "▇" * filled, ("·" * (width - filled), "dim"))


class Feed:
    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        self._choice = Choice()
        self.first_view_of_a_process = next(
            (number for number, view in enumerate(TABS) if view.needs in watch.recorded), 0
        )
        self._tasks: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._has_changed = False
        self._next_update = self._next_totals = time.monotonic() + _LEAST_PAUSE_S

    def choose(self, choice: Choice) -> None:
        def task() -> None:
            self._choice, self._has_changed = choice, True

        self._tasks.put(task)

    def fill(self, page: Page, fill: Callable[[Page], None], then: Callable[[Page], None]) -> None:
        """Both are called in the feed's thread."""

        def task() -> None:
            fill(page)
            then(page)

        self._tasks.put(task)

    def stop(self) -> None:
        self._tasks.put(None)

    def add_gaps(self, page: Page) -> None:
        add_gaps(page, self._watch, self._watch.gaps(self._choice.process))
        if not page.lines:
            page.add("Nothing is missing from this recording so far")

    def add_errors(self, page: Page) -> None:
        watch, process = self._watch, self._choice.process
        watch.learn_names(of_samples=True)
        errors = watch.errors(process)
        for error in errors[:_MOST_ERRORS]:
            add_error(page, watch, error, watch.guarding() is not None)
            page.space()
        page.add(*verdict(check_errors(watch, (), process)), cut=False)

    def run(self, show: Callable[[Picture], None]) -> None:
        while True:
            keeps_up = self._watch.in_progress and not self._choice.is_frozen
            try:
                patience = max(self._next_update - time.monotonic(), 0) if keeps_up else None
                if not (task := self._tasks.get(timeout=patience)):
                    return
                task()
                if self._has_changed and self._tasks.empty():  # else the user has moved on
                    show(self._picture())
            except queue.Empty:
                began = _cpu_seconds()
                self._update()
                show(self._picture())
                pause = max(_PAUSE_PER_CPU_S * (_cpu_seconds() - began), _LEAST_PAUSE_S)
                self._next_update = time.monotonic() + pause

    def _update(self) -> None:
        with_totals = time.monotonic() >= self._next_totals
        written = self._watch.update(with_totals=with_totals)
        if with_totals:
            self._next_totals = time.monotonic() + written / _TOTALS_BYTES_PER_S

    def _head(self) -> Page:
        watch, choice = self._watch, self._choice
        page = Page(width=choice.width, color=True)
        state = _state(watch, choice.is_frozen)
        facts = [duration(watch.end_ns - watch.start_ns)]
        if running := sum(each.end_ns is None for each in watch.tree()) * watch.in_progress:
            facts.append(counted(running, "process"))
        if errors := len(watch.error_rows(choice.process)):
            facts.append(f"{counted(errors, 'error')} (e)")
        if gaps := {gap.code for gap in watch.gaps(choice.process)} - {"in-progress"}:
            facts.append(f"{counted(len(gaps), 'gap')} (g)")
        text = f", {', '.join(facts)}"
        name = shorten(subject(watch), max(page.width - len(text) - len(state[0]) - 2, 12))
        page.add((name, "bold"), ": ", state, text)
        add_heap_notes(page, watch)
        if choice.process:
            page.add(("Only ", "warning"), commands(watch, [choice.process], page.width - 5))
        _add_gauges(page, watch, choice.process)
        return page

    def _picture(self) -> Picture:
        watch, choice, self._has_changed = self._watch, self._choice, False
        view, caption = TABS[choice.view], Page(width=choice.width, color=True)
        rows: list[Row] = []
        if view.needs and view.needs not in watch.recorded:
            caption.add((f"This was not recorded; record with --{view.needs}", "warning"))
        elif view.needs == "heap" and all(p.heap != "recorded" for p in watch.tree(choice.process)):
            caption.add(("No heap is recorded here; g shows the gaps", "warning"))
        else:
            if view.needs:
                watch.learn_names(of_samples=view.needs != "heap")
            rows = view.build(watch, choice.process, choice.order, caption)
        column = list(view.columns).index(choice.order)
        rows.sort(key=lambda row: row.cells[column].value, reverse=not choice.is_reversed)
        return Picture(choice, self._head(), caption, rows)
