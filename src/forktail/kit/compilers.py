"""zig, or the user's own cross compiler."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from functools import cached_property

from forktail.errors import InputError
from forktail.kit.targets import Target

_SHOWN_LINES = 40
_ARCH_MACROS = {"__x86_64__": "x86_64", "__aarch64__": "aarch64", "__i386__": "i386"}


class Compiler:
    def __init__(self, command: Sequence[str], flags: Sequence[str] = ()) -> None:
        program = shutil.which(command[0])
        if program is None:
            raise InputError(f"{command[0]}: there is no such compiler; give --cc one on PATH")
        self.command = [os.path.abspath(program), *command[1:]]
        self.flags = list(flags)

    @property
    def is_zig(self) -> bool:
        return os.path.basename(self.command[0]) == "zig" or "ziglang" in self.command

    @property
    def is_gcc(self) -> bool:
        return not self.is_zig and "__clang__" not in self.macros

    @property
    def key(self) -> str:
        """Changes with the compiler's version and flags, and takes no run of it to find."""
        status = os.stat(self.command[0])
        # One release of zig is the same in every virtual environment.
        place = None if self.is_zig else (self.command[0], status.st_mtime_ns)
        facts = (place, status.st_size, self.command[1:], self.flags)
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:12]

    @cached_property
    def macros(self) -> list[str]:
        """Those that are defined once the target's libc and system calls are included."""
        headers = "#include <features.h>\n#include <sys/syscall.h>\n"
        text = self.run(["-E", "-dM", "-xc", "-"], "read the target's headers", headers)
        return re.findall(r"^#define (\w+)", text, re.MULTILINE)

    @property
    def target(self) -> Target:
        macros = set(self.macros)
        arch = next((name for macro, name in _ARCH_MACROS.items() if macro in macros), None)
        if "__ARM_EABI__" in macros:
            arch = "armv7" if "__ARM_PCS_VFP" in macros else "armv5"
        is_x32 = arch in ("x86_64", "aarch64") and "__ILP32__" in macros
        if arch is None or is_x32 or macros & {"__ARM_BIG_ENDIAN", "__UCLIBC__", "__BIONIC__"}:
            raise InputError(
                f"{shlex.join(self.command)} builds for a machine that has no kit; "
                "forktail kit --help lists the targets"
            )
        return Target(arch, "gnu" if "__GLIBC__" in macros else "musl")

    def run(self, arguments: Sequence[str], job: str, text: str = "") -> str:
        try:
            done = subprocess.run(
                [*self.command, *arguments, *self.flags],
                input=text,
                capture_output=True,
                errors="replace",
            )
        except OSError as error:
            raise InputError(f"{self.command[0]} cannot be run: {error.strerror}") from None
        if done.returncode:
            lines = done.stderr.splitlines()
            first = next((n for n, line in enumerate(lines) if "error" in line), 0)
            failure = InputError(f"{os.path.basename(self.command[0])} could not {job}:")
            failure.add_note("\n".join(lines[max(first - 3, 0) :][:_SHOWN_LINES]))
            raise failure
        return done.stdout


def zig_program() -> str | None:
    spec = importlib.util.find_spec("ziglang")
    if spec and spec.origin:
        return os.path.join(os.path.dirname(spec.origin), "zig")
    return shutil.which("zig")


def zig(target: Target, flags: Sequence[str] = ()) -> Compiler:
    if (program := zig_program()) is None:
        raise InputError(
            f"there is no compiler for {target}; run pip install ziglang, "
            "or name your cross compiler in forktail kit --cc"
        )
    return Compiler([program, "cc", *target.zig_flags], flags)
