"""Allocators that give themselves away by the stacks of their mappings.

One that has hooks makes no mapping of the program's. So if memory that is still mapped was asked
for under a function that is named like `malloc`, and that function never led to a recorded block,
it is an allocator that was not recorded.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable

from forktail.model.frames import Frame, Stack
from forktail.recording.heap.image import COLUMNS, ImageHeap

_LIVE_BYTES = COLUMNS.index("live_bytes")
_ALLOCATOR_LIBRARY = re.compile(r"lib.*malloc.*\.so")
_ALLOCATING = re.compile(
    r"malloc|(calloc|realloc|memalign|aligned_alloc)$|^operator new|^_?mi_(os|prim)_"
    r"|__rust_(alloc|realloc)|__rg_|GlobalAlloc>::|^alloc::(alloc|raw_vec)::",
    re.IGNORECASE,
)
_NO_LEAK_OF_THE_PROGRAMS = re.compile(
    r"_?Py(Object|Mem)_|pymalloc_|GC_|runtime\."  # interpreters and collectors
    r"|ffi_closure_alloc|sljit_"  # memory for generated code
)
_TASK_SCHEDULER = "libtbb.so"  # it loads libtbbmalloc for its own needs
_SYSTEM = re.compile(r"(libc|libdl|libpthread|libstdc\+\+|ld)[-.]")


def _file(frame: Frame) -> str:
    return os.path.basename(frame.module or "")


def _is_excused(frame: Frame) -> bool:
    is_own = _NO_LEAK_OF_THE_PROGRAMS.match(frame.function or "")
    return bool(is_own) or _file(frame).startswith(_TASK_SCHEDULER)


def _wrappers(heap: ImageHeap, frames: Callable[[int], Stack], suspects: set[str]) -> set[str]:
    """Those that led to a recorded block, other than one that libc made for its own needs."""
    found: set[str] = set()
    seen: set[int] = set()
    for site in heap.totals:
        locations = heap.origin(site).locations
        callers = frames(locations[-1]) if locations else ()
        if callers and not _SYSTEM.match(_file(callers[0])):
            fresh = set(locations) - seen
            seen |= fresh
            found |= suspects.intersection(f.function for each in fresh for f in frames(each))
            if found == suspects:
                break
    return found


def mapping_allocator(heap: ImageHeap, frames: Callable[[int], Stack]) -> str:
    """The name of a function or a library, or nothing."""
    if not heap.has_mappings:  # which needs none of the totals
        return ""
    suspects: dict[str, None] = {}
    for site, row in heap.mapping_totals.items():
        if row[_LIVE_BYTES] <= 0:
            continue
        stack = [f for each in heap.origin(site).locations for f in reversed(frames(each))]
        if not stack or any(map(_is_excused, stack)):
            continue
        if _ALLOCATOR_LIBRARY.match(_file(stack[-1])):
            return _file(stack[-1])
        functions = (frame.function or "" for frame in stack)
        suspects.update(dict.fromkeys(filter(_ALLOCATING.search, functions)))
    wrappers = _wrappers(heap, frames, set(suspects)) if suspects else set()
    return next((name for name in suspects if name not in wrappers), "")
