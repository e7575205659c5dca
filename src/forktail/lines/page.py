"""A page of styled lines."""

from __future__ import annotations

import re
from collections.abc import Iterable

from forktail.model.frames import Frame
from forktail.wording.text import Style, printable, shorten

Piece = str | tuple[str, Style]

_CODES = {"bold": "1", "dim": "2", "bad": "1;31", "warning": "33", "good": "32"}
_STYLE = re.compile("\x1b\\[[\\d;]+m")


class Page:
    def __init__(self, *, width: int = 100, color: bool = False) -> None:
        self.width = width
        self.lines: list[str] = []
        self.nameless: dict[str, None] = {}
        """The binaries of which it shows frames that have no names."""
        self._color = color

    def add(self, *pieces: Piece, cut: bool = True) -> None:
        """Adds one line, which is cut to the page's width unless it must be read whole."""
        line, room = "", self.width
        for piece in pieces:
            text, style = (piece, "plain") if isinstance(piece, str) else piece
            text = printable(text)
            if cut:
                text = shorten(text, room) if room > 0 else ""
                room -= len(text)
            styled = self._color and text and style != "plain"
            line += f"\x1b[{_CODES[style]}m{text}\x1b[0m" if styled else text
        self.lines.append(line.rstrip())

    def shows(self, frames: Iterable[Frame]) -> None:
        modules = (each.module or "" for each in frames if not each.function)
        self.nameless |= dict.fromkeys(each for each in modules if each.startswith("/"))

    def space(self) -> None:
        if self.lines and self.lines[-1]:
            self.lines.append("")

    def height(self, lines: list[str]) -> int:
        """On a terminal, which wraps those that were not cut."""
        return sum(max(-(-len(_STYLE.sub("", line)) // self.width), 1) for line in lines)

    def text(self) -> str:
        return "\n".join(self.lines)
