"""Writing to the user."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterable
from typing import TextIO

from forktail.report.page import Page, printable

_WIDTH_OF_A_FILE = 120


def new_page(stream: TextIO | None) -> Page:
    try:
        columns = os.get_terminal_size(stream.fileno() if stream else -1).columns
    except OSError:
        return Page(width=_WIDTH_OF_A_FILE)
    color = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return Page(width=max(columns or _WIDTH_OF_A_FILE, 60), color=color)


def write(stream: TextIO | None, pieces: Iterable[str]) -> None:
    """A reader that has seen enough, or a stream that was closed, is no error."""
    if stream is None:
        return
    with contextlib.suppress(BrokenPipeError):
        for piece in pieces:
            stream.buffer.write(piece.encode(stream.encoding, "replace"))
        stream.buffer.flush()


def show(stream: TextIO | None, page: Page) -> None:
    write(stream, [page.text(), "\n"])


def complain(message: str) -> None:
    with contextlib.suppress(OSError):
        write(sys.stderr, [f"forktail: {printable(message)}\n"])
