"""Allocators that give themselves away by the stacks of their mappings.

One that has hooks makes no mapping of the program's. So if memory that is still mapped was asked
for under a function that is named like `malloc`, and that function never led to a recorded block,
it is an allocator that was not recorded.
"""

from __future__ import annotations

import math
import os
import re

from forktail import bulk
from forktail.model.frames import Frame
from forktail.model.patterns import lazy_pattern
from forktail.recording.heap.image import ImageHeap
from forktail.recording.heap.origins import Origins

_ALLOCATOR_LIBRARY = lazy_pattern(r"lib.*malloc.*\.so")
_ALLOCATING = lazy_pattern(
    r"malloc|(calloc|realloc|memalign|aligned_alloc)$|^operator new|^_?mi_(os|prim)_"
    r"|__rust_(alloc|realloc)|__rg_|GlobalAlloc>::|^alloc::(alloc|raw_vec)::",
    re.IGNORECASE,
)
_NO_LEAK_OF_THE_PROGRAMS = lazy_pattern(
    r"_?Py(Object|Mem)_|pymalloc_|GC_|runtime\."  # interpreters and collectors
    r"|ffi_closure_alloc|sljit_"  # memory for generated code
)
_TASK_SCHEDULER = "libtbb.so"  # it loads libtbbmalloc for its own needs
_SYSTEM = lazy_pattern(r"(libc|libdl|libpthread|libstdc\+\+|ld)[-.]")


def _file(frame: Frame) -> str:
    return os.path.basename(frame.module or "")


def _is_excused(frame: Frame) -> bool:
    is_own = frame.kind != "python" and _NO_LEAK_OF_THE_PROGRAMS.match(frame.function or "")
    return bool(is_own) or _file(frame).startswith(_TASK_SCHEDULER)


def _wrappers(heap: ImageHeap, process: int, origins: Origins) -> set[str | None]:
    """The functions that led to a recorded block, other than one that libc made for itself."""
    table, stacks = origins.table, origins.as_called(process, heap.totals.site)[0]
    is_own = bulk.mapped(
        table.innermost(stacks), lambda n: not _SYSTEM.match(_file(table.frame(n)))
    )
    return {frame.function for frame in table.frames_in(bulk.take(stacks, bulk.nonzero(is_own)))}


def mapping_allocator(heap: ImageHeap, process: int, origins: Origins) -> str:
    """The name of a function or a library, or nothing."""
    if not heap.has_mappings:  # which needs none of the totals
        return ""
    mappings, suspects = heap.mapping_totals, dict[str, None]()
    sites = bulk.take(mappings.site, bulk.between(mappings.live_bytes, 1, math.inf))
    for stack, _ in origins.table.traced(origins.as_called(process, sites)[0]):
        if not stack or any(map(_is_excused, stack)):
            continue
        if _ALLOCATOR_LIBRARY.match(_file(stack[0])):
            return _file(stack[0])
        functions = (frame.function or "" for frame in reversed(stack) if frame.kind != "python")
        suspects.update(dict.fromkeys(filter(_ALLOCATING.search, functions)))
    wrappers = _wrappers(heap, process, origins) if suspects else set()
    return next((name for name in suspects if name not in wrappers), "")
