"""Fills the cache: each file is built once, however many processes ask for it."""

from __future__ import annotations

import fcntl
import os
import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from forktail.errors import InputError
from forktail.installation import AGENT, COLLECTOR
from forktail.kit.cache import kits_folder
from forktail.kit.compilers import Compiler, zig
from forktail.kit.compiling import compile_agent, compile_collector
from forktail.kit.targets import Target, parse_target

_KEPT_SECONDS = 90 * 24 * 3600


def _forget_old_sources(current: Path) -> None:
    """Another installation may share the cache, so only what is long unused goes."""
    os.utime(current)
    for folder in current.parent.glob("?" * len(current.name)):
        try:
            if folder.stat().st_mtime < time.time() - _KEPT_SECONDS:
                shutil.rmtree(folder)
        except OSError:
            continue


def _folder(target: Target, compiler: Compiler) -> Path:
    try:
        folder = Path(kits_folder(create=True), f"{target}+{compiler.key}")
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(
            f"the cache for kits cannot be used: {error}; set XDG_CACHE_HOME to your own folder"
        ) from None
    return folder


def _once(path: Path, work: Path, make: Callable[[Path], object]) -> Path:
    """`make` has `work` to itself."""
    if not path.exists():
        work.mkdir(parents=True, exist_ok=True)
        with open(work / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not path.exists():
                make(draft := work / path.name)
                draft.chmod(0o755)
                draft.replace(path)
    return path


def _work(folder: Path, name: str) -> Path:
    return folder.parents[1] / "work" / folder.name / name


def _collector(target: Target, compiler: Compiler, on_compile: Callable[[str], None]) -> Path:
    def make(draft: Path) -> None:
        on_compile(f"building the collector for {target.arch}, once; it may take minutes")
        compile_collector(target, compiler, draft, draft.parent)

    folder = _folder(target, compiler)
    return _once(folder / COLLECTOR, _work(folder, "collector"), make)


def build_kit(
    name: str,
    cc: Sequence[str],
    cflags: Sequence[str],
    agent_only: bool,
    on_compile: Callable[[str], None],
) -> str:
    target = parse_target(name)
    compiler = Compiler(cc, cflags) if cc else zig(target, cflags)
    if cc and compiler.target != target:
        raise InputError(
            f"{cc[0]} builds for {compiler.target}, not {target}; give the compiler for the device"
        )

    def make_agent(draft: Path) -> None:
        on_compile(f"building the agent for {target}, once")
        compile_agent(target, compiler, draft)

    folder = _folder(target, compiler)
    _forget_old_sources(folder.parent)
    _once(folder / AGENT, _work(folder, "agent"), make_agent)
    if agent_only or (folder / COLLECTOR).exists():
        return str(folder)
    if cc or target.libc == "musl":
        _collector(target, compiler, on_compile)
    else:  # a static glibc is three times the size, and cannot look up a host's name
        musl = Target(target.arch, "musl")
        shared = _collector(musl, zig(musl, cflags), on_compile)
        _once(folder / COLLECTOR, _work(folder, "collector"), lambda d: shutil.copy(shared, d))
    return str(folder)
