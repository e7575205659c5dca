"""Allocators that a stripped executable has built in, and that the agent could not find.

Their memory passes for the program's own mappings, so only a process with large ones is looked at.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable

from forktail.model.gaps import Gap
from forktail.model.processes import Process
from forktail.recording.heap.image import ImageHeap

_SIGNS = {
    "jemalloc": (b"<jemalloc>: Error in munmap", 2 << 20),
    "mimalloc": (b"mimalloc: warning: ", 32 << 20),
}
"""One of each one's messages, and the least that it maps once it is used."""


def built_in_allocator(path: str) -> str:
    """Of an executable that has no symbol table; else nothing."""
    from forktail.symbols.elf import ElfError, ElfFile

    with contextlib.suppress(OSError, ElfError), contextlib.closing(ElfFile(path)) as file:
        constants = None if file.section(".symtab") else file.section(".rodata")
        data = file.read(constants.offset, constants.size) if constants else b""
        return next((name for name, (message, _) in _SIGNS.items() if message in data), "")
    return ""


def hidden_allocator_gap(
    process: Process, heap: ImageHeap, look_up: Callable[[str], str]
) -> Gap | None:
    least = min(size for _, size in _SIGNS.values())
    if not process.exe or all(sample.mapped_bytes < least for sample in heap.samples):
        return None
    name = look_up(process.exe)
    rows = zip(heap.mapping_totals.allocations, heap.mapping_totals.allocated_bytes, strict=True)
    sizes = (size // count for count, size in rows if count)
    if name not in _SIGNS or max(sizes, default=0) < _SIGNS[name][1]:
        return None
    reason = f"it has {name} built in and is stripped, so that allocator's blocks were not recorded"
    remedy = "record a build that has its symbol table, or leave the process out with --skip"
    return Gap(process.id, "heap", "stripped-allocator", None, reason, remedy)
