"""A table that draws only the lines in sight. Textual's own costs too much each second."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import ClassVar

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual.binding import Binding, BindingType
from textual.events import Click
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from forktail.live.feed import Choice
from forktail.live.tabs import TABS, Cell, Row
from forktail.wording.text import printable

_STYLES = {
    "plain": Style(),
    "bold": Style(bold=True),
    "dim": Style(dim=True),
    "bad": Style(bold=True, color="red"),
    "warning": Style(color="yellow"),
    "good": Style(color="green"),
}
_WORDS = frozenset({"ID", "STATE", "SHAPE", "COURSE"})
_GAP = 2
_FAR = 10**6


class Table(ScrollView, can_focus=True):
    DEFAULT_CSS = "Table { height: 1fr; overflow-x: hidden; scrollbar-size-vertical: 1; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open", "Open"),
        Binding("down,j", "move(1)", show=False),
        Binding("up,k", "move(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("end", f"move({_FAR})", show=False),
        Binding("home", f"move({-_FAR})", show=False),
    ]

    @dataclass
    class Opened(Message):
        row: Row

    @dataclass
    class HeadingClicked(Message):
        column: str

    def __init__(self) -> None:
        super().__init__()
        self._rows: list[Row] = []
        self._choice = Choice()
        self._cursor = 0

    def show(self, choice: Choice, rows: list[Row]) -> None:
        """At the top the cursor stays there. Once moved, it follows its row."""
        is_same = replace(choice, is_frozen=self._choice.is_frozen) == self._choice
        key = self._rows[self._cursor].key if self._cursor else None
        self._rows, self._choice = rows, choice
        self.virtual_size = Size(0, len(rows) + 1)
        cursor = next((number for number, row in enumerate(rows) if row.key == key), self._cursor)
        self.action_move((cursor if is_same else 0) - self._cursor, or_stay=is_same)

    def action_move(self, step: int, or_stay: bool = False) -> None:
        """`or_stay` leaves alone what the user has scrolled to, unless the cursor has to move."""
        self._cursor = max(min(self._cursor + step, len(self._rows) - 1), 0)
        if step or not or_stay:
            lowest = self._cursor + 2 - self.size.height
            self.scroll_to(y=min(max(self.scroll_offset.y, lowest), self._cursor), animate=False)
        self.refresh()

    def action_page(self, step: int) -> None:
        self.action_move(step * max(self.size.height - 2, 1))

    def action_open(self) -> None:
        if self._rows:
            self.post_message(self.Opened(self._rows[self._cursor]))

    def on_click(self, event: Click) -> None:
        columns, row = TABS[self._choice.view].columns, event.y - 1 + self.scroll_offset.y
        if not event.y:
            ends = list(accumulate(width + _GAP for width in columns.values()))[:-1]
            self.post_message(self.HeadingClicked(list(columns)[bisect_right(ends, event.x)]))
        elif row == self._cursor:
            self.action_open()
        elif row < len(self._rows):
            self.action_move(row - self._cursor)

    def _line(self, cells: Iterable[Cell], style: Style) -> Strip:
        segments, room = [], self.scrollable_content_region.width
        for cell, (name, width) in zip(cells, TABS[self._choice.view].columns.items(), strict=True):
            text = printable(cell.text)
            if width:  # a figure that is too long pushes the rest aside, and is never cut
                text = (text.ljust(width) if name in _WORDS else text.rjust(width)) + " " * _GAP
            elif cell_len(text) > room > 0:
                text = set_cell_size(text, room - 1) + "…"
            room -= cell_len(text)
            segments.append(Segment(text, style if style.reverse else style + _STYLES[cell.style]))
        return Strip(segments).adjust_cell_length(self.size.width, style)

    def render_line(self, y: int) -> Strip:
        choice, number, plain = self._choice, y - 1 + self.scroll_offset.y, self.rich_style
        if not y:
            arrow = "▲" if choice.is_reversed else "▼"
            names = (arrow * (name == choice.order) + name for name in TABS[choice.view].columns)
            return self._line(map(Cell, names), plain + Style(bold=True, underline=True))
        if number >= len(self._rows):
            return Strip.blank(self.size.width, plain)
        return self._line(self._rows[number].cells, plain + Style(reverse=number == self._cursor))
