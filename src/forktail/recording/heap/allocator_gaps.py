"""The gaps of a process whose heap is recorded, but not all that it allocates."""

from __future__ import annotations

from forktail.model.gaps import Gap
from forktail.model.processes import Process, process_index
from forktail.recording.heap.hidden_allocators import hidden_allocator_gap
from forktail.recording.heap.image import ImageHeap
from forktail.recording.heap.mapping_allocators import mapping_allocator
from forktail.recording.heap.origins import Origins
from forktail.recording.stacks.names import Names

_SKIP = "or leave the process out with --skip"
_EXPLANATIONS = {
    "function": (
        "unknown-function",
        "it uses {}, which forktail cannot follow, so leaks may be missing and none is certain",
        f"upgrade forktail, or build it without that call, {_SKIP}",
    ),
    "unvisited": (
        "unknown-function",
        "its {} cannot be followed without mi_heap_visit_blocks",
        f"link with -Wl,-u,mi_heap_visit_blocks, {_SKIP}",
    ),
    "allocator": (
        "unknown-allocator",
        "it uses an allocator that forktail does not know ({}), whose blocks were not recorded",
        f"build it with malloc, or mark the blocks with FORKTAIL_ALLOC, {_SKIP}",
    ),
    "python": (
        "python-allocator",
        "Python's objects came from an allocator that forktail cannot follow ({})",
        f"set PYTHONMALLOC=pymalloc or malloc, and stop tracemalloc before an attach, {_SKIP}",
    ),
    "python-mimalloc": (
        "python-allocator",
        "Python's objects are missing, since they came from its own {}, as in every free-threaded "
        "build",
        f"use a build with the GIL and unset PYTHONMALLOC, {_SKIP}",
    ),
    "pool": (
        "library-pool",
        "its {} keeps a library's pool in use, which hides the leaks in it",
        f"unset that variable, {_SKIP}",
    ),
}


def allocator_gaps(process: Process, heap: ImageHeap, names: Names, origins: Origins) -> list[Gap]:
    found: dict[str, list[str]] = {}
    for name, kind in sorted(heap.unknown.items()):
        if name == "mi_heap_destroy":  # hooked, so noted only if the heap's blocks cannot be listed
            kind = "unvisited"
        elif kind == "python" and name.startswith("mimalloc"):
            kind = "python-mimalloc"
        found.setdefault(kind if kind in _EXPLANATIONS else "allocator", []).append(name)
    hidden = hidden_allocator_gap(process, heap, names.allocator)
    if heap.has_allocator("FORKTAIL_ALLOC"):  # the program has taken that upon itself
        found.pop("allocator", None)
    elif not hidden and "allocator" not in found:
        sign = mapping_allocator(heap, process_index(process.id), origins)
        found |= {"allocator": [sign]} if sign else {}
    gaps = [hidden] if hidden else []
    for kind, culprits in found.items():
        code, reason, remedy = _EXPLANATIONS[kind]
        gaps.append(Gap(process.id, "heap", code, None, reason.format(", ".join(culprits)), remedy))
    return gaps
