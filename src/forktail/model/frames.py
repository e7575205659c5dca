"""Frames and stacks."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

FrameKind = Literal["native", "python", "kernel", "generated", "syscall", "marker"]
"""A marker is no call. It stands for something that a view has to show, such as a cut."""

KERNEL, GENERATED, SYSCALL = "[kernel]", "[generated]", "[syscall]"
"""The modules of frames that are in no file."""
PYTHON = "[python]"
"""The binary that a recording has Python's locations in. Such a frame's module is its file."""
FRAME_KINDS: dict[str | None, FrameKind] = {
    KERNEL: "kernel",
    GENERATED: "generated",
    SYSCALL: "syscall",
}

WRAPPER = re.compile(
    r"(m|c|re)alloc|(^|_|::)alloc$|strn?dup|memdup|^(__rust|__rdl|std::|alloc::|core::)",
    re.IGNORECASE,
)
"""xmalloc, g_strdup, sqlite3Malloc, ngx_alloc: they leak only on somebody's behalf."""
_RUNTIME = r"/(ld-[^/]*|lib(c|m|dl|pthread|gcc_s|stdc\+\+|c\+\+|c\+\+abi))[.-][^/]*$"


@dataclass(frozen=True, slots=True)
class Frame:
    """One call. `offset` is the address of the call in `module`, as addr2line takes it."""

    function: str | None
    file: str | None
    line: int | None
    module: str | None
    offset: int | None
    inlined: bool = False
    symbol: str | None = None
    """The linker's (mangled) name, where it differs from `function`."""
    entry: int | None = None
    """Where the function starts, if it has no name but has unwind tables."""
    kind: FrameKind = field(default="native", compare=False)
    keeps_blocks: bool = field(default=False, compare=False, repr=False)
    """Its name is that of an allocation wrapper, but its type shows that it is none."""
    in_interpreter: bool = field(default=False, compare=False, repr=False)
    """It is CPython's own native code, which is folded away where a stack has Python's frames."""


Stack = tuple[Frame, ...]
"""Innermost frame first."""


@lru_cache(maxsize=1024)
def is_runtime(module: str | None) -> bool:
    """Whether it is the loader, or a library of C or C++ themselves."""
    return bool(module and re.search(_RUNTIME, module) and not module.endswith(".py"))


def marker(name: str) -> Frame:
    return Frame(name, None, None, None, None, kind="marker")


TRUNCATED = marker("[truncated]")

_STARTERS = frozenset(
    {"_start", "__libc_start_main", "__libc_start_call_main", "start_thread", "clone", "clone3"}
)
_DEEPEST_MAIN = 6

Descent = tuple[int, bool]
"""On the way down a stack: how many frames have passed, and whether all were start-up code."""
OUTSIDE: Descent = 0, True
_INSIDE: Descent = _DEEPEST_MAIN, False


def descend(so_far: Descent, frame: Frame) -> tuple[Descent, bool]:
    """Also whether the frames above this one are only libc's way to main or a thread's function."""
    depth, is_starting = so_far
    if frame.kind == "python":  # no `main` inside it is the entry
        return _INSIDE, is_starting
    if frame.function == "main" and depth < _DEEPEST_MAIN:
        return (depth + 1, False), True
    is_nameless_starter = frame.function is None and (
        not depth or "/libc.so" in (frame.module or "")
    )
    is_starter = is_nameless_starter or frame.function in _STARTERS
    return (min(depth + 1, _DEEPEST_MAIN), is_starting and is_starter), is_starting


def down_to_entry(stack: Stack) -> Stack:
    """Without the frames by which libc reaches main or a thread's function."""
    so_far, end = OUTSIDE, len(stack)
    for index in reversed(range(len(stack))):
        so_far, is_entry = descend(so_far, stack[index])
        end = index + 1 if is_entry else end
        if so_far == _INSIDE:
            break
    return stack[:end]
