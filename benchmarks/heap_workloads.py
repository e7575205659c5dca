"""The programs that the heap is measured on: those of every benchmark, and five of other kinds."""

from __future__ import annotations

import shutil
import subprocess

from harness import HERE, Bench, Command, workloads

_CXX = ["g++", "-O2", "-g", "-pthread"]
_BUILT = {
    "large heap": ("cache.cpp", _CXX),
    "many stacks": ("descent.cpp", _CXX),
    "threaded server": ("server.cpp", _CXX),
    "Rust": ("words.rs", ["rustc", "-O", "-g"]),
}


def heap_workloads(bench: Bench) -> dict[str, Command]:
    found = workloads(bench)
    for name, (file, compiler) in _BUILT.items():
        source = HERE / "workloads" / file
        program = bench.folder / source.stem
        if not shutil.which(compiler[0]):
            print(f"{name} is left out: {compiler[0]} is not installed")
            continue
        if not program.exists():
            subprocess.run([*compiler, source, "-o", program], check=True)
        found[name] = [program]
    makefile, sources = HERE / "workloads" / "build.mk", HERE / "programs"
    found["make -j"] = ["make", "-sBj4", "-f", makefile, f"VPATH={sources}"]
    return found
