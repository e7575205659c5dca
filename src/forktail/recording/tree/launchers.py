"""Programs that run another inside their own process, where the kernel sees no exec."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from forktail.recording.load.tasks import ImageStart
from forktail.recording.tree.executables import is_loader
from forktail.recording.tree.nodes import NAME_LIMIT

_EMULATOR = re.compile(
    r"qemu-(aarch64|alpha|arm|cris|hexagon|hppa|i386|loongarch|m68k|microblaze|mips|nios2|or1k|ppc"
    r"|riscv|s390x|sh4|sparc|x86_64|xtensa)\w*(-static)?|box(64|86)|FEX(Interpreter|Loader)?"
)
_VALGRIND = re.compile(r"[\w-]+-(amd64|x86|arm|arm64)-linux")


def launcher_kind(exe: str | None) -> str:
    """One of "loader", "emulator" and "valgrind", or ""."""
    name = os.path.basename(exe or "")
    if _EMULATOR.fullmatch(name):
        return "emulator"
    if _VALGRIND.fullmatch(name):
        return "valgrind"
    return "loader" if is_loader(exe or "") else ""


def names_launcher(title: str) -> bool:
    """The kernel's copy of the arguments starts with the launcher, or with valgrind's starter."""
    return bool(launcher_kind(title)) or os.path.basename(title).startswith("valgrind")


def hosted_name(image: ImageStart) -> str:
    """The name of the program that an agent is in, if a launcher loaded that; otherwise ""."""
    if not (kind := launcher_kind(image.exe)) or not image.argv:
        return ""
    given, first = (os.path.basename(path) for path in (image.path, image.argv[0]))
    is_launchers = given[:NAME_LIMIT] == image.name or launcher_kind(image.path)
    if kind == "emulator" and (is_launchers or launcher_kind(first)):
        return ""  # the agent is in the emulator itself
    return first if is_launchers else given


def possible_guests(argv: Sequence[str]) -> list[str]:
    """Each launcher has options of its own, some with values, so any word may be the program."""
    words = [word for word in argv[1:] if not word.startswith("-")]
    return [*words, *map(os.path.basename, words)]
