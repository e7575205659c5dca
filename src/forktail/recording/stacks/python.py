"""The frames of Python's functions, and the gaps of interpreters whose frames could not be read."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from forktail.model.frames import Frame, Stack
from forktail.model.gaps import Gap, explain
from forktail.model.python import is_interpreter_code, is_interpreter_file
from forktail.recording.load.contents import Contents

_WITH_BARE_NAMES = 0x030A
_LOOP = "Python/ceval.c"


def python_frame(contents: Contents, offset: int, qualified: dict[str, str]) -> Frame:
    number, line = divmod(offset, 1 << 32)
    file, name, _ = contents.python_functions.get(number) or (None, None, 0)
    return Frame(qualified.get(str(number), name), file, line or None, file, None, kind="python")


class InterpreterCode:
    """`named` gives the function and the file of each frame that is known in a binary."""

    def __init__(self, contents: Contents, named: Callable[[int], Iterable[Sequence[Any]]]) -> None:
        self._contents = contents
        self._named = named
        self._sources = cache(self._find_sources)

    def _find_sources(self, binary: int) -> str | None:
        named = self._named(binary)
        files = (file for name, file, *_ in named if file and (name or "").startswith("_PyEval_"))
        loops = (path for path in map(os.path.normpath, files) if path.endswith(_LOOP))
        return next((path.removesuffix(_LOOP) for path in loops), None)

    def marked(self, binary: int, frames: Stack) -> Stack:
        """The native frames of one location, with `in_interpreter` set if they are CPython's."""
        host = frames[-1]  # what is inlined goes with it
        if is_interpreter_file(host.module) or (
            any(each.binary == binary for each in self._contents.interpreters)
            and is_interpreter_code(host, self._sources(binary))
        ):
            return tuple(replace(each, in_interpreter=True) for each in frames)
        return frames


def new_qualified_names(contents: Contents, known: dict[str, str]) -> dict[str, str]:
    """By function. One that keeps its bare name is there too, so that it always reads the same."""
    if contents.machine.is_elsewhere:  # this machine's file of that name is another
        return {}
    if not any(each.version >> 16 == _WITH_BARE_NAMES for each in contents.interpreters):
        return {}
    by_file: dict[str, dict[tuple[str, int], str]] = {}
    for number, it in contents.python_functions.items():
        if str(number) not in known and "." not in it.name:
            by_file.setdefault(it.file, {})[it.name, it.first_line] = str(number)
    if not by_file:
        return {}
    from forktail.symbols.qualified import qualified_names

    names, end_ns = {}, (contents.ended or contents.last_ns) + contents.epoch_ns
    for file, wanted in by_file.items():
        found = qualified_names(file, wanted, end_ns)
        names |= {number: found.get(each, each[0]) for each, number in wanted.items()}
    return names


def interpreter_gaps(contents: Contents) -> list[Gap]:
    gaps = []
    for it in sorted(each for each in contents.interpreters if each.problem):
        path = file.path if (file := contents.binaries.get(it.binary)) else ""
        version = f" (Python {it.version >> 24}.{it.version >> 16 & 0xFF})" * bool(it.version)
        gaps.append(explain(None, "symbols", it.problem, None, f"{path}{version}".strip()))
    return gaps
