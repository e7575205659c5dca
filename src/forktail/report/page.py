"""Lines for a terminal, and the ways in which numbers are written."""

from __future__ import annotations

from typing import Literal

Style = Literal["plain", "bold", "dim", "bad", "warning", "good"]
Piece = str | tuple[str, Style]

_CODES = {"bold": "1", "dim": "2", "bad": "1;31", "warning": "33", "good": "32"}


def printable(text: str) -> str:
    """Names and arguments are the recorded program's text, and must not drive the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def valid(text: str) -> str:
    """For formats that must be UTF-8: a byte that is not becomes \\xNN."""
    if text.isascii():
        return text
    try:
        return text.encode(errors="surrogateescape").decode(errors="backslashreplace")
    except UnicodeEncodeError:
        return text.encode(errors="backslashreplace").decode()


def shorten(text: str, width: int) -> str:
    return text if len(text) <= width else text[: max(width - 3, 0)] + "..."


class Page:
    def __init__(self, *, width: int = 100, color: bool = False) -> None:
        self.width = width
        self.lines: list[str] = []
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

    def space(self) -> None:
        if self.lines and self.lines[-1]:
            self.lines.append("")

    def text(self) -> str:
        return "\n".join(self.lines)


def size(count: int | None) -> str:
    """Exact while that is short, since a small leak is often known by its size."""
    if count is None:
        return "-"
    if count < 10_000:
        return f"{count:,} B"
    value = count / 1024
    for unit in ("KiB", "MiB", "GiB"):
        if value < 1000:
            return f"{value:.1f} {unit}"
        value /= 1024
    return f"{value:.1f} TiB"


def counted(count: int, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"


def duration(nanoseconds: int) -> str:
    seconds = nanoseconds / 1e9
    if seconds < 1:
        return f"{seconds * 1000:.{1 if seconds < 0.01 else 0}f} ms"
    if seconds < 120:
        return f"{seconds:.1f} s"
    minutes = int(seconds // 60)
    return f"{minutes} min {seconds % 60:.0f} s" if minutes < 60 else f"{minutes / 60:.1f} h"


def share(part: int, whole: int) -> str:
    return f"{100 * part / whole:.0f}%" if whole else "-"
