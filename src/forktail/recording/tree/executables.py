"""Why the agent did not start in an executable."""

from __future__ import annotations

import os
import re
import stat
import struct
from collections.abc import Sequence
from itertools import takewhile

from forktail.errors import LaunchError
from forktail.installation import AGENT, native_file
from forktail.model.targets import family_of, interpreter_of, target_of

_LOADER = re.compile(r"ld(-linux.*|-musl-.*|-[\d.]+)?\.so[.\d]*")
_LOADERS_QUESTIONS = frozenset(
    {"--help", "--version", "--verify", "--list", "--list-tunables", "--list-diagnostics"}
)


def loader_runs_nothing(argv: Sequence[str]) -> bool:
    """Whether the dynamic loader, given these arguments, only prints something and ends."""
    options = takewhile(lambda word: word.startswith("--"), argv[1:])
    return len(argv) == 1 or not _LOADERS_QUESTIONS.isdisjoint(options)


def diagnose(path: str) -> str:
    """A code for `explain`. A relative path is looked up as from here, which is a fair guess."""
    import shutil  # it is slow to import, and most recordings need no diagnosis

    path = shutil.which(path) or path
    try:
        mode = os.stat(path).st_mode
        if mode & (stat.S_ISUID | stat.S_ISGID) or "security.capability" in os.listxattr(path):
            return "setuid"
        if stat.S_ISREG(mode):
            with open(path, "rb") as file:
                code = _from_headers(file.read(1 << 16))
            return "loader" if code == "static" and is_loader(path) else code
    except (OSError, struct.error, LaunchError):
        pass
    return "no-agent"


def is_loader(path: str) -> bool:
    """It names no interpreter either. musl's is also its libc, and is known by where it is."""
    folder, name = os.path.split(path)
    return bool(_LOADER.fullmatch(name)) or (name == "libc.so" and "musl" in folder)


def _from_headers(data: bytes) -> str:
    if not data.startswith(b"\x7fELF"):
        return "no-agent"
    with open(native_file(AGENT), "rb") as agent:
        own = target_of(agent.read()) or ""
    target = target_of(data)
    if not target or family_of(target) != family_of(own):
        return "other-abi"
    if interpreter_of(data) is None:  # a library's name for it may lie beyond `data`
        return "static"
    from forktail import kit

    if target == own or target in kit.built():
        return "no-agent"
    return f"{'musl' if target.endswith('musl') else 'other-abi'}:{target}"
