"""Which frame of a stack a user would fix."""

from __future__ import annotations

import re
from functools import lru_cache

from forktail.bulk import Column
from forktail.model.frames import WRAPPER, Frame, Stack, down_to_entry, is_runtime
from forktail.recording.stacks.table import StackTable

_OWN_CODE = 4
_REACH = 64
_SYSTEM_SOURCE = re.compile(
    r"^/(usr/(local/)?(include|lib|src/debug)|rustc|rust/deps)/|/\.(cargo|rustup)/|/include/c\+\+/"
)
# How the debug files of distributions name their sources. Users build reproducibly too.
_PACKAGED_SOURCE = re.compile(r"[^/]|/usr/src/|/build/")
_SYSTEM_LIBRARY = re.compile(r"(/usr)?/lib(32|64)?/.*\.so")
_LOADER = re.compile(r"/ld-[^/]*$")
_INTERPRETER = re.compile(
    r"/(lib)?(python|pypy|node|nodejs|jvm|perl|ruby|lua|luajit|php|tcl)(-?[\d.]+[dt]?)?(\.so[\d.]*)?$"
)
# In code that is not the user's, these too only allocate on behalf of what called them.
_LIBRARY_WRAPPER = re.compile(r"[Aa]llocat(e|or)|^_?Py\w*(New|NEW|Mem_)")


def is_own_source(frame: Frame) -> bool:
    file = frame.file or ""
    if not frame.line or _SYSTEM_SOURCE.search(file) or is_runtime(frame.module):
        return False
    return not (_PACKAGED_SOURCE.match(file) and _SYSTEM_LIBRARY.match(frame.module or ""))


@lru_cache(maxsize=1024)
def _is_interpreter(module: str | None) -> bool:
    """It may have lines, but they are not the user's, and must not outrank an extension's names."""
    return bool(_INTERPRETER.search(module or ""))


def suspicion(frame: Frame) -> int:
    """From 0 to 4: the user's own source before a library, and in each, a wrapper last."""
    if is_runtime(frame.module):
        return 0
    name = (frame.function or "").partition("(")[0]
    is_wrapper = bool(WRAPPER.search(name)) and not frame.keeps_blocks
    if is_own_source(frame) and not _is_interpreter(frame.module):
        return _OWN_CODE - is_wrapper
    return 2 - (is_wrapper or bool(_LIBRARY_WRAPPER.search(name)))


def blamed(stack: Stack) -> int:
    """The innermost frame that is the user's own code and more than a wrapper, as far as any is."""
    ranks = list(map(suspicion, down_to_entry(stack)[:_REACH]))
    return ranks.index(max(ranks)) if ranks else 0


def at_fault(stack: Stack) -> int:
    """As `blamed`, for a crash or a stray access, of which a wrapper is as capable as any."""
    ranks = [(suspicion(frame) + 1) // 2 for frame in down_to_entry(stack)[:_REACH]]
    return ranks.index(max(ranks)) if ranks else 0


def blame_all(table: StackTable, stacks: Column) -> tuple[Column, Column]:
    """For each, the stack from the blamed frame down to the entry, and what `blamed` gives."""
    return blame_trimmed(table, table.down_to_entry(stacks))


def blame_trimmed(table: StackTable, stacks: Column) -> tuple[Column, Column]:
    """As `blame_all`, for stacks that already end at their entry."""
    return table.tree.highest(stacks, table.by_frame(suspicion), _OWN_CODE, _REACH)


def is_in_loader(frame: Frame) -> bool:
    return bool(_LOADER.search(frame.module or ""))
