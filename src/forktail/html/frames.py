"""Numbers a page's functions and frames, so that each name is in it once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from enum import IntEnum
from itertools import count
from typing import TypeVar

from forktail.html.payload import Data, column
from forktail.model.frames import Frame
from forktail.wording.frames import brief_name, relative
from forktail.wording.text import printable, shorten

Key = TypeVar("Key", bound=Hashable)

PRUNED = "[pruned]"
_LONGEST_NAME = 2000


class Kind(IntEnum):
    """As in `assets/stacks.js`."""

    LIBRARY, OWN, KERNEL, MARKER, PROGRAM = range(5)


def numbering(*first: Key) -> defaultdict[Key, int]:
    """Gives each new key the next number."""
    return defaultdict(count(len(first)).__next__, zip(first, count()))


def text(value: str, longest: int = _LONGEST_NAME) -> str:
    return printable(shorten(value, longest))


def _brief(name: str) -> str:
    """Empty if it is the name itself."""
    if "(" not in name and "<" not in name:
        return ""
    brief = brief_name(Frame(name, None, None, None, None))
    return "" if brief == name else text(brief)


class Frames:
    def __init__(self) -> None:
        self.files = numbering("")
        self.module_of: dict[str, str | None] = {}
        """By source file, a binary that was built from it."""
        self._modules = numbering("")
        self._functions: defaultdict[tuple[str, int, bool], int] = numbering()
        self._kinds: dict[int, Kind] = {}
        self.rows: defaultdict[tuple[int, int, int, bool, int], int] = numbering()
        """Function, file, line, whether it is inlined, and `blame.suspicion`."""
        self.pruned = self.add(PRUNED, Kind.MARKER)

    def add(self, name: str, kind: Kind, frame: Frame | None = None, suspicion: int = 0) -> int:
        module = self._modules[frame.module or ""] if frame else 0
        function = self._functions[name, module, kind == Kind.PROGRAM]
        self._kinds[function] = max(kind, self._kinds.get(function, kind))
        if not (frame and frame.file and frame.line):
            return self.rows[function, 0, 0, False, suspicion]
        self.module_of[frame.file] = frame.module
        return self.rows[function, self.files[frame.file], frame.line, frame.inlined, suspicion]

    def data(self) -> Data:
        fields = ("function", "file", "line", "inlined", "suspicion")
        return {
            "modules": list(map(text, self._modules)),
            "files": [text(relative(path)) for path in self.files],
            "functions": {
                "name": [text(name) for name, _, _ in self._functions],
                "brief": [_brief(name) for name, _, _ in self._functions],
                "module": column(module for _, module, _ in self._functions),
                "kind": column(self._kinds.values()),
            },
            "frames": dict(zip(fields, map(column, zip(*self.rows, strict=True)), strict=True)),
        }
