"""Why the agent did not start in an executable."""

from __future__ import annotations

import os
import shutil
import stat
import struct

_MACHINES = {"x86_64": 62, "aarch64": 183}
_ELF64 = 2
_PT_INTERP = 3


def diagnose(path: str) -> str:
    """A gap code. A path that is not absolute is looked up as from here, which is a fair guess."""
    path = shutil.which(path) or path
    try:
        mode = os.stat(path).st_mode
        if mode & (stat.S_ISUID | stat.S_ISGID) or "security.capability" in os.listxattr(path):
            return "setuid"
        if stat.S_ISREG(mode):
            with open(path, "rb") as file:
                return _from_headers(file.read(1 << 16))
    except (OSError, struct.error):
        pass
    return "no-agent"


def _from_headers(data: bytes) -> str:
    if not data.startswith(b"\x7fELF"):
        return "no-agent"
    width, machine = struct.unpack_from("<4xB13xH", data)
    if width != _ELF64 or machine != _MACHINES.get(os.uname().machine):
        return "other-abi"
    table, entry_size, count = struct.unpack_from("<32xQ14xHH", data)
    for index in range(count):
        kind, offset, size = struct.unpack_from("<I4xQ16xQ", data, table + index * entry_size)
        if kind == _PT_INTERP:
            return "musl" if b"musl" in data[offset : offset + size] else "no-agent"
    return "static"
