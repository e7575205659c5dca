"""A program's own text, made safe to show."""

from __future__ import annotations

from typing import Literal

Style = Literal["plain", "bold", "dim", "bad", "warning", "good"]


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
    return text if len(text) <= width else text[: max(width - 3, 0)] + "..."[:width]


def capitalized(text: str) -> str:
    """Unlike `str.capitalize`, it leaves the other letters alone."""
    return text[:1].upper() + text[1:]
