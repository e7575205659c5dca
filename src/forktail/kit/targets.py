"""The machines that a kit can be built for, and their names."""

from __future__ import annotations

import re
from typing import NamedTuple

from forktail.errors import InputError

_OLDEST_GLIBC = "2.17"
_ANY_ARMV7 = "baseline-neon-d32"  # every board has this much
THUMB_FLAGS = ("-mthumb", "-Xclang", "-target-feature", "-Xclang", "+thumb-mode")
"""zig undoes all of -mthumb but its macro, and cannot build its own libraries with thumb_mode."""


class _Architecture(NamedTuple):
    spellings: str
    folder: str
    zig_name: str
    zig_abi: str = ""
    zig_cpu: str = "baseline"


_ARCHITECTURES = {
    "x86_64": _Architecture("x86_64|amd64|x64", "x86_64", "x86_64"),
    "aarch64": _Architecture("aarch64|arm64", "aarch64", "aarch64"),
    "i386": _Architecture("i[3-6]86|x86", "i386", "x86", zig_cpu="i686"),
    "armv5": _Architecture("armv5[a-z]*|armel", "arm", "arm", "eabi", "arm926ej_s"),
    "armv7": _Architecture(
        "armv7[a-z]*|armv8l|thumbv7[a-z]*|armhf", "arm", "arm", "eabihf", _ANY_ARMV7
    ),
}
NAMES = [f"{arch}-{libc}" for arch in _ARCHITECTURES for libc in ("gnu", "musl")]


class Target(NamedTuple):
    arch: str
    libc: str

    def __str__(self) -> str:
        return f"{self.arch}-{self.libc}"

    @property
    def folder(self) -> str:
        """Its name below the sources' `arch` folders."""
        return _ARCHITECTURES[self.arch].folder

    @property
    def zig_flags(self) -> list[str]:
        arch = _ARCHITECTURES[self.arch]
        version = f".{_OLDEST_GLIBC}" if self.libc == "gnu" else ""
        triple = f"{arch.zig_name}-linux-{self.libc}{arch.zig_abi}{version}"
        thumb = THUMB_FLAGS if self.arch == "armv7" else ()
        return ["-target", triple, f"-mcpu={arch.zig_cpu}", *thumb]


def parse_target(text: str) -> Target:
    """Takes ARCH-LIBC, a bare ARCH, which means glibc, or a compiler's triple."""
    first, *rest = text.strip().lower().replace("x86-64", "x86_64").split("-")
    last = rest[-1] if rest else "linux"
    ending = re.fullmatch(r"(gnu|glibc|musl|linux)(eabi|eabihf)?", last)
    arch = next((n for n, a in _ARCHITECTURES.items() if re.fullmatch(a.spellings, first)), None)
    if ending and ending[2] and (first == "arm" or arch in ("armv5", "armv7")):
        # The calling convention decides: ARMv5 code runs on any later processor.
        arch = "armv5" if ending[2] == "eabi" else None if arch == "armv5" else "armv7"
    elif ending and ending[2]:
        arch = None
    if not (arch and ending):
        raise InputError(f"{text!r} is not a target; give one of {', '.join(NAMES)}")
    return Target(arch, "musl" if ending[1] == "musl" or "alpine" in rest else "gnu")
