"""Compiles the installed sources, as the CMakeLists.txt files do and with the same flags."""

from __future__ import annotations

import struct
from pathlib import Path

from forktail.installation import native_file
from forktail.kit.cache import SOURCES_ID
from forktail.kit.compilers import Compiler
from forktail.kit.compiling_cold import for_size_if_cold
from forktail.kit.targets import Target

_INIT_FIRST = "-Wl,-z,initfirst"
# The second is what its linker does anyway.
_UNKNOWN_TO_ZIG = (_INIT_FIRST, "-Wl,-z,noseparate-code")
# A device has little room, and clang's -O2 is lavish. What must be fast is inlined by request.
_THRIFT_FOR_CLANG = (
    *("-fno-unroll-loops", "-fno-vectorize", "-fno-slp-vectorize"),
    *("-mllvm", "-inlinedefault-threshold=75"),  # -inline-threshold would hold for cold code too
)
_WITHOUT_OUTLINING = ("-mllvm", "-enable-machine-outliner=never")
"""It would add frames to the agent's own."""
# Given to zig itself, it would build another libc, whose memcpy goes by bytes.
_FOR_SIZE = ("-Xclang", "-Os")
_WITHOUT_UNWIND_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
# For -fomit-frame-pointer, zig would compile its libc once more.
_WITHOUT_FRAME_POINTERS = ("-Xclang", "-mframe-pointer=none")
_PT_DYNAMIC, _DT_FLAGS_1, _DF_1_INITFIRST = 2, 0x6FFFFFFB, 0x20


def _flags(folders: list[Path], compiler: Compiler) -> list[str]:
    flags = []
    for path in (folder / f"{step}.flags" for step in ("compile", "link") for folder in folders):
        for line in path.read_text().splitlines() if path.exists() else []:
            if line.startswith("-") or (line.startswith("gcc: ") and compiler.is_gcc):
                flags.append(line.removeprefix("gcc: "))
    return flags


def _is_for_size(compiler: Compiler) -> bool:
    return not compiler.is_gcc and not any(flag.startswith("-O") for flag in compiler.flags)


def _arguments(part: str, target: Target, compiler: Compiler, work: Path) -> list[str]:
    native = Path(native_file(SOURCES_ID)).parent
    own = [native / part, native / part / "arch" / target.folder]
    common = [native / "common", native / "common/arch" / target.folder]
    sources = [
        path
        for top, arch in (own, common)
        for path in sorted(top.rglob("*.[cS]"))
        if path.relative_to(top).parts[0] != "arch" or path.is_relative_to(arch)
    ]
    if _is_for_size(compiler):
        in_thumb = part == "collector" and target.arch == "armv5"
        sources = [for_size_if_cold(path, native, work, in_thumb) for path in sources]
    return [
        *("-std=gnu11", "-O2", "-Wall", "-Wextra", "-D_GNU_SOURCE"),
        *("-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"),
        *([] if "-g" in compiler.flags else ["-s"]),
        *(_WITHOUT_UNWIND_TABLES if part == "collector" and "-g" not in compiler.flags else ()),
        *(() if compiler.is_gcc else _THRIFT_FOR_CLANG),
        *(_WITHOUT_OUTLINING if part == "agent" and not compiler.is_gcc else ()),
        *(_FOR_SIZE if part == "collector" and _is_for_size(compiler) else ()),
        *(f"-I{folder}" for folder in (*own, native / "include", *common, native)),
        *map(str, sources),
        *_flags(own, compiler),
    ]


def _set_init_first(path: Path) -> None:
    """Adds the bit to DT_FLAGS_1, which `-z now` has made."""
    data = bytearray(path.read_bytes())
    is_wide = data[4] == 2
    table, entry_size, count = struct.unpack_from("<32xQ14xHH" if is_wide else "<28xI10xHH", data)
    tag = struct.Struct("<QQ" if is_wide else "<II")
    for header in range(table, table + entry_size * count, entry_size):
        kind, start, size = struct.unpack_from("<I4xQ16xQ" if is_wide else "<II8xI", data, header)
        for at in range(start, start + size, tag.size) if kind == _PT_DYNAMIC else ():
            name, value = tag.unpack_from(data, at)
            if name == _DT_FLAGS_1:
                tag.pack_into(data, at, name, value | _DF_1_INITFIRST)
    path.write_bytes(data)


def compile_agent(target: Target, compiler: Compiler, output: Path) -> None:
    wanted = ["-shared", "-fPIC", *_arguments("agent", target, compiler, output.parent)]
    if compiler.is_zig and target.arch == "aarch64":  # on x86 the unwind tables would grow by more
        wanted += _WITHOUT_FRAME_POINTERS
    arguments = [a for a in wanted if not (compiler.is_zig and a in _UNKNOWN_TO_ZIG)]
    compiler.run([*arguments, "-o", str(output)], f"build the agent for {target}")
    if _INIT_FIRST in wanted and _INIT_FIRST not in arguments:
        _set_init_first(output)


def compile_collector(target: Target, compiler: Compiler, output: Path, headers: Path) -> None:
    """`headers` keeps its place from one build to the next, so that zig can reuse its objects."""
    calls = {macro.removeprefix("__NR_") for macro in compiler.macros if macro.startswith("__NR_")}
    calls = {name for name in calls if name.islower()} - {"syscalls", "arch_specific_syscall"}
    # A 32-bit musl's headers have renamed some.
    table = "".join(f'[__NR_{n}] = "{n.removesuffix("_time32")}",\n' for n in sorted(calls))
    (headers / "syscall_names.h").write_text(table)
    arguments = ["-static", f"-I{headers}", *_arguments("collector", target, compiler, headers)]
    if compiler.is_zig and target.libc == "musl":
        arguments += ["-DFORKTAIL_SMALL_LIBC"]
        arguments += [] if "-g" in compiler.flags else _WITHOUT_FRAME_POINTERS
    compiler.run([*arguments, "-o", str(output)], f"build the collector for {target.arch}")
