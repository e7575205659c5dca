"""Puts the agent where every descendant can load it.

The package's own folder may have spaces in its path, which LD_PRELOAD cannot express, or be closed
to a child that changes its user. The copy is kept, because a daemon may exec long after recording.
"""

from __future__ import annotations

import os
import stat
import sys
import zlib

import forktail
from forktail.capture.stub import empty_library
from forktail.errors import LaunchError

AGENT = "forktail-agent.so"
COLLECTOR = "forktail-collect"

_EM_386, _EM_ARM, _EM_X86_64 = 3, 40, 62
_ARM_EABI5 = 0x05000000

# What the loaders of the other ABIs replace $LIB with. musl passes over the entry in silence.
_STUBS = {
    "x86_64": {
        "lib": (_EM_386, 0),
        "lib32": (_EM_386, 0),
        "lib/i386-linux-gnu": (_EM_386, 0),
        "libx32": (_EM_X86_64, 0),
    },
    "aarch64": {
        "lib": (_EM_ARM, _ARM_EABI5),
        "lib/arm-linux-gnueabi": (_EM_ARM, _ARM_EABI5),
        "lib/arm-linux-gnueabihf": (_EM_ARM, _ARM_EABI5),
    },
}


def native_file(name: str) -> str:
    """An editable install keeps the built files apart from the sources, so look in both."""
    for folder in (*forktail.__path__, *(os.path.join(entry, "forktail") for entry in sys.path)):
        path = os.path.join(folder, "native", name)
        if os.path.isfile(path):
            return path
    raise LaunchError(f"{name} is missing from this installation; install forktail again")


def _libc_is_in_plain_lib() -> bool:
    """As on Arch and NixOS. Elsewhere `lib` is where 32-bit loaders look."""
    with open("/proc/self/maps", "rb") as maps:
        return b"/lib/libc.so.6" in maps.read()


def _files(agent: bytes) -> dict[str, bytes]:
    machine = os.uname().machine
    files = {name: empty_library(*abi) for name, abi in _STUBS.get(machine, {}).items()}
    native = ["lib64", f"lib/{machine}-linux-gnu", *["lib"] * _libc_is_in_plain_lib()]
    return files | dict.fromkeys(native, agent)


def _own_folder(path: str) -> bool:
    """Makes the folder if need be. One that another user could write to would run their code."""
    try:
        os.mkdir(path, 0o700)
        os.chmod(path, 0o755)
    except FileExistsError:
        pass
    found = os.lstat(path)
    return stat.S_ISDIR(found.st_mode) and found.st_uid == os.geteuid() and not found.st_mode & 0o22


def _fill(folder: str, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        path = os.path.join(folder, name, AGENT)
        if os.path.isfile(path) and os.path.getsize(path) == len(content):
            continue
        parts = name.split("/")
        for depth in range(1, len(parts) + 1):
            _own_folder(os.path.join(folder, *parts[:depth]))
        draft = f"{path}.{os.urandom(4).hex()}"
        with open(draft, "wb") as file:
            file.write(content)
        os.chmod(draft, 0o755)
        os.replace(draft, path)


def stage_agent() -> str:
    """Returns the entry for LD_PRELOAD. Each loader's $LIB picks the file for its own ABI."""
    with open(native_file(AGENT), "rb") as file:
        agent = file.read()
    name = f"forktail-agent-{os.geteuid()}-{zlib.crc32(agent):08x}{zlib.adler32(agent):08x}"
    for base in ("/tmp", "/var/tmp", "/dev/shm", os.environ.get("TMPDIR", "")):
        folder = os.path.join(base, name)
        try:
            if not base.startswith("/") or set(base) & set(" :;$"):
                continue
            if not os.statvfs(base).f_flag & os.ST_NOEXEC and _own_folder(folder):
                _fill(folder, _files(agent))
                return os.path.join(folder, "$LIB", AGENT)
        except OSError:
            continue
    raise LaunchError(
        "cannot put the agent in /tmp, /var/tmp or /dev/shm: they are full, read-only or noexec; "
        "set TMPDIR to a folder that allows programs"
    )
