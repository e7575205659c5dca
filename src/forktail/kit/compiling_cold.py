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
    """,
    "collector": """
        arch/*/calling.c attach/* base/messages.c base/options.c base/procfs.c
        base/recording_folder.c cpu/self_tracers.c front/* heap/leak_rules.c heap/mistakes.c
        heap/resident.c images/images.c images/leftovers.c images/listener.c images/modules.c
        images/questions.c images/scanning.c inject/* launch/* main.c output/kernel_names.c
        perf/cpus.c ptrace/finisher_place.c ptrace/seccomp.c python/interpreters.c python/paths.c
        send/alarms.c send/dial.c send/requests.c send/settings.c send/unsent.c session/*
        tracing/expression.c tracing/filters.c
        tracing/types.c tree/* unwind/elf_file.c unwind/elf_symbols.c unwind/offered.c
        unwind/remapped.c
    """,
    "common": """
        bpf.c call.c description.c filter_bind.c python_layout.c remainder.c resume.c
    """,
}
# One command can have only one -O, and zig would build a slower libc for -Os.
_WRAPPER = """\
#pragma clang attribute push(__attribute__((minsize)), apply_to = function)
#include "{name}"
#pragma clang attribute pop
"""


def for_size_if_cold(source: Path, native: Path, work: Path) -> Path:
    """The file to give clang, which must also have `native` among its folders of headers."""
    name = source.relative_to(native).as_posix()
    part, _, inside = name.partition("/")
    if source.suffix != ".c" or not any(fnmatchcase(inside, it) for it in _COLD[part].split()):
        return source
    wrapper, text = work / "cold" / name.replace("/", "-"), _WRAPPER.format(name=name)
    wrapper.parent.mkdir(exist_ok=True)
    wrapper.write_text(text)
    return wrapper
