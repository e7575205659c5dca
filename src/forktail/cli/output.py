"""Writing to the user."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterable, Sequence
from typing import TextIO

from forktail.cli.progress import Progress
from forktail.lines.page import Page
from forktail.wording.numbers import counted
from forktail.wording.text import printable

_WIDTH_OF_A_FILE = 120
_MOST_NOTES = 8


def new_page(stream: TextIO | None) -> Page:
    try:
        columns = os.get_terminal_size(stream.fileno() if stream else -1).columns
    except OSError:
        return Page(width=_WIDTH_OF_A_FILE)
    color = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return Page(width=max(columns or _WIDTH_OF_A_FILE, 60), color=color)


def write_bytes(stream: TextIO | None, pieces: Iterable[bytes]) -> None:
    """A reader that has seen enough, or a stream that was closed, is no error."""
    if stream is None:
        return
    with contextlib.suppress(BrokenPipeError), Progress.aside():
        for piece in pieces:
            stream.buffer.write(piece)
        stream.buffer.flush()


def write(stream: TextIO | None, pieces: Iterable[str]) -> None:
    if stream is not None:
        write_bytes(stream, (piece.encode(stream.encoding, "replace") for piece in pieces))


def show(stream: TextIO | None, page: Page) -> None:
    write(stream, [page.text(), "\n"])


def complain(message: str) -> None:
    with contextlib.suppress(OSError):
        write(sys.stderr, [f"forktail: {printable(message)}\n"])


def complain_at_length(text: str) -> None:
    """For a library's message of several lines, which may quote a name or a value."""
    lines = (printable(line.expandtabs(4)) for line in text.rstrip("\n").split("\n"))
    with contextlib.suppress(OSError):
        write(sys.stderr, [f"{line}\n" for line in lines])


def complain_of(notes: Sequence[str]) -> None:
    for note in notes[:_MOST_NOTES]:
        complain(note)
    if rest := len(notes[_MOST_NOTES:]):
        complain(f"and {counted(rest, 'more gap')}: forktail query 'SELECT * FROM gaps'")
