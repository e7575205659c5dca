"""Which sources are compiled for size. A device has little room, and most of a kit seldom runs.

Nothing that runs for each allocation, event or sample, or for each word of a scan, belongs here.
"""

from __future__ import annotations

from fnmatch import fnmatchcase
from pathlib import Path

_COLD = {
    "agent": """
        arch/*/elf/* attach/* base/proc.c base/sandbox.c base/startup.c crash/* elf/detour.c
        elf/needed.c elf/poke.c elf/rebind.c elf/sections.c elf/symtab.c elf/versions.c errors/*
        heap/allocator.c heap/detours.c heap/library_pools.c heap/memcheck/begin.c heap/mistakes.c
        heap/refusals.c heap/unknown*.c image/caller.c image/config.c image/doorway.c image/offers.c
        image/shared_file.c lsan/* process/* scan/descriptors.c scan/kernel_held.c scan/live.c
        scan/roots.c scan/scan.c scan/signal_stack.c scan/stacks.c scan/unforked.c scan/waiters.c
        signals/* world/tracee.c world/world.c
        arch/*/heap/culprit.c arch/*/heap/imports.c heap/memcheck/strays.c lttng/call_sites.c
        lttng/connections.c
        lttng/daemon.c lttng/describe.c lttng/library.c lttng/providers.c python/probing.c
        tracing/sleepers.c unwind/jit_files.c
    """,
    "common": """
        bpf.c call.c description.c filter_bind.c python_layout.c remainder.c resume.c
    """,
}
# Most of the collector waits for the kernel, so there it is the others that are listed.
_BUSY_IN_COLLECTOR = """
    arch/*/unwind/* base/crc32.c base/maps.c base/small_libc.c base/support.c
    cpu/accounts.c cpu/cpu.c cpu/deferred.c cpu/samples.c cpu/tasks.c heap/blocks.c heap/counts.c
    heap/levels.c heap/moves.c heap/readings.c heap/sites.c heap/stacks.c heap/totals.c
    images/drain.c images/records.c output/pack*.c output/places.c perf/perf.c perf/rings.c
    python/codes.c python/match.c python/reading.c python/weave.c segments/log.c send/frames.c
    tracing/clock.c tracing/event_stacks.c tracing/fields.c tracing/filter*.c tracing/probes.c
    tracing/sources.c tracing/streams.c unwind/code_frames.c unwind/finishing.c unwind/generated.c
    unwind/golang.c unwind/memory.c unwind/narrow.c unwind/objects.c unwind/spaces.c
    unwind/steps.c unwind/walk.c
"""
# One command can have only one -O.
_WRAPPER = """\
#pragma clang attribute push(__attribute__(({attributes})), apply_to = function)
#include "{name}"
#pragma clang attribute pop
"""


def _is_cold(part: str, name: str) -> bool:
    def is_among(globs: str) -> bool:
        return any(fnmatchcase(name, each) for each in globs.split())

    return not is_among(_BUSY_IN_COLLECTOR) if part == "collector" else is_among(_COLD[part])


def for_size_if_cold(source: Path, native: Path, work: Path, in_thumb: bool) -> Path:
    """The file to give clang, which must also have `native` among its folders of headers.

    ARMv5's Thumb code is smaller and slower, and lacks instructions that the agent's assembly has.
    """
    name = source.relative_to(native).as_posix()
    part, _, inside = name.partition("/")
    if source.suffix != ".c" or not _is_cold(part, inside):
        return source
    attributes = 'minsize, target("thumb")' if in_thumb else "minsize"
    text = _WRAPPER.format(name=name, attributes=attributes)
    wrapper = work / "cold" / name.replace("/", "-")
    wrapper.parent.mkdir(exist_ok=True)
    wrapper.write_text(text)
    return wrapper
