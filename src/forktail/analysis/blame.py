"""Which frame of a stack a user would fix."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

from forktail import bulk
from forktail.bulk import Column
from forktail.model.frames import WRAPPER, Frame, Stack, down_to_entry, is_runtime
from forktail.model.patterns import lazy_pattern
from forktail.model.python import is_installed, is_standard
from forktail.recording.stacks.table import StackTable

_OWN_CODE = 6
_INSTALLED_PYTHON, _STANDARD_PYTHON = 4, 3
_REACH = 64
# Nested imports and recursion, as in deepcopy, put hundreds of frames below the user's line.
_PYTHON_REACH = 4096
_SYSTEM_SOURCE = lazy_pattern(
    r"^/(usr/(local/)?(include|lib|src/debug)|rustc|rust/deps)/|/\.(cargo|rustup)/|/include/c\+\+/"
    r"|/include/python\d\.\d+\w*/"
)
# How the debug files of distributions name their sources. Users build reproducibly too.
_PACKAGED_SOURCE = lazy_pattern(r"[^/]|/usr/src/|/build/")
_SYSTEM_LIBRARY = lazy_pattern(r"(/usr)?/lib(32|64)?/.*\.so")
_LOADER = lazy_pattern(r"/ld-[^/]*$")
_INTERPRETER = lazy_pattern(
    r"/(lib)?(python|pypy|node|nodejs|jvm|perl|ruby|lua|luajit|php|tcl)(-?[\d.]+[dt]?)?(\.so[\d.]*)?$"
)
# In code that is not the user's, these too only allocate on behalf of what called them.
_LIBRARY_WRAPPER = lazy_pattern(r"[Aa]llocat(e|or)|^_?Py\w*(New|NEW|Mem_)")
# Generated code, such as a dataclass's, and the scripts that pip writes to start a package.
_NO_SOURCE_OF_OURS = lazy_pattern(
    r"^[<\[]|(^/usr(/local)?|env[^/]*|/envs/[^/]*|/\.local)/bin/[^/.]*$"
)


def is_own_source(frame: Frame) -> bool:
    file = frame.file or ""
    if frame.kind == "python":
        return bool(frame.line) and _python_suspicion(frame) == _OWN_CODE
    if frame.in_interpreter or is_standard(frame.module):
        return False
    if not frame.line or _SYSTEM_SOURCE.search(file) or is_runtime(frame.module):
        return False
    return not (_PACKAGED_SOURCE.match(file) and _SYSTEM_LIBRARY.match(frame.module or ""))


@lru_cache(maxsize=1024)
def _is_interpreter(module: str | None) -> bool:
    """It may have lines, but they are not the user's, and must not outrank an extension's names."""
    return bool(_INTERPRETER.search(module or ""))


def _python_suspicion(frame: Frame) -> int:
    """Its name says nothing: a Python function does not hand out blocks for its caller to free."""
    # The second is `python -c`, by which multiprocessing starts its workers: no place to look.
    if is_standard(frame.module) or (frame.function, frame.module) == ("<module>", "<string>"):
        return _STANDARD_PYTHON
    is_others = is_installed(frame.module) or _NO_SOURCE_OF_OURS.search(frame.module or "<")
    return _INSTALLED_PYTHON if is_others else _OWN_CODE


def suspicion(frame: Frame) -> int:
    """From 0 to 6: the user's own source before a library, and in each, a wrapper last.

    A library's Python lines come between the two, since they say more than its native names.
    """
    if frame.kind == "python":
        return _python_suspicion(frame)
    if is_runtime(frame.module):
        return 0
    name = (frame.function or "").partition("(")[0]
    is_wrapper = bool(WRAPPER.search(name)) and not frame.keeps_blocks
    if is_own_source(frame) and not _is_interpreter(frame.module):
        return _OWN_CODE - is_wrapper
    return 2 - (is_wrapper or bool(_LIBRARY_WRAPPER.search(name)))


def _is_library_python(frame: Frame) -> bool:
    return frame.kind == "python" and _python_suspicion(frame) != _OWN_CODE


def _highest(stack: Stack, rank: Callable[[Frame], int]) -> int:
    stack = down_to_entry(stack)

    def within(reach: int) -> int:
        ranks = list(map(rank, stack[:reach]))
        return ranks.index(max(ranks)) if ranks else 0

    near = within(_REACH)
    goes_on = len(stack) > _REACH and _is_library_python(stack[near])
    return within(_PYTHON_REACH) if goes_on else near


def blamed(stack: Stack) -> int:
    """The innermost frame that is the user's own code and more than a wrapper, as far as any is."""
    return _highest(stack, suspicion)


def at_fault(stack: Stack) -> int:
    """As `blamed`, for a crash or a stray access, of which a wrapper is as capable as any."""
    return _highest(stack, lambda frame: (suspicion(frame) + 1) // 2)


def blame_all(table: StackTable, stacks: Column) -> tuple[Column, Column]:
    """For each, the stack from the blamed frame down to the entry, and what `blamed` gives."""
    return blame_trimmed(table, table.down_to_entry(stacks))


def blame_trimmed(table: StackTable, stacks: Column) -> tuple[Column, Column]:
    """As `blame_all`, for stacks that already end at their entry."""
    ranks = table.by_frame(suspicion)
    found, depths = table.tree.highest(stacks, ranks, _OWN_CODE, _REACH)
    frames = table.innermost(found)
    rows = bulk.grouped(frames).rows_where(lambda row: _is_library_python(table.frame(frames[row])))
    if len(rows):
        further = table.tree.highest(bulk.take(stacks, rows), ranks, _OWN_CODE, _PYTHON_REACH)
        found, depths = bulk.wide(found), bulk.wide(depths)
        bulk.put(found, rows, further[0])
        bulk.put(depths, rows, further[1])
    return found, depths


def is_in_loader(frame: Frame) -> bool:
    return bool(_LOADER.search(frame.module or ""))
