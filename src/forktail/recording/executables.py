"""Why the agent did not start in an executable."""

from __future__ import annotations

import os
import shutil
import stat
import struct

from forktail import kit
from forktail.errors import LaunchError
from forktail.installation import AGENT, native_file
from forktail.model.targets import family_of, interpreter_of, target_of


def diagnose(path: str) -> str:
    """A code for `explain`. A relative path is looked up as from here, which is a fair guess."""
    path = shutil.which(path) or path
    try:
        mode = os.stat(path).st_mode
        if mode & (stat.S_ISUID | stat.S_ISGID) or "security.capability" in os.listxattr(path):
            return "setuid"
        if stat.S_ISREG(mode):
            with open(path, "rb") as file:
                return _from_headers(file.read(1 << 16))
    except (OSError, struct.error, LaunchError):
        pass
    return "no-agent"


def _from_headers(data: bytes) -> str:
    if not data.startswith(b"\x7fELF"):
        return "no-agent"
    with open(native_file(AGENT), "rb") as agent:
        own = target_of(agent.read()) or ""
    target = target_of(data)
    if not target or family_of(target) != family_of(own):
        return "other-abi"
    if not interpreter_of(data):
        return "static"
    if target == own or target in kit.built():
        return "no-agent"
    return f"{'musl' if target.endswith('musl') else 'other-abi'}:{target}"
