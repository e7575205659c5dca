"""Puts the agent where every descendant can load it.

The package's own folder may have spaces in its path, which LD_PRELOAD cannot express, or be closed
to a child that changes its user. The copy is kept, because a daemon may exec long after recording.
"""

from __future__ import annotations

import os
import stat
import zlib

from forktail import kit
from forktail.capture.stub import empty_library
from forktail.errors import LaunchError
from forktail.installation import AGENT, native_file
from forktail.model.targets import family_of, target_of

_EM_386, _EM_ARM, _EM_X86_64 = 3, 40, 62
_ARM_EABI5 = 0x05000000

# What each target's loaders replace $LIB with.
_GLIBC_FOLDERS = {
    "x86_64-gnu": ["lib64", "lib/x86_64-linux-gnu"],
    "i386-gnu": ["lib", "lib32", "lib/i386-linux-gnu"],
    "x32-gnu": ["libx32"],
    "aarch64-gnu": ["lib64", "lib/aarch64-linux-gnu"],
    "armv7-gnu": ["lib", "lib/arm-linux-gnueabihf"],
    "armv5-gnu": ["lib/arm-linux-gnueabi"],
}
_STUBS = {
    "i386-gnu": (_EM_386, 0),
    "x32-gnu": (_EM_X86_64, 0),
    "armv7-gnu": (_EM_ARM, _ARM_EABI5),
    "armv5-gnu": (_EM_ARM, _ARM_EABI5),
}

# musl takes these as they are, and passes over a file that is missing or of another word size.
# To glibc they are one and the same.
_MUSL_FOLDERS = {"x86_64": "$LIB", "aarch64": "$LIB", "i386": "${LIB}", "armv7": "${LIB}"}


def _libc_is_in_plain_lib() -> bool:
    """As on Arch and NixOS. Elsewhere `lib` is where 32-bit loaders look."""
    with open("/proc/self/maps", "rb") as maps:
        return b"/lib/libc.so.6" in maps.read()


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _files() -> dict[str, bytes]:
    """What goes in each folder: an agent where one is built, and otherwise a stub."""
    agent = _read(native_file(AGENT))
    own = target_of(agent) or ""
    kits = kit.built()
    files: dict[str, bytes] = {}
    for arch in family_of(own):
        for target in (f"{arch}-gnu", f"{arch}-musl"):
            is_glibc = target in _GLIBC_FOLDERS
            folders = _GLIBC_FOLDERS[target] if is_glibc else _MUSL_FOLDERS.get(arch, "").split()
            if target == own:
                files |= dict.fromkeys(folders, agent)
            elif target in kits:
                files |= dict.fromkeys(folders, _read(os.path.join(kits[target], AGENT)))
            elif target in _STUBS:
                files |= dict.fromkeys(folders, empty_library(*_STUBS[target]))
    return files | ({"lib": agent} if _libc_is_in_plain_lib() else {})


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
            os.utime(path)  # for cleaners of /tmp, which go by age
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
    """Returns the entries for LD_PRELOAD. Each loader's $LIB picks the file for its own ABI."""
    files = _files()
    whole = b"".join(dict.fromkeys(files.values()))
    name = f"forktail-agent-{os.geteuid()}-{zlib.crc32(whole):08x}{zlib.adler32(whole):08x}"
    entries = ["$LIB", *["${LIB}"] * ("${LIB}" in files)]
    for base in ("/tmp", "/var/tmp", "/dev/shm", os.environ.get("TMPDIR", "")):
        folder = os.path.join(base, name)
        try:
            if not base.startswith("/") or set(base) & set(" :;$"):
                continue
            if not os.statvfs(base).f_flag & os.ST_NOEXEC and _own_folder(folder):
                _fill(folder, files)
                return ":".join(os.path.join(folder, entry, AGENT) for entry in entries)
        except OSError:
            continue
    raise LaunchError(
        "cannot put the agent in /tmp, /var/tmp or /dev/shm: they are full, read-only or noexec; "
        "set TMPDIR to a folder that allows programs"
    )
