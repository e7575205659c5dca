"""A line on stderr that says what is taking so long. Quick work, and a pipe, never show it.

with Progress("Reading") as progress:
    ...
    for each in progress.over(items, "Writing"):
        ...
"""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import time
from collections.abc import Collection, Iterable, Iterator
from typing import TypeVar

from forktail.wording.text import printable

Item = TypeVar("Item")

_PATIENCE_S, _REDRAW_S = 0.5, 0.1
_BAR = 24
_ERASE = "\r\x1b[K"


def _bytes_read() -> int:
    with contextlib.suppress(OSError, IndexError), open("/proc/self/io") as file:
        return int(file.readline().split()[1])
    return 0


def _bytes_in(folders: list[str]) -> int:
    total = 0
    for path, _, names in (each for folder in folders for each in os.walk(folder)):
        for name in names:
            with contextlib.suppress(OSError):
                total += os.stat(os.path.join(path, name)).st_size
    return total if _bytes_read() else 0


class Progress:
    """Drawn by a thread, so that it moves during one long call too."""

    _lock = threading.RLock()
    _is_shown = False

    def __init__(self, label: str, is_wanted: bool = True) -> None:
        self._is_wanted = is_wanted and os.environ.get("TERM") != "dumb"
        self._state: tuple[str, float, float] = label, 0, 0
        self._files: tuple[list[str], int] | None = None
        self._ended = threading.Event()
        self._painter: threading.Thread | None = None

    @classmethod
    @contextlib.contextmanager
    def aside(cls) -> Iterator[None]:
        """Takes the line away while something else is printed."""
        with cls._lock:
            if cls._is_shown:
                cls._is_shown = False
                with contextlib.suppress(OSError):
                    os.write(sys.stderr.fileno(), _ERASE.encode())
            yield

    def __enter__(self) -> Progress:
        if self._is_wanted and sys.stderr and sys.stderr.isatty():
            self._painter = threading.Thread(target=self._paint, daemon=True)
            self._painter.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        if self._painter:
            self._painter.join()
            with self.aside():
                pass

    def __call__(self, label: str, done: float = 0, total: float = 0) -> None:
        """With no total, the bar only shows that work goes on."""
        self._state = label, done, total

    def over(self, items: Collection[Item], label: str) -> Iterator[Item]:
        total = len(items) if len(items) > 1 else 0
        self(label)
        return self._counted(items, label, total) if self._painter else iter(items)

    def _counted(self, items: Collection[Item], label: str, total: int) -> Iterator[Item]:
        for done, item in enumerate(items):
            self._state = label, done, total
            yield item

    def reading(self, folders: Iterable[str]) -> None:
        """For one pass over their files: how far it has come is told by the kernel's count."""
        if self._painter:
            self._files = list(folders), _bytes_read()

    def _line(self, seconds: float, width: int) -> str:
        label, done, total = self._state
        if self._files:
            if not total:
                self(label, 0, total := _bytes_in(self._files[0]))
            done = _bytes_read() - self._files[1]
        if total:
            part = min(done / total, 1)
            bar = f"[{'#' * round(part * _BAR):<{_BAR}}] {part:4.0%}"
        else:
            step = int(seconds / _REDRAW_S) % (2 * (_BAR - 3))
            bar = f"[{' ' * min(step, 2 * (_BAR - 3) - step) + '###':<{_BAR}}]"
        # A line that wrapped could not be erased; a character takes two columns at most.
        text = f"{bar} {seconds:.0f} s  {printable(label)}"
        return text[: max(width - 1 - sum(not c.isascii() for c in text), 0)]

    def _paint(self) -> None:
        began, terminal = time.monotonic(), sys.stderr.fileno()
        if self._ended.wait(_PATIENCE_S):
            return
        with contextlib.suppress(OSError):
            while not self._ended.is_set():
                width = os.get_terminal_size(terminal).columns or 80
                line = _ERASE + self._line(time.monotonic() - began, width)
                with self._lock:
                    Progress._is_shown = True
                    os.write(terminal, line.encode(sys.stderr.encoding, "replace"))
                self._ended.wait(_REDRAW_S)
