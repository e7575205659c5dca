"""Fuzzes the decoder and the metadata parsers, guided by coverage, with the C under ASan and UBSan.

What it learns, and any input that fails, is kept in build/fuzz.
"""

import argparse
import importlib.util
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
TARGETS = ("decoder", "tsdl", "ctf2")


def build(folder):
    library = folder / "_decoder.so"
    flags = ["-shared", "-fPIC", "-O1", "-g", "-DPy_LIMITED_API=0x030b0000"]
    flags += ["-fsanitize=address,undefined,fuzzer-no-link", "-fno-sanitize-recover=all"]
    sources = sorted((HERE.parent / "native/decoder").glob("*.c"))
    include = sysconfig.get_path("include")
    subprocess.run(["clang", *flags, "-I", include, *sources, "-lm", "-o", library], check=True)
    return library


def environment():
    """Python's own allocator would hide overruns from ASan, and it frees little at exit."""
    packages = Path(importlib.util.find_spec("atheris").origin).parent.parent
    return os.environ | {
        "LD_PRELOAD": str(packages / "asan_with_fuzzer.so"),
        "ASAN_OPTIONS": "detect_leaks=0:quarantine_size_mb=8:malloc_context_size=0",
        "PYTHONMALLOC": "malloc",
        "PYTHONHASHSEED": "0",
        "OPENBLAS_NUM_THREADS": "1",
    }


def fuzz(target, library, arguments):
    kept = arguments.output / target
    kept.mkdir(parents=True, exist_ok=True)
    memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="forktail-fuzz-", dir=memory) as folder:
        options = [f"-seed={arguments.seed}", "-max_len=8192", "-timeout=20", "-rss_limit_mb=1024"]
        options += ["-malloc_limit_mb=64", f"-artifact_prefix={kept}-", "-print_final_stats=1"]
        options += ["-detect_leaks=0"]
        if arguments.replay:
            options += [arguments.replay]
        elif arguments.runs:
            options += [f"-runs={arguments.runs}", f"{folder}/seeds"]
        else:
            options += [f"-max_total_time={arguments.seconds}", kept, f"{folder}/seeds"]
        command = [sys.executable, HERE / "worker.py", target, library, folder, *options]
        return subprocess.call(command, env=environment())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"some of: {', '.join(TARGETS)}")
    parser.add_argument("--seconds", type=int, default=600, help="for each target")
    parser.add_argument("--runs", type=int, help="try this many inputs, from the seeds alone")
    parser.add_argument("--seed", type=int, default=0, help="0 takes a random one")
    parser.add_argument("--replay", metavar="FILE", help="try only this input")
    parser.add_argument("--output", type=Path, default=HERE.parent / "build/fuzz")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(TARGETS):
        parser.error(f"there is no target called {unknown.pop()}")
    if not shutil.which("clang"):
        sys.exit("fuzzing needs clang")
    with tempfile.TemporaryDirectory(prefix="forktail-fuzz-") as folder:
        library = build(Path(folder))
        for target in arguments.targets or TARGETS:
            if fuzz(target, library, arguments):
                sys.exit(f"{target} failed; try the input again with --replay")
            print(f"{target} passed", flush=True)


if __name__ == "__main__":
    main()
