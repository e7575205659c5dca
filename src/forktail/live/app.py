"""The live view's screens and keys. It draws what the feed has made, and never waits for it."""

from __future__ import annotations

import asyncio
import signal
import threading
from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.events import Resize
from textual.message import Message
from textual.screen import Screen
from textual.widgets import Footer, Static

from forktail.lines.page import Page
from forktail.live.feed import Choice, Feed, Picture
from forktail.live.table import Table
from forktail.live.tabs import TABS
from forktail.recording.watch import Watch

_HELP = {
    "1 2 3 4, Tab": "Processes, heap sites, growing sites, hot functions",
    "Up, Down, j, k": "Move; also PageUp, PageDown, Home and End",
    "Enter": "On a process: show only its sites and functions. On those: their stacks",
    "Esc": "Go back, or show every process again",
    "s": "Sort by the next column; a click on a heading does so too",
    "r": "Reverse the order",
    "Space": "Freeze the view, or let it go on. The recording goes on either way",
    "e": "Crashes and heap errors, with their stacks",
    "g": "What could not be recorded, and why",
    "q, Ctrl-C": "Quit. The recording goes on",
}


def _text(page: Page) -> Text:
    """A page has made the program's text printable, so its only escapes are its own colours."""
    return Text.from_ansi(page.text())


class _Call(Message):
    """From the feed's thread."""

    def __init__(self, function: Callable[[], object]) -> None:
        super().__init__()
        self.function = function


class _Sheet(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,enter,left", "app.pop_screen", "Back")]

    def __init__(self, page: Page) -> None:
        super().__init__()
        self._page = page

    def compose(self) -> ComposeResult:
        yield VerticalScroll(Static(_text(self._page)))
        yield Footer()


class _Main(Screen[None]):
    # Lines that wrapped would push the table off a small screen.
    DEFAULT_CSS = "_Main > Static { text-wrap: nowrap; text-overflow: clip; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        *(Binding(str(n + 1), f"view({n})", show=False) for n in range(len(TABS))),
        Binding("tab", "turn(1)", "Next view"),
        Binding("shift+tab", "turn(-1)", show=False),
        Binding("s", "sort", "Sort"),
        Binding("r", "reverse", "Reverse"),
        Binding("space", "freeze", "Freeze"),
        Binding("escape", "show_all", show=False),
        Binding("e", "errors", show=False),
        Binding("g", "gaps", show=False),
        Binding("question_mark,h,f1", "help", "Help", key_display="?"),
    ]

    def __init__(self, feed: Feed) -> None:
        super().__init__()
        self._feed, self._choice = feed, Choice()
        self._head, self._tabs, self._caption = (Static(markup=False) for _ in range(3))
        self._table = Table()

    def compose(self) -> ComposeResult:
        yield from (self._head, self._tabs, self._table, self._caption, Footer())

    def show(self, picture: Picture) -> None:
        if picture.choice != self._choice:  # another is on its way
            return
        tabs = Text("\n")
        for number, view in enumerate(TABS):
            is_chosen = number == self._choice.view
            tabs.append(f" {number + 1} {view.title} ", "bold reverse" if is_chosen else "")
        self._tabs.update(tabs)
        self._head.update(_text(picture.head))
        self._caption.update(_text(picture.caption))
        self._table.show(picture.choice, picture.rows)

    def _choose(self, choice: Choice) -> None:
        self._choice = choice
        self._feed.choose(choice)

    def _open(self, fill: Callable[[Page], None]) -> None:
        def push(page: Page) -> None:
            self.app.post_message(_Call(lambda: self.app.push_screen(_Sheet(page))))

        self._feed.fill(Page(width=self._choice.width - 2, color=True), fill, push)

    def on_resize(self, event: Resize) -> None:
        self._choose(replace(self._choice, width=event.size.width))

    def on_table_heading_clicked(self, event: Table.HeadingClicked) -> None:
        if event.column == self._choice.order:
            self.action_reverse()
        elif event.column in TABS[self._choice.view].orders:
            self._choose(replace(self._choice, order=event.column, is_reversed=False))

    def on_table_opened(self, event: Table.Opened) -> None:
        if event.row.describe:
            self._open(event.row.describe)
        elif event.row.process:
            self._choice = replace(self._choice, process=event.row.process)
            self.action_view(self._feed.first_view_of_a_process)

    def action_view(self, view: int) -> None:
        self._choose(
            replace(self._choice, view=view, order=TABS[view].orders[0], is_reversed=False)
        )

    def action_turn(self, step: int) -> None:
        self.action_view((self._choice.view + step) % len(TABS))

    def action_sort(self) -> None:
        orders = TABS[self._choice.view].orders
        order = orders[(orders.index(self._choice.order) + 1) % len(orders)]
        self._choose(replace(self._choice, order=order, is_reversed=False))

    def action_reverse(self) -> None:
        self._choose(replace(self._choice, is_reversed=not self._choice.is_reversed))

    def action_freeze(self) -> None:
        self._choose(replace(self._choice, is_frozen=not self._choice.is_frozen))

    def action_show_all(self) -> None:
        self._choice = replace(self._choice, process=None)
        self.action_view(0)

    def action_errors(self) -> None:
        self._open(self._feed.add_errors)

    def action_gaps(self) -> None:
        self._open(self._feed.add_gaps)

    def action_help(self) -> None:
        page = Page(color=True)
        for keys, meaning in _HELP.items():
            page.add((f"{keys:<16}", "bold"), meaning)
        self.app.push_screen(_Sheet(page))


class _LiveApp(App[Exception]):
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q", "quit", "Quit"),
        Binding("ctrl+c", "quit", show=False, priority=True),
    ]

    def __init__(self, watch: Watch) -> None:
        super().__init__()
        self._feed = Feed(watch)
        self._main = _Main(self._feed)

    def get_default_screen(self) -> Screen[None]:
        return self._main

    def on_mount(self) -> None:
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self.exit)
        # Not one of textual's workers, for which it would wait before it quits.
        threading.Thread(target=self._run_feed, daemon=True).start()

    def on_unmount(self) -> None:
        self._feed.stop()

    def on__call(self, message: _Call) -> None:
        message.function()

    def _run_feed(self) -> None:
        def show(picture: Picture) -> None:
            self.post_message(_Call(lambda: self._main.show(picture)))

        try:
            self._feed.run(show)
        except Exception as error:  # raised again once the terminal is given back
            failure = error
            self.post_message(_Call(lambda: self.exit(failure)))


def show_live(watch: Watch) -> int:
    """Takes over the terminal until the user quits. Returns 0, or 1 if textual failed."""
    app = _LiveApp(watch)
    if error := app.run():
        raise error
    return app.return_code or 0
