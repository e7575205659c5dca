"""Numbers a page's functions and frames, so that each name is in it once."""

from __future__ import annotations

from enum import IntEnum

from forktail.bulk import Numbering
from forktail.html.payload import Data, column
from forktail.model.frames import Frame
from forktail.model.python import short_path
from forktail.wording.frames import brief_name, relative
from forktail.wording.text import printable, shorten

PRUNED = "[pruned]"
_LONGEST_NAME = 2000


class Kind(IntEnum):
    """As in `assets/stacks.js`."""

    LIBRARY, OWN, KERNEL, MARKER, PROGRAM = range(5)


def text(value: str, longest: int = _LONGEST_NAME) -> str:
    return printable(shorten(value, longest))


def _brief(name: str) -> str:
    """Empty if it is the name itself."""
    if "(" not in name and "<" not in name:
        return ""
    brief = brief_name(Frame(name, None, None, None, None))
    return "" if brief == name else text(brief)


def _python_brief(name: str, file: str) -> str:
    return text(f"{name} ({short_path(file)})") if name == "<module>" else ""


class Frames:
    def __init__(self) -> None:
        self.files = Numbering([""])
        self.module_of: dict[str, str | None] = {}
        """By source file, a binary that was built from it."""
        self._modules = Numbering([""])
        self._functions: Numbering[tuple[str, int, bool]] = Numbering()
        self._kinds: dict[int, Kind] = {}
        self._python: set[int] = set()
        self.rows: Numbering[tuple[int, int, int, bool, int]] = Numbering()
        """Function, file, line, whether it is inlined, and `blame.suspicion`."""
        self.pruned = self.add(PRUNED, Kind.MARKER)

    def add(self, name: str, kind: Kind, frame: Frame | None = None, suspicion: int = 0) -> int:
        module = self._modules[frame.module or ""] if frame else 0
        function = self._functions[name, module, kind == Kind.PROGRAM]
        self._kinds[function] = max(kind, self._kinds.get(function, kind))
        if frame and frame.kind == "python":
            self._python.add(function)
        if not (frame and frame.file and frame.line):
            return self.rows[function, 0, 0, False, suspicion]
        self.module_of[frame.file] = frame.module
        return self.rows[function, self.files[frame.file], frame.line, frame.inlined, suspicion]

    def data(self) -> Data:
        fields = ("function", "file", "line", "inlined", "suspicion")
        modules = self._modules.keys_in_order
        return {
            "modules": list(map(text, self._modules)),
            "files": [text(relative(path)) for path in self.files],
            "functions": {
                "name": [text(name) for name, _, _ in self._functions],
                "brief": [
                    _python_brief(name, modules[module]) if number in self._python else _brief(name)
                    for number, (name, module, _) in enumerate(self._functions)
                ],
                "module": column(module for _, module, _ in self._functions),
                "kind": column(self._kinds.values()),
                "python": column(n in self._python for n in range(len(self._functions))),
            },
            "frames": dict(zip(fields, map(column, zip(*self.rows, strict=True)), strict=True)),
        }
