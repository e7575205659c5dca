"""Compiles generated programs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .statements import Program
from .writer import write

HERE = Path(__file__).parent
# Preloaded, so that one executable serves every tool, and its RPATH chooses their release.
LIBRARIES = {
    "jemalloc": "libjemalloc.so",
    "tcmalloc": "libtcmalloc_minimal.so",
    "mimalloc": "libmimalloc.so",
}
# Without built-ins the compiler removes no allocation. A local may be set and then abandoned.
_FLAGS = ("-g0", "-fno-builtin", "-pipe", "-Wno-unused", "-Wno-unused-parameter")

Compile = Callable[..., Path]
"""As the tests' `build` fixture: takes a source, flags and `name`, and returns what it made."""


@dataclass(frozen=True)
class Built:
    program: Program
    command: tuple[str, ...]

    @property
    def preload(self) -> str:
        return LIBRARIES.get(self.program.allocator, "")


def build_program(program: Program, folder: Path, compile: Compile) -> Built:
    """The source goes into `folder`."""
    plugin = compile(str(HERE / "plugin.c"), "-O2", "-shared", "-fPIC", name="plugin.so")
    flags = (program.level, *_FLAGS, f"-I{HERE}")
    runtime = compile(str(HERE / "runtime.c"), "-c", *flags, name=f"runtime{program.level}.o")
    source, text = folder / f"{program.name}.c", write(program)
    if not source.exists() or source.read_text() != text:
        source.write_text(text)
    executable = compile(str(source), str(runtime), *flags, name=program.name)
    return Built(program, (str(executable), str(plugin)))
